"""Asking how large a pixel is."""

import math

from magicgui.widgets import CheckBox, Dialog, FloatSpinBox
from qtpy.QtWidgets import QWidget

from napari_pmrseg.layers.pointer import ClickTool
from napari_pmrseg.widgets import Section
from napari_pmrseg.workspace import Workspace
from pmrseg.core.errors import PmrsegError
from pmrseg.imaging.scan import MAX_MM, Index
from pmrseg.measurement.ruler import spacing_by_axis
from pmrseg.session.measuring import calibrate

_AXES = {"Z": "Between slices", "Y": "Pixel height", "X": "Pixel width"}


def ruler(workspace: Workspace) -> ClickTool:
    """Return the tool that takes the pixel size from two marks of a ruler in the image."""

    def measured(one: Index, other: Index) -> None:
        workspace.pointer.take(None)
        pixels = math.dist(one[-2:], other[-2:])
        if not pixels:
            raise PmrsegError("Click two different marks of the ruler.")
        if answer := _ask(workspace.window, {"The distance between them": 10}):
            (distance,), everywhere = answer
            calibrate(workspace.review, (distance / pixels, distance / pixels), everywhere)

    return ClickTool("Click a mark of a ruler in the image.", measured, "Now click another mark.")


def ask_spacing(owner: Section) -> None:
    """Ask for the open image's pixel size. Zeros bring back what its file says."""
    case = owner.review.require_open()
    own = spacing_by_axis(case.scan, case.record.spacing_mm)
    fields = {
        name: own.get(axis) or 0 for axis, name in _AXES.items() if axis in case.scan.mask_axes
    }
    if answer := _ask(owner, fields):
        spacing, everywhere = answer
        spacing = spacing if spacing[0] else spacing[-2:]  # the slices' may stay unknown
        calibrate(owner.review, spacing if any(spacing) else None, everywhere)


def _ask(parent: QWidget, fields: dict[str, float]) -> tuple[tuple[float, ...], bool] | None:
    boxes = []
    for name, millimetres in fields.items():
        box = FloatSpinBox(label=f"{name} (mm)", min=0, max=MAX_MM, step=0.1)
        box.native.setDecimals(7)
        box.value = millimetres
        boxes.append(box)
    everywhere = CheckBox(text="Also for all other images whose files give no spacing")
    dialog = Dialog(widgets=[*boxes, everywhere], parent=parent)
    dialog.native.setWindowTitle("Calibrate")
    accepted = dialog.exec()
    dialog.native.deleteLater()
    return (tuple(box.value for box in boxes), everywhere.value) if accepted else None
