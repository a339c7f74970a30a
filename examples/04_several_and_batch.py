"""Label several objects of one scene, then run a table of jobs as a pipeline would.

python examples/04_several_and_batch.py [SCENE PROMPT ...] [-o DIR]
"""

import csv
import json
import subprocess
import sys

from start import start

import b3seg
from b3seg.report import write_result

folder, scene, prompts = start("example-04", "teapot", "doughnut")

# No splat goes to two objects. `segment_all("red chair")` gives each instance of one prompt instead.
things = b3seg.Segmenter(scene).segment_many(prompts)
result = write_result(folder / "together", scene, things)
print(f"{result.labels} has 0 for the rest, and k for the k-th of {prompts}")

# A batch has a row for each scene and prompt. Paths start from the table's folder.
scene.save(folder / "scene.ply")
with (folder / "jobs.csv").open("w", encoding="utf-8", newline="") as table:
    csv.writer(table).writerows([("scene", "prompt"), *(("scene.ply", prompt) for prompt in prompts)])

# Running this command again does only what is missing or changed. --ray spreads it over a cluster.
command = ["batch", folder / "jobs.csv", "-o", folder / "batch", "--no-rest", "--json"]
run = subprocess.run([sys.executable, "-m", "b3seg", *command], stdout=subprocess.PIPE)
for job in json.loads(run.stdout).get("jobs", []):
    print(f"{job['prompt']}: {job['status']}, in {folder / 'batch' / (job['output'] or '')}")
if run.returncode:  # 2 if a job failed, 3 if an object was not found
    sys.exit(run.returncode)
