"""The worklist as a Qt model, which draws only the rows in sight."""

from typing import Any

from qtpy.QtCore import QAbstractListModel, QModelIndex, QObject, Qt

from napari_pmrseg.widgets import tooltip
from pmrseg.session.worklist import Worklist

_MARKS = {"new": "○", "predicted": "◐", "edited": "✎", "approved": "✔", "skipped": "»"}


class CaseList(QAbstractListModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._worklist = Worklist()

    def show(self, worklist: Worklist) -> None:
        if worklist is not self._worklist:
            self.beginResetModel()
            self._worklist = worklist
            self.endResetModel()
        elif worklist.cases:
            self.dataChanged.emit(self.index(0), self.index(len(worklist.cases) - 1))

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._worklist.cases)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        case, record = self._worklist.cases[index.row()], self._worklist.records[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            partly = record.teaches and record.status != "approved"
            return f"{'▣' if partly else _MARKS[record.status]} {case.name}{' ⚑' * record.flagged}"
        return tooltip(f"{case.name}: {record.status}\n{record.note}".strip())
