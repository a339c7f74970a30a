"""The rows that an edit acts on."""

from b3seg.arrays import Ints
from b3seg.errors import InputError
from b3seg.selection import Selection
from b3seg.splats import Splats


def selected_rows(scene: Splats, selection: Selection) -> Ints:
    """The selected rows that can be drawn, ascending. Refuses an empty selection, or another scene's."""
    if not isinstance(selection, Selection):
        raise InputError("An edit needs a Selection. Make one with b3seg.Selection.from_mask(scene, rows).")
    selection.check_scene(scene)
    rows = selection.rows[scene.drawable[selection.rows]]
    if not len(rows):
        raise InputError("The selection is empty, so there is nothing to edit. Select some splats first.")
    return rows
