"""Time each call of the default networks, beside this machine's matrix-multiply peak.

    python benchmarks/networks.py [--device cpu] [--repeats 10]

The work of a call is what torch counts in the plain float32 path. The peak is that of one large product in
the precision of the large layers. To see a machine with AVX2 alone, set ONEDNN_MAX_CPU_ISA=AVX2,
ATEN_CPU_CAPABILITY=avx2 and MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import argparse
from statistics import median
from time import perf_counter

import b3seg
from b3seg.models import Models


def seconds(call, repeats, summary=median):
    call()
    times = []
    for _ in range(repeats):
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return summary(times)


def calls(sam, siglip):
    import numpy as np

    from b3seg.vision.cue import SIZE, Cue

    rng = np.random.default_rng(0)
    large, small = (rng.integers(0, 256, (size, size, 3), np.uint8) for size in (SIZE, siglip.size))
    seen, patches = sam.look(large), siglip.look([small])[0]
    cues = [Cue([(x, y)]) for x, y in rng.uniform(0, SIZE, (12, 2)).tolist()]
    covers = rng.random((16, *patches.shape))
    return {
        "SigLIP, 1 picture": lambda: siglip.look([small]),
        "SigLIP, 3 pictures": lambda: siglip.look([small] * 3),
        "SigLIP, 16 regions": lambda: patches.regions(covers),
        "SigLIP, 2 phrases": lambda: siglip.words(["red chair", "a photo of red chair."]),
        f"SAM 2 encoder, {SIZE} px": lambda: sam.look(large),
        **{f"SAM 2 decoder, cues: {n}": lambda n=n: seen.masks(cues[:n]) for n in (1, 4, 12)},
    }


def operations(call):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        call()
    return counter.get_total_flops()


def peak(engine, size=1024):
    """Operations a second."""
    import numpy as np
    import torch

    from b3seg.vision.int8 import Weights
    from b3seg.vision.layers import Linear

    if engine.int8:
        weights = Weights(np.ones((size, size), np.int8), np.ones(size, np.float32))
        codes = np.ones((size, size), np.uint8)
        return 2 * size**3 / seconds(lambda: weights.times(codes, 0), 20, min)
    layer, x = Linear(engine, torch.ones(size, size), torch.ones(size)), engine.put(torch.ones(size, size))
    return 2 * size**3 / seconds(lambda: layer(x)[0, 0].item(), 20, min)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=10)
    options = parser.parse_args()

    start, settings = perf_counter(), b3seg.Settings.of("default")
    siglip, sam = Models(settings, options.device).load(text=True)
    siglip.words(["red chair"])
    print(f"Both models loaded and a phrase encoded in {perf_counter() - start:.2f} s, imports included.")

    import torch

    from b3seg.vision.layers import Engine

    best = peak(sam.engine)
    print(f"{sam.engine}; threads: {torch.get_num_threads()}; peak: {best / 1e9:.0f} Gop/s.\n")
    plain = calls(type(sam)(settings.mask_model, Engine()), type(siglip)(settings.text_model, Engine()))
    print("| Call | ms | Gop | Of the peak |\n|---|--:|--:|--:|")
    for name, call in calls(sam, siglip).items():
        taken, work = seconds(call, options.repeats), operations(plain[name])
        print(f"| {name} | {1e3 * taken:.1f} | {work / 1e9:.1f} | {work / taken / best:.0%} |")


if __name__ == "__main__":
    main()
