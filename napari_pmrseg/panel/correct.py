"""Step 3: correct the mask with napari's tools, and approve it."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QLineEdit

from napari_pmrseg.panel.painting import Painting
from napari_pmrseg.panel.slices import SliceApproval
from napari_pmrseg.widgets import Part, allow, label, row, show_text
from napari_pmrseg.workspace import Workspace
from pmrseg.session.open_case import OpenCase
from pmrseg.store.case_files import Version, read_labels
from pmrseg.store.record import CaseRecord

_MENU_VERSIONS = 20
_STATES = {
    "new": "No mask yet. Predict, or paint one.",
    "predicted": "Predicted. Fix it: P paints, E erases.",
    "edited": "Edited and saved. Not approved.",
    "approved": "✔ Approved. An edit takes that back.",
    "skipped": "Skipped.",
}


class CorrectStep(Part):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Correct")
        self.state = label()
        self.painting = Painting(workspace)
        self.slices = SliceApproval(workspace)
        self.note = QLineEdit()
        self.note.setPlaceholderText("Note")
        self.note.textEdited.connect(self.slot(self._annotate))
        self.flag = QCheckBox("Second opinion")
        self.flag.clicked.connect(self.slot(self._annotate))
        self.approve = self.button("Approve and next", self._approve, main=True)
        self.skip = self.button("Skip", self._skip)
        self.more, self.menu = self.more_button(self._fill_menu)
        self.add(self.state, self.painting, row(self.note, self.flag), self.slices)
        self.add(row(self.approve, self.skip, self.more))

    def refresh(self) -> None:
        review, case = self.review, self.review.open
        unsaved = "Not saved!" if review.save_error else ""
        closed = "No mask is open. Click an image in the list." if review.source else ""
        show_text(self.state, (unsaved or _state(case.record)) if case else closed)
        note = case.record.note if case else ""
        if self.note.text() != note:
            self.note.setText(note)
        self.flag.setChecked(bool(case and case.record.flagged))
        # After a part, the habitual click must not approve all the rest.
        partly = self.workspace.parts.drawing or bool(case and case.record.parts)
        self.approve.setText("Part done, next" if partly else "Approve and next")

        opening = "The next image is opening." * ("open" in review.jobs.running)
        unless = opening or "Open an image first." * (case is None)
        predicting = "Wait for the prediction, or stop it." * ("predict" in review.jobs.running)
        for widget in (self.painting, self.note, self.flag, self.more):
            allow(widget, unless)
        allow(self.slices, unless or predicting)
        does = "Learn from the part alone." if partly else "The whole mask is right: learn from it."
        allow(self.approve, unless or predicting, does)
        allow(self.skip, opening or "Open an image first." * (not review.worklist.cases))

    def _annotate(self) -> None:
        if case := self.review.open:
            case.annotate(note=self.note.text(), flagged=self.flag.isChecked())

    def _approve(self) -> None:
        if case := self.review.open:
            if drawing := self.workspace.parts.drawing:
                self.workspace.parts.approve()
            if not (drawing or case.record.parts):
                case.approve(range(case.planes))
            self.review.go_on()

    def _skip(self) -> None:
        if case := self.review.open:
            self.review.jobs.cancel("predict")
            case.skip()
        self.review.go_on()

    def _fill_menu(self) -> None:
        if (case := self.review.open) is None:
            return
        if case.record.parts:
            self.offer(
                self.menu, "Approve all of the mask", lambda: case.approve(range(case.planes))
            )
        withdraw = case.withdraw_approval if case.record.teaches else None
        self.offer(self.menu, "Take the approval back", withdraw)
        revert = case.revert_to_prediction if case.record.model else None
        self.offer(self.menu, "Go back to the model's prediction", revert)
        self.menu.addSeparator()
        menu = self.menu
        for number, version in enumerate(case.files.versions(), start=1):
            text = f"Restore {version.time.astimezone():%d %b %Y %H:%M:%S} ({version.reason})"
            self.offer(menu, text, partial(_restore, case, version))
            if number % _MENU_VERSIONS == 0:
                menu = menu.addMenu("Older") or menu


def _state(record: CaseRecord) -> str:
    if record.parts and record.status != "approved":
        return "✔ Approved in the green outline only."
    return _STATES[record.status]


def _restore(case: OpenCase, version: Version) -> None:
    case.take_mask(read_labels(version.path))
