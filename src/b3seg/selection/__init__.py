"""The result of a segmentation: which splats, the views that led to it, and its file."""

from b3seg.selection.file import DAMAGE
from b3seg.selection.marks import Marks, View
from b3seg.selection.one import Selection, check_looseness
from b3seg.selection.several import distinct, exclusive, labels_of, load_selections, save_selections

__all__ = [
    "DAMAGE",
    "Marks",
    "Selection",
    "View",
    "check_looseness",
    "distinct",
    "exclusive",
    "labels_of",
    "load_selections",
    "save_selections",
]
