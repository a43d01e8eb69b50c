"""Step 2: pick a model, and predict."""

from qtpy.QtCore import Qt

from napari_pmrseg.dialogs.model_import import add_model_file
from napari_pmrseg.widgets import JobBar, Section, fill, label, mark, row, show_text, tooltip
from napari_pmrseg.workspace import Workspace
from pmrseg.jobs.job import JobKind
from pmrseg.models.card import ModelCard


class ModelStep(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Model")
        self.models = self.choice(self._choose)
        self.models.setMaxVisibleItems(20)
        self.from_file = self.button("File…", lambda: add_model_file(self))
        self.about, self.caution = label(), label()
        self.about.setStyleSheet("font-size: 8pt")
        mark(self.caution, "warning")
        self.object_size = self.number(" px", self.picker.set_object_size)
        self.object_size.setPrefix("Objects: ")
        self.object_size.setToolTip("How wide a typical one is in your images")
        self.predict = self.command_button("Predict", "Your corrections are kept.", main=True)
        self.predict.pressed.connect(self.object_size.interpretText)  # which keeps the focus
        does = "In the background: each image with no mask, or another model's untouched one."
        self.predict_all = self.command_button("Predict all", does)
        self.progress, self.progress_of_all = (
            JobBar(workspace, JobKind.PREDICT),
            JobBar(workspace, JobKind.PREDICT_ALL, JobKind.CONVERT),
        )
        self.add(row(self.models, self.from_file), self.about, self.caution)
        self.add(row(self.object_size, self.predict, self.predict_all))
        self.add(self.progress, self.progress_of_all)

    def refresh(self) -> None:
        models, model = self.picker.models, self.picker.model
        choices = [(each.name, each.name) for each in models]
        if self.picker.missing:
            fill(self.models, [*choices, (f"{self.picker.missing} (missing)", "")], "")
        else:
            fill(self.models, choices, model.name)
        for index, each in enumerate(models):
            self.models.setItemData(index, _in_full(each.card), Qt.ItemDataRole.ToolTipRole)
        device = self.predicting.predictor.device
        self.heading.setText(f"Model, on the {device}" if device else "Model")
        self.models.setToolTip(_in_full(model.card))
        # Once it has been chosen and used, the list needs the room more.
        used = any(r.model and r.model.id == model.card.id for r in self.review.project.records)
        show_text(self.about, "" if used or self.picker.missing else model.card.summary())
        show_text(self.caution, self.predicting.caution())
        self.object_size.setVisible(model.card.object_px is not None)
        self.object_size.show_value(model.card.object_px or 0, *model.card.object_sizes())

    def _choose(self, name: str) -> None:
        if name:
            self.picker.choose(name)


def _in_full(card: ModelCard) -> str:
    return tooltip("\n".join(map(": ".join, card.describe())))
