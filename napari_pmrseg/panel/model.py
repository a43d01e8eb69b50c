"""Step 2: pick a model, and predict."""

from napari_pmrseg import dialogs
from napari_pmrseg.widgets import JobBar, Part, allow, fill, label, row, show_text, tooltip
from napari_pmrseg.workspace import Workspace
from pmrseg.session.notice import Notice


class ModelStep(Part):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Model")
        self.picker = self.choice(self.modelling.choose)
        self.from_file = self.button("File…", self._choose_file)
        self.about = label()
        self.predict = self.button("Predict", self._predict, main=True)
        self.progress = JobBar(workspace, "predict")
        self.add(row(self.picker, self.from_file), self.about, self.predict, self.progress)

    def refresh(self) -> None:
        model = self.modelling.model
        fill(self.picker, [(each.name, each.name) for each in self.modelling.models], model.name)
        self.picker.setToolTip(tooltip("\n".join(map(": ".join, model.card.describe()))))
        show_text(self.about, model.card.purpose)
        unless = "The image is still opening." * ("open" in self.review.jobs.running)
        allow(self.predict, unless, "Make a mask. Your corrections are kept.")

    def _choose_file(self) -> None:
        if path := dialogs.ask_model_file(self):
            self.modelling.choose_file(path)

    def _predict(self) -> None:
        self.review.tell(Notice())
        self.workspace.predict()
