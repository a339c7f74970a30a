"""NumPy work on many rows, in blocks that stay in the cache and on all cores."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from b3seg import threads
from b3seg.arrays import Bools, Floats, Ints
from b3seg.splats import ARRAYS, Splats
from b3seg.threads import Job, Result

ROWS = 16384
WORKERS = min(threads.WORKERS, 8)  # more only wait for memory


def slices(count: int, size: int | None = None) -> list[slice]:
    size = size or ROWS
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def stream(function: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """`map` in parallel, only a few jobs ahead of its consumer. NaN and overflow raise no warning."""
    return threads.stream(np.errstate(all="ignore")(function), jobs, 2 * WORKERS)


def each(function: Callable[[slice], Result], count: int, size: int | None = None) -> list[Result]:
    """The result for each of `slices`, as quietly as `stream`."""
    return threads.run(np.errstate(all="ignore")(function), slices(count, size), WORKERS)


def blank(count: int, coefficients: int) -> Splats:
    """Arrays for a reader to fill."""
    shapes = ((3,), (3,), (4,), (), (3,), (3, coefficients))
    means, log_scales, wxyz, logits, sh_dc, sh_rest = (np.empty((count, *row), np.float32) for row in shapes)
    return Splats(means, log_scales, wxyz, logits, sh_dc, sh_rest)


def pick(array: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """`array[rows]`, but a view if the rows follow each other."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return array[rows[0] : rows[-1] + 1]
    return array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]  # take would copy it whole


def part(splats: Splats, rows: Ints) -> Splats:
    arrays: dict[str, Any] = {name: pick(getattr(splats, name), rows) for name in ARRAYS}
    return replace(splats, **arrays)


def drawable(splats: Splats, rows: Ints) -> Bools:
    """`splats.drawable[rows]`, but quicker."""
    plain = without_sh(splats)
    return np.concatenate(
        [np.empty(0, bool), *each(lambda span: part(plain, rows[span]).drawable, len(rows))]
    )


def without_sh(splats: Splats) -> Splats:
    arrays = {name: getattr(splats, name) for name in ARRAYS[:-1]}
    return Splats(**arrays, sh_rest=np.empty((len(splats), 3, 0), np.float32))


def copy(target: NDArray[Any], source: NDArray[Any]) -> None:
    """`target[:] = source` for [N, C]. NumPy is several times faster if it can move each row as one item."""
    size = target.itemsize
    if target.size and target.dtype == source.dtype and target.strides[1] == source.strides[1] == size:
        target, source = (array.view(f"V{size * array.shape[1]}") for array in (target, source))
    target[:] = source


def unit_quaternions(wxyz: Floats) -> Floats:
    wide = wxyz.astype(np.float64)
    return (wide / np.sqrt(np.einsum("ij,ij->i", wide, wide))[:, None]).astype(np.float32)
