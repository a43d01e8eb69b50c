"""Asking how large a pixel is."""

import math

from qtpy.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QWidget,
)

from napari_pmrseg.layers.pointer import ClickTool
from napari_pmrseg.widgets import Section
from napari_pmrseg.workspace import Workspace
from pmrseg.core.errors import PmrsegError
from pmrseg.imaging.scan import MAX_MM, Index
from pmrseg.measurement.measurements import spacing_by_axis
from pmrseg.session.measuring import calibrate

_AXES = {"Z": "Between slices", "Y": "Pixel height", "X": "Pixel width"}
_Buttons = QDialogButtonBox.StandardButton


def ruler(workspace: Workspace) -> ClickTool:
    def measured(one: Index, other: Index) -> None:
        workspace.pointer.take(None)
        if not (pixels := math.dist(one[-2:], other[-2:])):
            raise PmrsegError("Click two different marks of the ruler.")
        if answer := _ask(workspace.window, {"The distance between them": 10}):
            calibrate(workspace.review, (answer[0][0] / pixels,) * 2, everywhere=answer[1])

    return ClickTool("Click a mark of a ruler in the image.", measured, "Now click another mark.")


def ask_spacing(owner: Section) -> None:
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
    dialog, boxes = QDialog(parent), [QDoubleSpinBox() for _ in fields]
    dialog.setWindowTitle("Calibrate")
    form = QFormLayout(dialog)
    for box, (name, millimetres) in zip(boxes, fields.items(), strict=True):
        box.setDecimals(7)
        box.setRange(0, MAX_MM)
        box.setSuffix(" mm")
        box.setValue(millimetres)
        form.addRow(name, box)
    everywhere = QCheckBox("Also for all other images whose files give no spacing")
    buttons = QDialogButtonBox(_Buttons.Ok | _Buttons.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    form.addRow(everywhere)
    form.addRow(buttons)
    accepted = dialog.exec()
    dialog.deleteLater()
    return (tuple(box.value() for box in boxes), everywhere.isChecked()) if accepted else None
