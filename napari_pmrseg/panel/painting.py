"""Which class the brush paints, and approving a drawn part."""

from napari_pmrseg.dialogs.classes import ClassDialog, swatch
from napari_pmrseg.widgets import Section, allow, fill, row
from napari_pmrseg.workspace import Workspace
from pmrseg.core.classes import MAX_CLASSES
from pmrseg.session.notice import Notice


class Painting(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.picker = self.choice(workspace.layers.paint_with)
        self.picker.setToolTip("The class that the brush and the tools work on")
        self.classes = self.button("Classes…", self._edit_classes)
        self.part = self.button("", self._draw_or_approve)
        self.add(row(self.picker, self.classes, self.part))

    def refresh(self) -> None:
        classes, mask = self.modelling.classes, self.workspace.layers.mask
        choices: list[tuple[str, object]] = [(n, k) for k, n in enumerate(classes.names, start=1)]
        current = 1 if mask is None else int(mask.selected_label)
        if current and self.workspace.numbering.is_on():
            choices = [(f"{classes.names[0]} {current}", current)]
        elif current not in range(1, len(choices) + 1):
            choices.append((f"label {current}" if current else "background", current))
        fill(self.picker, choices, current)
        for index in range(len(choices)):
            if number := self.picker.itemData(index):
                self.picker.setItemIcon(
                    index, swatch(classes.colour((number - 1) % MAX_CLASSES + 1))
                )
        self.part.setText("Approve the part" if self.workspace.parts.drawing else "Draw a part")
        allow(
            self.part,
            self.review.unsettled(),
            "Approve only a part of the image, and have the rest ignored.",
        )

    def _edit_classes(self) -> None:
        dialog = ClassDialog(self, self.modelling.classes)
        accepted, classes = dialog.exec(), dialog.classes
        dialog.deleteLater()
        if accepted:
            self.review.name_classes(classes)

    def _draw_or_approve(self) -> None:
        parts = self.workspace.parts
        if parts.drawing:
            parts.approve()
            self.review.tell(Notice())
        else:
            parts.draw()
            self.review.tell(Notice("Drag a box around what is right, then approve the part."))
