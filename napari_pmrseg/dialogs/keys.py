"""The list of keys."""

from qtpy.QtWidgets import QTreeWidgetItem

from napari_pmrseg.dialogs.prompts import show_beside
from napari_pmrseg.widgets import Section, table

_NAPARIS_OWN = {
    "Paint": "P",
    "Erase": "E",
    "Fill": "F",
    "Brush size": "[ and ]",
    "Undo": "Ctrl+Z",
    "Another slice": "← and →",
    "Whole image": "Ctrl+R",
}


def show_keys(owner: Section) -> None:
    """Open a window that lists every key."""
    groups = {}
    for name, commands in owner.commands.groups.items():
        groups[name] = {
            f"{each.title} (hold)" if each.held else each.title: each.key for each in commands
        }
    keys = table("With the image in focus", "Key")
    for name, rows in (groups | {"napari's own": _NAPARIS_OWN}).items():
        group = QTreeWidgetItem(keys, [name])
        for title, key in rows.items():
            QTreeWidgetItem(group, [title, key])
    keys.expandAll()
    show_beside(owner, "Keys", (350, 680), keys)
