"""The one place where the panel speaks."""

from collections.abc import Callable

from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices

from napari_pmrseg.dialogs import prompts
from napari_pmrseg.widgets import Section, label, mark, row, show_text
from napari_pmrseg.workspace import Workspace
from pmrseg.core.errors import InternalError
from pmrseg.core.log import log_path
from pmrseg.session.notice import Notice


class Message(Section):
    def __init__(self, workspace: Workspace, choose_work_folder: Callable[[], None]) -> None:
        super().__init__(workspace)
        self.text = label()
        self.details = self.button("Which files?", self._show_details)
        self.work_folder = self.button("Choose a folder for my work…", choose_work_folder, True)
        self.log = self.button("Open the log", self._open_log)
        self.add(self.text, row(self.details, self.log, self.work_folder))
        self._level = ""

    def refresh(self) -> None:
        review, notice = self.review, self.review.notice
        if review.save_error:
            text = f"{review.save_error} Your corrections are still here."
            notice = Notice(text, "error", is_bug=InternalError.is_in(text))
        show_text(self.text, notice.text)
        if notice.level != self._level:
            self._level = notice.level
            mark(self.text, notice.level)
        self.details.setVisible(bool(notice.details))
        self.log.setVisible(notice.is_bug)
        self.work_folder.setVisible(review.needs_work_folder or bool(review.save_error))
        self.setVisible(bool(notice.text) or review.needs_work_folder)

    def _open_log(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(log_path())))

    def _show_details(self) -> None:
        prompts.show_lines(self, "PMR Segment", self.review.notice.details)
