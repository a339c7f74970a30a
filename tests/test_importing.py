import subprocess
import sys

SCRIPT = """
import sys, threading, time
from scipy.spatial.transform import Rotation
from b3seg.importing import imported

finders = list(sys.meta_path)
(loader := threading.Thread(target=imported, args=["torch"])).start()
while "torch" not in sys.modules:
    time.sleep(0.001)
assert "Tensor" not in vars(sys.modules["torch"])
print(Rotation.from_quat([0, 0, 1, 0]).apply([1, 0, 0])[0])
loader.join()
assert sys.meta_path == finders
print(sys.modules["torch"].ones(2).sum().item(), hasattr(sys.modules["torch"], "nonsense"))
"""


def test_scipy_works_while_torch_is_half_imported():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["-1.0", "2.0", "False"], done.stderr
