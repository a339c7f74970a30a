"""The paper's Figures 5 to 7. Each function saves its picture and returns its figures as a line of text."""

from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
import paper_loop
from cases import SCENES, cases
from matplotlib.figure import Figure
from plan import paper
from scipy.stats import pearsonr, spearmanr
from store import Store

import b3seg
from b3seg import posterior
from b3seg.arrays import Floats
from b3seg.demo import PROMPT, tabletop
from b3seg.settings import SIGLIP2

POLICIES = {"eig": "EIG", "sphere": "Random, on the sphere", "cameras": "Random, of the capture's cameras"}
VIEWS = 20


def candidates(folder: Path) -> str:
    """Figure 5: the first candidates round the demo's duck. Their real gains come from its true masks."""
    demo = tabletop()
    duck, raster = demo.labels == demo.names.index(PROMPT), b3seg.Rasteriser.of(demo.splats)
    segmenter = b3seg.Segmenter(demo.splats, "paper", text_model=SIGLIP2, max_views=1)
    with (
        paper_loop.swapped(paper_loop.Variant(true_masks=True), duck),
        patch.object(b3seg.Rasteriser, "gains", autospec=True, side_effect=b3seg.Rasteriser.gains) as scored,
    ):
        segmenter.segment(PROMPT, camera=demo.camera)
    _, cameras, counts, weights = scored.call_args.args
    expected, alone = raster.gains(cameras, counts, weights), raster.subset(np.flatnonzero(duck))
    real, size, unhidden, unseen = np.zeros((4, len(cameras)))
    figure = Figure((10, 8.8), layout="constrained")
    for axes, index in zip(figure.subplots(4, 5).flat, np.argsort(-expected), strict=True):
        frame = raster.frame(cameras[index])
        mask = frame.blend(duck) > 0.5
        after, size[index] = counts + frame.evidence(mask), mask.mean()
        unhidden[index] = mask.sum() / np.count_nonzero(alone.frame(cameras[index]).picture().alpha > 0.5)
        unseen[index] = np.count_nonzero(frame.visibility()[counts.sum(axis=1) < 3] > 0.5)
        real[index] = paper_loop.total_entropy(counts) - paper_loop.total_entropy(after)
        picture = frame.picture(posterior.mean(counts)[:, 0])
        axes.imshow(picture.pixels())
        axes.set_title(f"EIG {expected[index]:,.0f}, real {real[index]:,.0f}", fontsize=10)
        inset = axes.inset_axes((0.66, 0, 0.34, 0.34))
        inset.imshow(picture.values, vmin=0, vmax=1, cmap="magma")
        for each in (axes, inset):
            each.set_axis_off()
    figure.savefig(folder / "candidates.jpg", dpi=100, pil_kwargs={"quality": 85})
    measures = {"real gain": real, "size": size, "unhidden share": unhidden, "new splats": unseen}
    ranks = ", ".join(f"{name} {spearmanr(expected, each).statistic:.2f}" for name, each in measures.items())
    share = real[expected.argmax()] / real.max()
    return f"Figure 5: Spearman's rho of EIG with {ranks}. The choice has {share:.0%} of the best gain.\n\n"


def gains(store: Store) -> str:
    """Figure 6: the chosen views that got a mask."""
    figure = Figure((6, 4.5), layout="constrained")
    axes, by_scene = figure.subplots(), {scene: _gains(store, scene) for scene in SCENES}
    for scene, runs in by_scene.items():
        axes.scatter(*np.concatenate(runs).T / 1000, s=9, alpha=0.6, linewidths=0, label=scene)
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.8, label="equal")
    axes.set(xlabel="EIG (thousand nats)", ylabel="Real information gain (thousand nats)")
    axes.legend()
    figure.savefig(store.folder / "gains.png", dpi=130)
    runs = [run for own in by_scene.values() for run in own]
    expected, real = np.concatenate(runs).T
    within = np.median([pearsonr(*run.T).statistic for run in runs if len(run) > 4])
    return (
        f"Figure 6: r = {pearsonr(expected, real).statistic:.3f} over {len(real)} views, and {within:.3f} "
        f"within the median run. The median real gain is {np.median(real / expected):.2f} times the EIG. "
        f"{np.count_nonzero(real < 0)} views raised the entropy.\n\n"
    )


def entropies(store: Store) -> str:
    """Figure 7: the mean over each scene's prompts."""
    figure, ends = Figure((11, 3.2), layout="constrained"), []
    for axes, scene in zip(figure.subplots(1, len(SCENES)), SCENES, strict=True):
        for policy in list(POLICIES)[: 2 + (scene == "sofa")]:
            curves = [store[paper(case, policy=policy)]["steps"][: VIEWS + 1] for case in cases((scene,))]
            padded = [
                [steps[min(n, len(steps) - 1)]["entropy"] for n in range(VIEWS + 1)]
                for steps in curves
                if steps
            ]
            axes.plot(mean := np.mean(padded, axis=0) / 1000, label=POLICIES[policy])
            ends.append(f"{scene} {policy} {mean[-1]:.0f}")
        axes.set(title=scene, xlabel="Views after the first", xticks=range(0, VIEWS + 1, 5))
    figure.axes[0].set_ylabel("Total entropy (thousand nats)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(store.folder / "entropy.png", dpi=110)
    return f"Figure 7, thousand nats at the end: {', '.join(ends)}.\n\n"


def _gains(store: Store, scene: str) -> list[Floats]:
    """For each run [V, 2]: the EIG and the fall in entropy."""
    runs = (store[paper(case)]["steps"][: VIEWS + 1] for case in cases((scene,)))
    pairs = (
        [(new["eig"], old["entropy"] - new["entropy"]) for old, new in pairwise(steps) if new["used"]]
        for steps in runs
    )
    return [np.reshape(each, (-1, 2)) for each in pairs]
