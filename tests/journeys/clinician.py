"""Drives a real viewer as a person would: by its menu, buttons, dialogs and canvas."""

import time
from contextlib import contextmanager

import napari
import numpy as np
from qtpy.QtCore import QEvent, QMetaObject, QPoint, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog, QLineEdit, QMenu

from napari_pmrseg.contributions.dock import Panel
from napari_pmrseg.contributions.library import ModelLibrary
from pmrseg.jobs.job import JobKind
from work import stored

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
NO_KEY = Qt.KeyboardModifier.NoModifier


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        QApplication.processEvents()
        time.sleep(0.005)


class Clinician:
    def __init__(self):
        self.viewer = napari.Viewer()
        self.window = self.viewer.window._qt_window
        self.window.resize(1366, 720)
        self.plugin_menu().actions()[0].trigger()
        self.panel = self.window.findChild(Panel)
        self.review = self.panel.workspace.review
        self._expects_error = False

    def plugin_menu(self):
        menus = self.viewer.window.plugins_menu.findChildren(QMenu)
        return next(menu for menu in menus if menu.title() == "PMR Segment")

    @property
    def mask(self):
        return self.viewer.layers["mask"]

    @property
    def message(self):
        return self.panel.message.text.text()

    def settle(self):
        """Wait for everything but training."""
        wait_until(lambda: self.review.jobs.running.keys() <= {JobKind.FINETUNE})

    @contextmanager
    def acting(self, wait=True):
        """The panel turns errors into messages, so a test must say when it expects one."""
        before = self.review.notice
        yield
        if wait:
            self.settle()
        notice = self.review.notice
        assert self._expects_error or notice is before or notice.level != "error", notice.text

    @contextmanager
    def meeting_an_error(self):
        self._expects_error = True
        yield
        self._expects_error = False
        assert self.review.notice.level == "error"

    def click(self, button, wait=True):
        assert button.isEnabled(), button.toolTip()
        with self.acting(wait):
            QTest.mouseClick(button, LEFT)

    def choose(self, box, text):
        index = box.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert index >= 0, text
        box.setCurrentIndex(index)
        with self.acting():
            box.activated.emit(index)

    def from_menu(self, menu, text):
        menu.aboutToShow.emit()
        with self.acting():
            next(item for item in menu.actions() if item.text().startswith(text)).trigger()

    def will_answer(self, *answers):
        """For each dialog that comes: a path, a value, a button's text, or a function of it."""

        def answer():
            dialog = QApplication.activeModalWidget()
            if dialog is None:
                QTimer.singleShot(20, answer)
                return
            if callable(answers[0]):
                answers[0](dialog)
            elif isinstance(dialog, QFileDialog):
                dialog.findChild(QLineEdit, "fileNameEdit").setText(str(answers[0]))
                QMetaObject.invokeMethod(dialog, "accept")
            elif isinstance(dialog, QInputDialog):
                (dialog.setIntValue if isinstance(answers[0], int) else dialog.setTextValue)(
                    answers[0]
                )
                dialog.accept()
            else:
                next(b for b in dialog.buttons() if answers[0] in b.text()).click()
            if answers[1:]:
                self.will_answer(*answers[1:])

        QTimer.singleShot(20, answer)

    def open(self, path):
        self.will_answer(path)
        self.click(self.panel.images.open_folder if path.is_dir() else self.panel.images.open_files)

    def go_to(self, row, wait=True):
        cases = self.panel.images.list
        spot = cases.visualRect(cases.model().index(row)).center()
        QTest.mouseClick(cases.viewport(), LEFT, NO_KEY, spot)
        if wait:
            self.settle()

    def predict(self, model="pmrnet-nuclei", wait=True):
        self.choose(self.panel.model.models, model)
        self.click(self.panel.model.predict, wait)

    def learn_for(self, seconds):
        self.will_answer(seconds)
        self.choose(self.panel.improve.budget, "Other")

    def library(self):
        self.plugin_menu().actions()[1].trigger()
        return self.window.findChild(ModelLibrary)

    def stroke(self, offset=0):
        """Drag the brush across the middle of the canvas. Gives the pixels that changed."""
        before = self.mask.data.copy()
        self.mask.mode = "paint"
        self.drag(*((x, offset) for x in (-60, 0, 60)))
        changed = np.asarray(self.mask.data != before)
        assert changed.any()
        return changed

    def drag(self, *from_middle):
        canvas = self.viewer.window._qt_viewer.canvas.native
        QApplication.processEvents()
        points = [canvas.rect().center() + QPoint(x, y) for x, y in from_middle]
        for kind, point, button, held in (
            (QEvent.Type.MouseButtonPress, points[0], LEFT, LEFT),
            *((QEvent.Type.MouseMove, point, NO_BUTTON, LEFT) for point in points[1:]),
            (QEvent.Type.MouseButtonRelease, points[-1], LEFT, NO_BUTTON),
        ):
            places = QPointF(point), QPointF(canvas.mapToGlobal(point))
            QApplication.sendEvent(canvas, QMouseEvent(kind, *places, button, held, NO_KEY))
            QTest.qWait(25)

    @contextmanager
    def holding(self, key):
        *shift, name = key.split("+")
        code = getattr(Qt.Key, "Key_" + {",": "Comma", ".": "Period"}.get(name, name))
        canvas = self.viewer.window._qt_viewer.canvas.native
        held = Qt.KeyboardModifier.ShiftModifier if shift else NO_KEY
        QTest.keyPress(canvas, code, held)
        yield
        QTest.keyRelease(canvas, code, held)

    def press(self, *keys):
        for key in keys:
            with self.acting(), self.holding(key):
                pass

    def click_pixel(self, *point):
        camera = self.viewer.scene.camera
        down, across = np.subtract(self.mask.data_to_world(point)[-2:], camera.center[-2:])
        with self.acting():
            self.drag((round(across * camera.zoom), round(down * camera.zoom)))

    def undo(self):
        canvas = self.viewer.window._qt_viewer.canvas.native
        QTest.keyClick(canvas, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)

    def on_disk(self):
        return stored(self.review.open.store)

    def wait_for_autosave(self):
        wait_until(lambda: np.array_equal(self.on_disk(), self.mask.data))

    def close(self):
        if self.viewer:
            self.viewer.close()
            self.viewer = None
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
