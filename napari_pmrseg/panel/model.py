"""Step 2: pick a model, and predict."""

from qtpy.QtCore import Qt

from napari_pmrseg import dialogs
from napari_pmrseg.widgets import JobBar, Part, allow, fill, label, mark, row, show_text, tooltip
from napari_pmrseg.workspace import Workspace
from pmrseg.core.card import ModelCard
from pmrseg.core.words import counted
from pmrseg.session.notice import Notice
from pmrseg.session.renewing import outdated, renew


class ModelStep(Part):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Model")
        self.picker = self.choice(self.modelling.choose)
        self.picker.setMaxVisibleItems(20)
        self.from_file = self.button("File…", self._choose_file)
        self.about, self.caution = label(), label()
        self.about.setStyleSheet("font-size: 8pt")
        mark(self.caution, "warning")
        self.object_size = self.number(" px", lambda px: setattr(self.modelling, "object_size", px))
        self.object_size.setPrefix("Objects: ")
        self.object_size.setToolTip("How wide a typical one is in your images")
        self.predict = self.button("Predict", self._predict, main=True)
        self.progress = JobBar(workspace, "predict")
        self.renew = self.button("", lambda: renew(self.review, self.modelling))
        self.renew.setToolTip("Another model made their masks, and nobody has touched them.")
        self.renewing = JobBar(workspace, "renew")
        self.add(row(self.picker, self.from_file), self.about, self.caution)
        self.add(row(self.object_size, self.predict), self.progress, self.renew, self.renewing)

    def refresh(self) -> None:
        models, model = self.modelling.models, self.modelling.model
        fill(self.picker, [(each.name, each.name) for each in models], model.name)
        for index, each in enumerate(models):
            self.picker.setItemData(index, _in_full(each.card), Qt.ItemDataRole.ToolTipRole)
        self.picker.setToolTip(_in_full(model.card))
        show_text(self.about, model.card.summary())
        show_text(self.caution, self.modelling.caution)
        self.object_size.setVisible(model.card.object_px is not None)
        self.object_size.show_value(model.card.object_px or 0, *model.card.object_sizes())
        unless = "The image is still opening." * ("open" in self.review.jobs.running)
        allow(self.predict, unless, "Make a mask. Your corrections are kept.")
        count = len(outdated(self.review, self.modelling))
        self.renew.setText(f"Predict {counted(count, 'untouched image')} again")
        self.renew.setVisible(
            bool(count) and not self.review.jobs.running.keys() & {"renew", "import"}
        )

    def _choose_file(self) -> None:
        if path := dialogs.ask_model_file(self):
            self.modelling.choose_file(path)

    def _predict(self) -> None:
        self.object_size.interpretText()  # the button does not take the focus from it
        self.review.tell(Notice())
        self.workspace.predict()


def _in_full(card: ModelCard) -> str:
    return tooltip("\n".join(map(": ".join, card.describe())))
