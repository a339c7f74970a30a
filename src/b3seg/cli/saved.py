"""The objects of a saved selection, as `--object` names them."""

import operator
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

from b3seg.errors import InputError

if TYPE_CHECKING:
    from b3seg.selection import Selection


def index_of(objects: Sequence["Selection"], name: str | None, path: Path) -> int:
    """Of the one object with that name, in any case, or that label. None will do if there is only one."""
    if name is None and len(objects) == 1:
        return 0
    for known in ([each.name.casefold() for each in objects], [str(n + 1) for n in range(len(objects))]):
        if name is not None and known.count(name.casefold()) == 1:
            return known.index(name.casefold())
    listed = ", ".join(f'{label} "{each.name}"' for label, each in enumerate(objects, 1))
    raise InputError(f"{path} holds {listed}. Give --object one of those names or labels.")


def together(selections: Sequence["Selection"]) -> "Selection":
    return reduce(operator.or_, selections)
