"""Keep the idle workers of torch and NumPy from spinning.

Left alone, they hold their cores for milliseconds after every call, while the rasteriser's threads or
another process wait. Each library reads its variable once, as it loads.
"""

import os


def shorten() -> None:
    """Set each variable that the user has left open."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # GNU OpenMP, whose default is 300,000
        os.environ.setdefault("KMP_BLOCKTIME", "1")  # Intel's and LLVM's, in milliseconds
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # 2 ** 18 cycles
