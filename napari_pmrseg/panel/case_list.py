"""The worklist as a Qt model, which draws only the rows in sight."""

from typing import Any

from qtpy.QtCore import QAbstractListModel, QModelIndex, QObject, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap

from napari_pmrseg.widgets import tooltip
from pmrseg.core.case import Case
from pmrseg.project.project import Project
from pmrseg.session.thumbnails import SIDE_PX, Thumbnails
from pmrseg.session.worklist import Worklist

_MARKS = {"new": "○", "predicted": "◐", "edited": "✎", "approved": "✔", "skipped": "»"}


class CaseList(QAbstractListModel):
    def __init__(self, parent: QObject, thumbnails: Thumbnails) -> None:
        super().__init__(parent)
        self.rows: list[int] = []  # of the worklist, as they are shown
        self._project, self._thumbnails = Project.of_cases(), thumbnails

    def show(self, worklist: Worklist, current: int) -> None:
        """List the rows that pass the filter, and the current one."""
        rows = worklist.shown(current)
        if worklist.project is not self._project or len(rows) != len(self.rows):
            self.beginResetModel()
            self._project, self.rows = worklist.project, rows
            self.endResetModel()
        elif rows:
            self.rows = rows
            self.dataChanged.emit(self.index(0), self.index(len(rows) - 1))

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()]
        case, record = self._project.cases[row], self._project.records[row]
        if role == Qt.ItemDataRole.DisplayRole:
            mark = "▣" if record.approval == "partly" else _MARKS[record.status]
            return f"{mark} {case.name} ⚑" if record.flagged else f"{mark} {case.name}"
        if role == Qt.ItemDataRole.ToolTipRole:
            uncertainty = record.uncertainty
            sure = "" if uncertainty is None else f", expected Dice {1 - uncertainty:.2f}"
            return tooltip(f"{case.name}: {record.status}{sure}\n{record.note}".strip())
        return self._icon(case) if role == Qt.ItemDataRole.DecorationRole else None

    def _icon(self, case: Case) -> QIcon:
        pixmap = QPixmap(SIDE_PX, SIDE_PX)
        pixmap.fill(Qt.GlobalColor.transparent)
        if (picture := self._thumbnails.of(case)) is not None:
            content = picture.tobytes()
            pixmap = QPixmap.fromImage(
                QImage(content, SIDE_PX, SIDE_PX, QImage.Format.Format_RGB888)
            )
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)  # or it is tinted
        return icon
