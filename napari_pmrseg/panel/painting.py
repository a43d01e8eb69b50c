"""Which class the brush paints, and approving a drawn region."""

from napari_pmrseg.dialogs.classes import ClassDialog, swatch
from napari_pmrseg.layers.brush import label_colours
from napari_pmrseg.widgets import Section, allow, fill, row
from napari_pmrseg.workspace import Workspace
from pmrseg.core.classes import unnamed_class
from pmrseg.project.case_labels import label_of
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase


class Painting(Section):
    """The list of classes, with the buttons for editing it and for approving a region."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.class_choice = self.choice(workspace.pointer.pick_label)
        self.class_choice.setToolTip("The class that the brush and the tools work on")
        self.classes = self.button("Classes…", self._edit_classes)
        self.roi = self.button("", self._draw_or_approve)
        self.add(row(self.class_choice, self.classes, self.roi))

    def refresh(self) -> None:
        case, selected = self.review.open, self.workspace.layers.selected_label()
        choices = self._choices(case, selected) if case else []
        fill(self.class_choice, choices, selected)
        colours = label_colours(case, self.review.classes) if case else []
        for index, (_, label) in enumerate(choices):
            if label:
                self.class_choice.setItemIcon(index, swatch(colours[(label - 1) % len(colours)]))
        self.roi.setText("Approve the part" if self.workspace.rois.drawing else "Draw a part")
        does = "Approve only a part of the image, and have the rest ignored."
        allow(self.roi, self.review.why_not_editable(), does)

    def _choices(self, case: OpenCase, selected: int) -> list[tuple[str, int]]:
        names, instance_label = case.class_names, case.live.context.instance_label
        if instance_label:
            name = names.get(instance_label, unnamed_class(instance_label))
            choices = [(f"{name} {selected}", selected) if selected else (name, instance_label)]
        else:
            labels = ((name, label_of(names, name)) for name in self.review.classes.names)
            choices = [(name, label) for name, label in labels if label]
        if not selected:
            choices.append(("background", 0))
        elif selected not in (label for _, label in choices):
            choices.append((names.get(selected, unnamed_class(selected)), selected))
        return choices

    def _edit_classes(self) -> None:
        self.review.save()
        before = self.review.classes
        dialog = ClassDialog(self, before)
        accepted, after = dialog.exec(), dialog.classes
        dialog.deleteLater()
        if accepted:
            self.review.name_classes(before, after)

    def _draw_or_approve(self) -> None:
        rois = self.workspace.rois
        if rois.drawing:
            rois.approve()
            self.review.tell(Notice())
        else:
            rois.draw()
            self.review.tell(Notice("Drag a box around what is right, then approve the part."))
