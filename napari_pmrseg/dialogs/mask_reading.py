"""Importing masks, and the window that shows how they were read and lets the user change that."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from magicgui.widgets import ComboBox, Container
from qtpy.QtCore import QObject, Qt
from qtpy.QtWidgets import QComboBox, QTreeWidgetItem

from napari_pmrseg.dialogs import prompts
from napari_pmrseg.dialogs.classes import swatch
from napari_pmrseg.widgets import Section, allow, ignore_wheel, label, table
from napari_pmrseg.workspace import Workspace
from pmrseg.core.errors import PmrsegError
from pmrseg.io.masks.interpretation import Entry, MaskOptions
from pmrseg.jobs.job import JobKind
from pmrseg.session.exchange import MaskImport, import_again, import_masks

TITLE = "How the masks are read"
_KINDS = [("Classes", "classes"), ("Separate objects of one class", "instances")]
_EDGES = [("Hard: each value counts", "hard"), ("Soft: cut them halfway", "soft")]
_NO_CLASS = ("background", "ignore")


class Importing(QObject):
    """A workspace's imports. It remembers the last, so that its reading can be changed."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._last: MaskImport | None = None
        workspace.masks_dropped.connect(self._take_drop)

    @classmethod
    def of(cls, workspace: Workspace) -> Importing:
        """Return a workspace's own, which is made when it is first asked for."""
        return workspace.findChild(cls) or cls(workspace)

    @property
    def last(self) -> MaskImport | None:
        """The open project's last import."""
        is_ours = self._last and self._last.project is self._workspace.review.project
        return self._last if is_ours else None

    def start(self, paths: Sequence[Path]) -> None:
        """Import masks, and show their reading unless it is obvious."""
        # What the user said about a value holds for the project's next masks too.
        labels = MaskOptions(values=self.last.labels.values) if self.last else None
        import_masks(self._workspace.review, paths, labels, self._imported)

    def remember(self, done: MaskImport) -> None:
        """Note that an import has ended."""
        self._last = done
        self._workspace.changed.emit()

    def show_reading(self) -> None:
        """Open the window for the last import."""
        if self.last:
            window = MaskReading(self._workspace, self.last)
            prompts.show_beside(self._workspace.window, TITLE, (460, 400), window)

    def _imported(self, done: MaskImport) -> None:
        self.remember(done)
        if not done.interpretation().is_obvious:
            self.show_reading()

    def _take_drop(self, paths: list[Path]) -> None:
        with self._workspace.review.reporting():
            self.start(paths)


class MaskReading(Section):
    """A line for each value in the masks. Nothing changes until they are imported again."""

    def __init__(self, workspace: Workspace, done: MaskImport) -> None:
        super().__init__(workspace)
        self._done, self._labels, self._problem = done, done.labels, ""
        reading = done.interpretation()
        self.summary = label()
        self.kind = ComboBox(label="The values are", choices=_KINDS, value=reading.kind)
        self.edges = ComboBox(label="The edges are", choices=_EDGES, value=reading.edges)
        self.kind.changed.connect(lambda kind: self._change(kind=kind))
        self.edges.changed.connect(lambda edges: self._change(edges=edges))
        self._form = Container(widgets=[self.kind, self.edges])
        self.values = table("In the files", "Pixels", "Taken as")
        self.values.setRootIsDecorated(False)
        hint = label(
            "Type a name to make a value a class. "
            "What you ignore is neither trained on nor measured."
        )
        self.again = self.button("Import again like this", self._import_again, main=True)
        self.add(self.summary, self._form.native, self.values, hint, self.again)
        self._change()

    def refresh(self) -> None:
        last = Importing.of(self.workspace).last
        if not last or last.masks is not self._done.masks:  # other images or masks were opened
            self.window().close()  # type: ignore[union-attr]
        why_not = self._problem
        if self._labels == self._done.labels:
            why_not = "The masks were imported like this."
        if self.review.jobs.is_running(JobKind.IMPORT):
            why_not = "Masks are being imported."
        allow(self.again, why_not, "Masks that you have corrected or approved stay as they are.")

    def _change(self, **changes: object) -> None:
        """Read the masks in another way, and list their values anew."""
        self._labels = replace(self._labels, **changes)  # type: ignore[arg-type]
        self.values.clear()
        entries = self._interpret()
        names = dict.fromkeys([*self._done.known.names, *(e.name for e in entries if e.name)])
        for entry in entries:
            self._add_line(entry, [*_NO_CLASS, *names])

    def _interpret(self) -> tuple[Entry, ...]:
        entries: tuple[Entry, ...] = ()
        try:
            reading = replace(self._done, labels=self._labels).interpretation()
            entries, self._problem = reading.entries, ""
            self.summary.setText(reading.describe())
        except PmrsegError as error:
            self._problem = str(error)
            self.summary.setText(self._problem)
        self.refresh()
        return entries

    def _add_line(self, entry: Entry, choices: list[str]) -> None:
        line = QTreeWidgetItem(self.values, [str(entry.source), f"{entry.pixels:,}"])
        line.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        line.setIcon(0, swatch(entry.colour or "transparent"))
        box = QComboBox()
        box.setEditable(True)
        box.setMinimumWidth(170)
        box.addItems(choices)
        box.setCurrentText(entry.name or entry.role)
        ignore_wheel(box)

        def take_as(text: str) -> None:
            if text.strip():
                values = {**self._labels.values, entry.source: text}
                self._labels = replace(self._labels, values=values)
                self._interpret()

        box.currentTextChanged.connect(take_as)
        self.values.setItemWidget(line, 2, box)

    def _import_again(self) -> None:
        import_again(self.review, self._done, self._labels, self._imported)

    def _imported(self, done: MaskImport) -> None:
        self._done = done
        Importing.of(self.workspace).remember(done)
