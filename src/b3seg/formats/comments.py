"""The header comments that say how a scene is to be drawn."""

import re
from collections.abc import Sequence

MIP = 0.1  # px^2: what "antialiased" means where a file gives no figure

_MODE = re.compile(
    r"splatrendermode:\s*(?:default|(?P<discs>2dgs)|(?P<mip>mip))|postshot\.anti_aliasing=\s*(?:0|(?P<on>1))"
    r"|antialiasing variance:\s*(?P<variance>[0-9]{1,3}(?:\.[0-9]*)?(?:e-[0-9]+)?)",
    re.IGNORECASE,
)


def antialiasing(comments: Sequence[str], default: float = 0.0) -> float:
    if (mode := _last_mode(comments)) is None:
        return default
    return float(mode["variance"] or (MIP if mode["mip"] or mode["on"] else 0))


def say_discs(comments: Sequence[str]) -> bool:
    return (mode := _last_mode(comments)) is not None and bool(mode["discs"])


def without_mode(comments: Sequence[str]) -> list[str]:
    return [comment for comment in comments if not _MODE.fullmatch(comment.strip())]


def for_header(comments: Sequence[str], variance: float, discs: bool) -> list[str]:
    """The comments as single lines, with more at the end if they do not yet give this way of drawing."""
    lines = [line for comment in comments for line in re.split("\r\n?|\n", comment)]
    if discs and not variance and not say_discs(lines):
        lines.append("SplatRenderMode: 2dgs")
    if antialiasing(lines) != variance:
        lines.append(f"SplatRenderMode: {'mip' if variance else 'default'}")
    if antialiasing(lines) != variance:
        lines.append(f"Antialiasing variance: {variance}")
    return [line.encode(errors="replace").decode() for line in lines]


def _last_mode(comments: Sequence[str]) -> re.Match[str] | None:
    return next(filter(None, (_MODE.fullmatch(comment.strip()) for comment in reversed(comments))), None)
