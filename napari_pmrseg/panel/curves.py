"""The loss and the validation Dice, drawn as training goes."""

from qtpy.QtCore import QPointF, Qt, QTimer
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from pmrseg.session.models.finetuning import Finetuning

_LOSS, _DICE = QColor("#d98200"), QColor("#12b85f")  # both show on the dark and the light theme
_REDRAW_MS = 500
_LEGEND_SHARE = 0.34


class CurvePlot(QWidget):
    def __init__(self, finetuning: Finetuning) -> None:
        super().__init__()
        self._finetuning = finetuning
        self.setFixedHeight(40)
        self.setToolTip("The loss should fall, and Dice on the held-back cases should rise")
        timer = QTimer(self)
        timer.timeout.connect(self.update)
        timer.start(_REDRAW_MS)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        curves, painter = self._finetuning.curves, QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        left, height = _LEGEND_SHARE * self.width(), self.height() - 4
        painter.fillRect(self.rect().adjusted(round(left), 0, 0, 0), QColor(128, 128, 128, 40))
        for name, values, colour, side in (
            ("Dice", curves.dice, _DICE, Qt.AlignmentFlag.AlignTop),
            ("Loss", curves.loss, _LOSS, Qt.AlignmentFlag.AlignBottom),
        ):
            if values:
                low, high = min(values.values()), max(values.values())
                points = [
                    QPointF(
                        left + x * (self.width() - left),
                        2 + height * (high - y) / max(high - low, 0.05),
                    )
                    for x, y in values.items()
                ]
                painter.setPen(QPen(colour, 1.5))
                painter.drawPolyline(QPolygonF(points))
                painter.drawText(self.rect(), side, f"{name} {values[max(values)]:.3f}")
        painter.end()
