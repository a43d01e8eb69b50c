"""The model library: every model and version, with what its card says."""

from functools import partial

import napari
from qtpy.QtWidgets import QTreeWidgetItem

from napari_pmrseg.dialogs import prompts
from napari_pmrseg.dialogs.comparison import show_comparison
from napari_pmrseg.dialogs.model_import import add_model_file
from napari_pmrseg.widgets import JobBar, Section, allow, label, row, table
from napari_pmrseg.workspace import Workspace
from pmrseg.jobs.job import JobKind
from pmrseg.models.library import ModelEntry
from pmrseg.models.model_file import SUFFIX
from pmrseg.project.history import read_history
from pmrseg.session.models.sharing import share
from pmrseg.session.models.trial import Trial
from pmrseg.session.notice import Notice

_EXPORTS = {"for a colleague": SUFFIX, "as ONNX": ".onnx", "for bioimage.io": ".zip"}


class ModelLibrary(Section):
    """The dock in which models are chosen, renamed, deleted and shared."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(Workspace.of(napari_viewer))
        self.list = table("Model", "Cases", "Dice")
        self.list.setIndentation(10)
        self.card, self.error = label(), label()
        self.use = self.button("Use this model", lambda: self._use(self.selected), main=True)
        self.go_back = self.button("Go back", lambda: self._use(self._before_current()))
        more, self.menu = self.more_button(self._fill_menu)
        self.add(self.list, self.card, row(self.use, self.go_back, more), self.error)
        self.add(JobBar(self.workspace, JobKind.CONVERT))
        self.column.setContentsMargins(6, 2, 6, 6)
        self.setMinimumWidth(280)
        self._listed: list[ModelEntry] = []
        self.list.currentItemChanged.connect(self._describe)
        self.refresh()

    @property
    def selected(self) -> ModelEntry:
        """The model whose row is marked."""
        item = self.list.currentItem()
        name = item.text(0) if item else ""
        return next((m for m in self.picker.models if m.name == name), self.picker.model)

    def refresh(self) -> None:
        if self._listed is not self.picker.models:
            self._listed, selected = self.picker.models, self.selected
            self.list.clear()
            self._fill(selected)
        self._describe()
        notice = self.review.notice
        self.error.setText(notice.text if notice.level == "error" else "")

    def _fill(self, selected: ModelEntry) -> None:
        """Each version lies below its parent."""
        items = {}
        for model in self._listed:
            card = model.card
            own = card.training_data[-1:] if card.parent else card.training_data
            dice = f"{card.scores[0].dice:.2f}" if card.scores else ""
            items[model.name] = QTreeWidgetItem([model.name, str(sum(s.images for s in own)), dice])
        for model in self._listed:
            # Cards from elsewhere may name each other as parents.
            line = [model]
            while (older := self.picker.parent_of(line[-1])) and older not in line:
                line.append(older)
            if line[1:] and not older:
                items[line[1].name].addChild(items[model.name])
            else:
                self.list.addTopLevelItem(items[model.name])
        self.list.expandAll()
        self.list.setCurrentItem(items[selected.name])

    def _describe(self) -> None:
        model, before = self.selected, self._before_current()
        rows = model.card.describe()
        if model.card.parent:
            parent = self.picker.parent_of(model)
            rows.append(("Improved from", parent.name if parent else "a model that is not here"))
        if history := read_history(model.path):
            rows.append(("Verdict", history.verdict.describe()))
        self.card.setText("\n".join(map(": ".join, rows)))
        in_use = model.path == self.picker.model.path and not self.picker.missing
        allow(self.use, "This model is in use." if in_use else "")
        if before:
            allow(self.go_back, "", f"Use {before.name} again.")
        else:
            allow(self.go_back, "The model in use has no earlier version.")

    def _fill_menu(self) -> None:
        own = not self.selected.bundled
        self.offer(self.menu, "Compare with its parent…", self._compare if own else None)
        self.offer(self.menu, "Rename…", self._rename if own else None)
        self.offer(self.menu, "Delete…", self._delete if own else None)
        for whom, ending in _EXPORTS.items():
            self.offer(self.menu, f"Export {whom}…", partial(self._export, ending))
        self.offer(self.menu, "Import a model file…", partial(add_model_file, self))

    def _before_current(self) -> ModelEntry | None:
        return self.picker.parent_of(self.picker.model)

    def _use(self, model: ModelEntry | None) -> None:
        if model:
            self.picker.choose(model.name)

    def _compare(self) -> None:
        show_comparison(self, Trial.of(self.selected.name, self.picker.models))

    def _rename(self) -> None:
        model = self.selected
        if name := prompts.ask_text(self, "The model's new name", model.name).strip():
            self.picker.rename(model, name)
            self.review.tell(Notice())

    def _delete(self) -> None:
        model = self.selected
        if prompts.confirm(self, f"Delete {model.name} for good? Your masks stay.", "Delete"):
            self.picker.delete(model)

    def _export(self, ending: str) -> None:
        model = self.selected
        if path := prompts.ask_model_destination(self, model.name, ending):
            share(self.review, model, path)
