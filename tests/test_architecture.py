"""Imports follow the table of docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "b3seg"
PARTS = {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")}
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
ORDER = [
    name for cell in re.findall(r"^\|[^|]*\| (`.*?) \|", PAGE, re.M) for name in re.findall(r"\w+", cell)
]
EXCEPTIONS = {("belief", "masks"), ("devices", "raster")}


def imports():
    """Pairs of a part and a part that it imports, be it in a function or for a type."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for package, other, *_ in (f"{prefix}{alias.name}.".split(".") for alias in node.names):
                    if package == "b3seg":
                        yield part, other if other in PARTS else "__init__"


def test_the_table_lists_every_part_once():
    assert sorted(ORDER) == sorted(PARTS)


def test_a_part_imports_only_those_before_it():
    assert {pair for pair in imports() if ORDER.index(pair[0]) < ORDER.index(pair[1])} == EXCEPTIONS
