"""The `b3seg` command. Anything slow to import is imported by the handler that needs it."""

from b3seg.cli.app import main, run

__all__ = ["main", "run"]
