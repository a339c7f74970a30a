"""What to tell a user about an error."""

from b3seg.errors import B3SegError


def explained(error: BaseException) -> str | None:
    """The cause and the fix, if the user can mend it. None for a bug."""
    match error:
        case B3SegError():
            return str(error)
        case MemoryError():
            return "Out of memory. Close other programs, or use a smaller scene."
        case OSError():
            place = f"{error.filename}: " if error.filename else ""
            return f"{place}{error.strerror or error}. Check the path, its permissions and the free space."
    return None
