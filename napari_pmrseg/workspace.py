"""One viewer's state, shared by its panels, and tied to its window's life."""

import atexit
from contextlib import suppress
from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, QTimer, Signal
from qtpy.QtGui import QDropEvent
from qtpy.QtWidgets import QLineEdit, QTextEdit, QWidget

from napari_pmrseg.dialogs.prompts import confirm
from napari_pmrseg.layers.case_layers import CaseLayers
from napari_pmrseg.layers.overlays import Overlays
from napari_pmrseg.layers.pointer import Pointer
from napari_pmrseg.layers.private_api import main_window
from napari_pmrseg.layers.roi_layer import RoiLayer
from pmrseg.core.errors import PmrsegError
from pmrseg.io.kinds import is_ours
from pmrseg.io.pairing import is_mask_file
from pmrseg.models.model_file import SUFFIX
from pmrseg.session.editing.editor import Editor
from pmrseg.session.editing.instances import InstanceTools
from pmrseg.session.editing.tools import CorrectionTools
from pmrseg.session.models.choice import ModelPicker
from pmrseg.session.models.finetuning import Finetuning
from pmrseg.session.models.prediction import Predicting
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review
from pmrseg.session.thumbnails import Thumbnails

_TICK_MS = 15
_DROP_EVENTS = (QEvent.Type.DragEnter, QEvent.Type.Drop)


class Workspace(QObject):
    """The state that all of a viewer's panels share.

    It is a child of the window, so masks go on being saved when a panel is closed.
    """

    changed = Signal()  # Qt's own, which lets go of a panel when that is deleted
    masks_dropped = Signal(list)

    def __init__(self, viewer: Any, window: QWidget) -> None:
        super().__init__(window)
        self.viewer, self.window = viewer, window
        self.review = review = Review()
        self.layers = CaseLayers(viewer, review)
        self.rois = RoiLayer(self.layers, review)
        self.picker = ModelPicker(review)
        self.predicting = predicting = Predicting(review, self.picker)
        self.finetuning = Finetuning(review, predicting)
        predicting.plane_on_screen = self.layers.view.plane
        editor = Editor(review)
        self.tools = CorrectionTools(review, predicting, editor)
        self.instances = InstanceTools(review, predicting, editor)
        self.thumbnails = Thumbnails(review)
        self.pointer = Pointer(self.layers, review)
        self.overlays = Overlays(self.layers, review, predicting)

        review.changed.connect(self._announce)
        timer = QTimer(self)
        timer.timeout.connect(self._tick)
        timer.start(_TICK_MS)
        window.setAcceptDrops(True)
        window.installEventFilter(self)
        for widget in window.findChildren(QWidget):
            if widget.acceptDrops() and not isinstance(widget, QLineEdit | QTextEdit):
                widget.installEventFilter(self)

        def shut_down() -> None:  # holds no Qt object, as those may be gone by then
            atexit.unregister(shut_down)
            with review.changed.blocked(), review.jobs.changed.blocked():
                review.approvals_changed.disconnect()
                review.jobs.cancel(*review.jobs.running)
                predicting.close()
                with suppress(PmrsegError):
                    review.save()
                review.close_case(discard=True)

        window.destroyed.connect(shut_down)
        atexit.register(shut_down)

    @classmethod
    def of(cls, viewer: Any) -> Workspace:
        """Return a viewer's workspace, which is made when it is first asked for."""
        viewer = getattr(viewer, "__wrapped__", viewer)  # plugins are handed a proxy
        window = main_window(viewer)
        return window.findChild(cls) or cls(viewer, window)

    def predict(self) -> None:
        """Predict the image that the user is looking at."""
        review = self.review
        review.tell(Notice())
        if (image := self.layers.image_in_front()) is not None:
            self.layers.adopt(image, then=self.predicting.predict_once_open)
        elif review.open:
            self.predicting.predict()
        elif review.project.cases:
            review.go_to(review.index)
            self.predicting.predict_once_open()
        else:
            raise PmrsegError("Open an image first.")

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QDropEvent) and event.type() in _DROP_EVENTS:
            return self._take_drop(event)
        if event and event.type() == QEvent.Type.Close and watched is self.window:
            event.setAccepted(self._may_close())
            return not event.isAccepted()
        return False

    def _announce(self) -> None:
        self.changed.emit()

    def _tick(self) -> None:
        self.review.tick()
        self.layers.restore_mask_layer()
        self.overlays.tick()
        self.thumbnails.tick()

    def _take_drop(self, event: QDropEvent) -> bool:
        data = event.mimeData()
        urls = data.urls() if data else []
        paths = [Path(url.toLocalFile()) for url in urls if url.isLocalFile()]
        is_model = len(paths) == 1 and paths[0].suffix == SUFFIX
        if not (is_model or any(map(is_ours, paths))):
            return False
        if event.type() == QEvent.Type.Drop:
            with self.review.reporting():
                if is_model:
                    self.picker.choose_file(paths[0])
                elif self.review.project.cases and all(map(is_mask_file, paths)):
                    self.masks_dropped.emit(paths)
                else:
                    self.review.open_paths(paths)
        # Never the proposed action: a file manager that proposed a move would delete the files.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        return True

    def _may_close(self) -> bool:
        try:
            self.review.save()
        except PmrsegError as error:
            question = f"{error} If you close now, your latest corrections are lost."
            return confirm(self.window, question, "Close anyway")
        return True
