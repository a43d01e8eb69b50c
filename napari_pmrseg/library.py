"""The model library: every model, with what its card says."""

import napari
from qtpy.QtWidgets import QListWidget

from napari_pmrseg import dialogs
from napari_pmrseg.widgets import Part, allow, label, row
from napari_pmrseg.workspace import Workspace


class ModelLibrary(Part):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(Workspace.of(napari_viewer))
        self.list = QListWidget()
        self.card = label()
        self.use = self.button("Use this model", self._use, main=True)
        self.add_file = self.button("Add a model file…", self._add_file)
        self.error = label()
        self.add(self.list, self.card, row(self.use, self.add_file), self.error)
        self.column.setContentsMargins(6, 2, 6, 6)
        self.setMinimumWidth(280)
        self.list.currentRowChanged.connect(self._describe)
        self.refresh()

    def refresh(self) -> None:
        models, notice = self.modelling.models, self.review.notice
        if self.list.count() != len(models):
            self.list.clear()
            self.list.addItems([model.name for model in models])
            self.list.setCurrentRow(models.index(self.modelling.model))
        self._describe()
        self.error.setText(notice.text if notice.level == "error" else "")

    def _describe(self) -> None:
        models = self.modelling.models
        model = models[self.list.currentRow()]
        rows = model.card.describe()
        if model.card.parent:
            names = {other.card.id: other.name for other in models}
            rows.append(("Improved from", names.get(model.card.parent, "a model that is not here")))
        self.card.setText("\n".join(map(": ".join, rows)))
        allow(self.use, "This model is in use." * (model == self.modelling.model))

    def _use(self) -> None:
        self.modelling.choose(self.modelling.models[self.list.currentRow()].name)

    def _add_file(self) -> None:
        if path := dialogs.ask_model_file(self):
            self.modelling.choose_file(path)
