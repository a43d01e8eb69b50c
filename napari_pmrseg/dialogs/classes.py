"""Naming and colouring the classes."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QColorDialog,
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_pmrseg.widgets import label, row, show_text
from pmrseg.core.classes import MAX_PROJECT_CLASSES, Classes, unnamed_class

_COLOUR = Qt.ItemDataRole.UserRole


def swatch(colour: str) -> QIcon:
    square = QPixmap(12, 12)
    square.fill(QColor(colour))
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)  # or Qt tints it
    return icon


class ClassDialog(QDialog):
    """The dialog in which classes are named, coloured and added.

    A row stands for its class whatever it is renamed to, so only the last can be removed.
    """

    def __init__(self, parent: QWidget, classes: Classes) -> None:
        super().__init__(parent)
        self.setWindowTitle("Classes")
        self.classes = classes
        self.list, self.error = QListWidget(), label()
        for number, name in enumerate(classes.names, start=1):
            self._append(name, classes.colour(number))
        self.list.setCurrentRow(0)
        self.add, self.colour, self.remove = map(QPushButton, ("Add", "Colour…", "Remove the last"))
        for button, action in (
            (self.add, self._add),
            (self.colour, self._pick),
            (self.remove, self._remove),
        ):
            button.setAutoDefault(False)
            button.clicked.connect(action)
        kinds = QDialogButtonBox.StandardButton
        ending = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        ending.accepted.connect(self.accept)
        ending.rejected.connect(self.reject)
        hint = label("Exports number these 1, 2, … Double-click one to rename it.")
        layout = QVBoxLayout(self)
        for widget in (
            hint,
            self.list,
            row(self.add, self.colour, self.remove),
            self.error,
            ending,
        ):
            layout.addWidget(widget)

    def accept(self) -> None:
        items = [item for row in range(self.list.count()) if (item := self.list.item(row))]
        try:
            self.classes = Classes(
                names=tuple(item.text() for item in items),
                colours=tuple(item.data(_COLOUR) for item in items),
            )
        except ValueError:
            show_text(self.error, "Each class needs a name of its own.")
        else:
            super().accept()

    def _append(self, name: str, colour: str) -> QListWidgetItem:
        item = QListWidgetItem(swatch(colour), name, self.list)
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        item.setData(_COLOUR, colour)
        return item

    def _add(self) -> None:
        number = self.list.count() + 1
        if number <= MAX_PROJECT_CLASSES:
            item = self._append(unnamed_class(number), Classes().colour(number))
            self.list.setCurrentItem(item)
            self.list.editItem(item)

    def _pick(self) -> None:
        if item := self.list.currentItem():
            colour = QColorDialog.getColor(QColor(item.data(_COLOUR)), self)
            if colour.isValid():
                item.setData(_COLOUR, colour.name())
                item.setIcon(swatch(colour.name()))

    def _remove(self) -> None:
        if self.list.count() > 1:
            self.list.takeItem(self.list.count() - 1)
