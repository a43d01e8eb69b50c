"""The open mask's measurements, in a window that follows each correction."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt, QTimer
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_pmrseg.dialogs.calibration import ask_spacing, ruler
from napari_pmrseg.widgets import Section, allow, label, row
from napari_pmrseg.workspace import Workspace
from pmrseg.imaging.scan import Index
from pmrseg.measurement.measurements import Measurements, Row
from pmrseg.measurement.table import cell_text, columns, heading
from pmrseg.session.measuring import Measuring

_UPDATE_MS = 100


class _Rows(QAbstractTableModel):
    """Each class's totals, and then the objects."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.found = Measurements()
        self.rows: list[tuple[Row, Index | None]] = []
        self._columns: list[str] = []
        self._order = (-1, Qt.SortOrder.AscendingOrder)

    def show(self, found: Measurements) -> None:
        totals: list[Row] = [each | {"object": f"all {each['count']}"} for each in found.classes]
        self.beginResetModel()
        self.found, objects = found, [*zip(found.objects, found.points, strict=True)]
        self._columns = [name for name in columns(totals) if name != "count"]
        if 0 <= (column := self._order[0]) < len(self._columns):
            name, falling = self._columns[column], self._order[1] == Qt.SortOrder.DescendingOrder
            objects.sort(key=lambda pair: pair[0].get(name) or 0, reverse=falling)
        self.rows = [*((total, None) for total in totals), *objects]
        self.endResetModel()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = (column, order)
        self.show(self.found)

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        value = self.rows[index.row()][0].get(self._columns[index.column()])
        return cell_text(value) if role == Qt.ItemDataRole.DisplayRole else None

    def headerData(self, section: int, way: Qt.Orientation, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole and way == Qt.Orientation.Horizontal:
            return heading(self._columns[section]).replace(" ", "\n")
        return None


class MeasurementTable(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._measuring, self.rows = Measuring(self.review), _Rows(self)
        self.table = table = QTableView()
        table.setModel(self.rows)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        across, down, selection = (
            table.horizontalHeader(),
            table.verticalHeader(),
            table.selectionModel(),
        )
        assert across is not None and down is not None and selection
        across.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        across.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        across.setResizeContentsPrecision(20)
        table.setSortingEnabled(True)
        down.hide()
        down.setDefaultSectionSize(22)
        selection.currentRowChanged.connect(self.slot(self._point_out))
        self.about = label()
        self.calibrate = self.button("Pixel size…", lambda: ask_spacing(self))
        self.ruler = self.button(
            "Set from a ruler", lambda: workspace.pointer.take(ruler(workspace))
        )
        self.add(self.about, table, row(self.calibrate, self.ruler))
        timer = QTimer(self)
        timer.timeout.connect(self._measuring.update)
        timer.start(_UPDATE_MS)
        self.refresh()

    def refresh(self) -> None:
        found = self._measuring.found
        if found is not self.rows.found:
            self.rows.show(found)
        case, in_mm = self.review.open, any("_mm" in name for name in columns(found.classes))
        if case and found.classes:
            whence = "as you calibrated" if case.record.spacing_mm else "from the file"
            unit = f"In mm, {whence}." if in_mm else "In pixels: the spacing is not known."
            sentences = [f"{case.source.case.name}.", unit, *found.warnings]
            self.about.setText(" ".join([*sentences, "Click a row to see its object."]))
        else:
            self.about.setText("Measuring…" if case else "Open an image first.")
        for button in (self.calibrate, self.ruler):
            allow(button, "" if case else "Open an image first.")

    def hideEvent(self, event: Any) -> None:
        self.workspace.overlays.picked = None

    def _point_out(self) -> None:
        if (index := self.table.currentIndex()).isValid():
            self.workspace.overlays.picked = point = self.rows.rows[index.row()][1]
            if point:
                self.workspace.layers.view.look_at(point)
