"""Step 3: correct the mask and approve it."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QLineEdit

from napari_pmrseg.dialogs.keys import show_keys
from napari_pmrseg.layers.overlays import LEGENDS
from napari_pmrseg.panel.painting import Painting
from napari_pmrseg.panel.slices import SliceApproval
from napari_pmrseg.panel.tools import Tools
from napari_pmrseg.widgets import Section, allow, label, row, show_text
from napari_pmrseg.workspace import Workspace
from pmrseg.project.record import CaseRecord
from pmrseg.session.editing.replacing import restore_version, revert_to_prediction

_MENU_VERSIONS = 20
_STATES = {
    "new": "No mask yet. Predict, or paint one.",
    "predicted": "Q fixes, P paints, E erases, N approves.",
    "edited": "Edited and saved. Not approved.",
    "approved": "✔ Approved. An edit takes that back.",
    "skipped": "Skipped.",
}


class CorrectStep(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Correct")
        self.state = label()
        self.keys = self.button("Keys", lambda: show_keys(self))
        self.beside_heading(self.keys)
        self.tools = Tools(workspace)
        self.painting = Painting(workspace)
        self.slices = SliceApproval(workspace)
        self.note = QLineEdit()
        self.note.setPlaceholderText("Note")
        self.note.textEdited.connect(self.slot(self._annotate))
        self.note.returnPressed.connect(workspace.layers.view.give_keys_to_canvas)
        self.flag = QCheckBox("Second opinion")
        self.flag.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.flag.clicked.connect(self.slot(self._annotate))
        self.approve = self.command_button(
            "Approve and next", "The whole mask is right: learn from it.", main=True
        )
        self.skip = self.command_button("Skip")
        self.more, self.menu = self.more_button(self._fill_menu)
        self.add(self.state, self.tools, self.painting, row(self.note, self.flag), self.slices)
        self.add(row(self.approve, self.skip, self.more))

    def refresh(self) -> None:
        review, case = self.review, self.review.open
        unsaved = "Not saved!" if review.save_error else ""
        closed = "No mask is open. Click an image in the list." if review.source else ""
        show_text(self.state, (unsaved or self._hint(case.record)) if case else closed)
        note = case.record.note if case else ""
        if self.note.text() != note:
            self.note.setText(note)
        self.flag.setChecked(bool(case and case.record.flagged))
        partly = self.workspace.rois.drawing or bool(case and case.record.rois)
        self.approve.setText("Part done, next" if partly else "Approve and next")
        if partly and self.approve.isEnabled():
            self.approve.setToolTip("Learn from the part alone.")

        for widget in (self.painting, self.note, self.flag, self.more):
            allow(widget, review.why_no_open_case())
        allow(self.slices, review.why_not_editable())

    def _hint(self, record: CaseRecord) -> str:
        tool, overlay = self.workspace.pointer.tool, self.workspace.overlays.overlay
        if record.rois and record.status != "approved":
            return "✔ Approved in the green outline only."
        if record.status != "approved" and (tool or overlay):
            return tool.hint if tool else LEGENDS[overlay or ""]
        return _STATES[record.status]

    def _annotate(self) -> None:
        if case := self.review.open:
            case.annotate(note=self.note.text(), flagged=self.flag.isChecked())

    def _fill_menu(self) -> None:
        if (case := self.review.open) is None:
            return
        if case.record.rois:
            self.offer(
                self.menu, "Approve all of the mask", lambda: case.approve(range(case.planes))
            )
        withdraw = case.withdraw_approval if case.record.has_approval else None
        self.offer(self.menu, "Take the approval back", withdraw)
        revert = partial(revert_to_prediction, case) if case.live.context.prediction else None
        self.offer(self.menu, "Go back to the model's prediction", revert)
        self.menu.addSeparator()
        menu = self.menu
        for number, version in enumerate(case.store.versions.listed(), start=1):
            text = f"Restore {version.time.astimezone():%d %b %Y %H:%M:%S} ({version.reason})"
            self.offer(menu, text, partial(restore_version, case, version))
            if number % _MENU_VERSIONS == 0:
                menu = menu.addMenu("Older") or menu
