"""How much each approved mask had to be corrected, so that the user sees when to stop."""

from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_pmrseg.widgets import tooltip
from pmrseg.project.record import Effort

_BAR, _NEW_MODEL = QColor("#3d8fe0"), QColor("#d98200")
_LEAST_BARS, _LEAST_TOP = 12, 0.1
_RECENT = 5


class EffortPlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.efforts: list[Effort] = []
        self.setMinimumWidth(85)

    def show_efforts(self, efforts: list[Effort]) -> None:
        self.efforts, recent = efforts, [effort.changed for effort in efforts[-_RECENT:]]
        lately = f"\nThe last {len(recent)}: {sum(recent) / len(recent):.0%}." if recent else ""
        self.setToolTip(
            tooltip(
                "How much of each approved mask you had to change, in order. An orange line is a "
                f"change of model. When the bars stay low, more training gains little.{lately}"
            )
        )
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter, height = QPainter(self), self.height()
        painter.fillRect(self.rect(), QColor(128, 128, 128, 40))
        width = self.width() / max(len(self.efforts), _LEAST_BARS)
        top = max([_LEAST_TOP, *(effort.changed for effort in self.efforts)])
        painter.setPen(QPen(_NEW_MODEL, 2))
        for number, effort in enumerate(self.efforts):
            tall, left = max(1.0, height * effort.changed / top), number * width
            painter.fillRect(QRectF(left, height - tall, max(1.0, 0.8 * width), tall), _BAR)
            if number and effort.model != self.efforts[number - 1].model:
                painter.drawLine(QPointF(left - 1, 0), QPointF(left - 1, height))
        font = painter.font()
        font.setPointSize(7)
        painter.setFont(font)
        painter.setPen(QColor("#909090"))
        corner = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignTop
        painter.drawText(self.rect().adjusted(0, 0, -2, 0), corner, "your edits")
        painter.end()
