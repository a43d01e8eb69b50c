"""Step 2: pick a model, and predict."""

from qtpy.QtCore import Qt

from napari_pmrseg.dialogs.model_import import add_model_file
from napari_pmrseg.widgets import JobBar, Section, fill, label, mark, row, show_text, tooltip
from napari_pmrseg.workspace import Workspace
from pmrseg.models.card import ModelCard


class ModelStep(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Model")
        self.picker = self.choice(self.modelling.choose)
        self.picker.setMaxVisibleItems(20)
        self.from_file = self.button("File…", lambda: add_model_file(self))
        self.about, self.caution = label(), label()
        self.about.setStyleSheet("font-size: 8pt")
        mark(self.caution, "warning")
        self.object_size = self.number(" px", lambda px: setattr(self.modelling, "object_size", px))
        self.object_size.setPrefix("Objects: ")
        self.object_size.setToolTip("How wide a typical one is in your images")
        self.predict = self.command_button("Predict", "Your corrections are kept.", main=True)
        self.predict.pressed.connect(self.object_size.interpretText)  # which keeps the focus
        does = "In the background: each image with no mask, or another model's untouched one."
        self.predict_all = self.command_button("Predict all", does)
        self.progress, self.progress_of_all = (
            JobBar(workspace, "predict"),
            JobBar(workspace, "all", "convert"),
        )
        self.add(row(self.picker, self.from_file), self.about, self.caution)
        self.add(row(self.object_size, self.predict, self.predict_all))
        self.add(self.progress, self.progress_of_all)

    def refresh(self) -> None:
        models, model = self.modelling.models, self.modelling.model
        fill(self.picker, [(each.name, each.name) for each in models], model.name)
        for index, each in enumerate(models):
            self.picker.setItemData(index, _in_full(each.card), Qt.ItemDataRole.ToolTipRole)
        device = self.modelling.predictor.device
        self.heading.setText(f"Model, on the {device}" if device else "Model")
        self.picker.setToolTip(_in_full(model.card))
        # Once it has been chosen and used, the list needs the room more.
        used = any(r.model and r.model.id == model.card.id for r in self.review.worklist.records)
        show_text(self.about, "" if used else model.card.summary())
        show_text(self.caution, self.modelling.caution)
        self.object_size.setVisible(model.card.object_px is not None)
        self.object_size.show_value(model.card.object_px or 0, *model.card.object_sizes())


def _in_full(card: ModelCard) -> str:
    return tooltip("\n".join(map(": ".join, card.describe())))
