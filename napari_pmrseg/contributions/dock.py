"""The main panel. Read top to bottom, it is the job."""

import napari
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from napari_pmrseg.panel.correct import CorrectStep
from napari_pmrseg.panel.export import ExportStep
from napari_pmrseg.panel.images import ImagesStep
from napari_pmrseg.panel.improve import ImproveStep
from napari_pmrseg.panel.message import Message
from napari_pmrseg.panel.model import ModelStep
from napari_pmrseg.panel.options import Options
from napari_pmrseg.widgets import label
from napari_pmrseg.workspace import Workspace


class Panel(QWidget):
    """The dock that Plugins → PMR Segment → Segment opens."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = workspace = Workspace.of(napari_viewer)
        self.images = ImagesStep(workspace)
        self.model = ModelStep(workspace)
        self.correct = CorrectStep(workspace)
        self.improve = ImproveStep(workspace)
        self.export = ExportStep(workspace)
        self.options = Options(workspace)
        self.message = Message(workspace, self.images.choose_work_folder)

        steps = QWidget()
        column = QVBoxLayout(steps)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addWidget(self.images, stretch=1)
        # The list above gives way to a message, so that no button moves from under the mouse.
        for part in (
            self.message,
            self.model,
            self.correct,
            self.improve,
            self.export,
            self.options,
        ):
            column.addWidget(part)
        scroll = QScrollArea()
        scroll.setWidget(steps)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

        caution = label("Research software, not a certified medical device.")
        caution.setStyleSheet("font-size: 8pt")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 2)
        layout.setSpacing(3)
        layout.addWidget(scroll, stretch=1)
        layout.addWidget(caution)
        self.setMinimumWidth(310)
        workspace.changed.emit()

    def sizeHint(self) -> QSize:
        return QSize(330, 640)
