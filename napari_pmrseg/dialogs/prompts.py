"""Questions to the user."""

from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QDialog,
    QFileDialog,
    QInputDialog,
    QMessageBox,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)


def ask_folder(parent: QWidget, title: str) -> Path | None:
    chosen = QFileDialog.getExistingDirectory(parent, title)
    return Path(chosen) if chosen else None


def ask_images(parent: QWidget, title: str = "Open images") -> list[Path]:
    return [Path(name) for name in QFileDialog.getOpenFileNames(parent, title)[0]]


def ask_model_file(parent: QWidget) -> Path | None:
    kinds = "Models (*.safetensors *.pt *.pth);;All files (*)"
    chosen, _ = QFileDialog.getOpenFileName(parent, "Choose a model file", "", kinds)
    return Path(chosen) if chosen else None


def ask_model_destination(parent: QWidget, name: str, ending: str) -> Path | None:
    dialog = QFileDialog(parent, "Export the model", name + ending, f"Models (*{ending})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(ending)  # before it asks about replacing a file
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None


def ask_text(parent: QWidget, title: str, text: str) -> str:
    return QInputDialog.getText(parent, "PMR Segment", title, text=text)[0]


def ask_choice(parent: QWidget, title: str, choices: list[str]) -> str | None:
    chosen, accepted = QInputDialog.getItem(parent, "PMR Segment", title, choices, editable=False)
    return chosen if accepted else None


def ask_number(parent: QWidget, title: str, number: int, most: int) -> int | None:
    chosen, accepted = QInputDialog.getInt(parent, "PMR Segment", title, number, 1, most)
    return chosen if accepted else None


def confirm(parent: QWidget, question: str, verb: str) -> bool:
    """Enter and Escape both decline."""
    box = QMessageBox(QMessageBox.Icon.Warning, "PMR Segment", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    accept = box.addButton(verb, QMessageBox.ButtonRole.DestructiveRole)
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    return box.clickedButton() is accept


def show_beside(owner: QWidget, title: str, size: tuple[int, int], *parts: QWidget) -> None:
    """A window that is not modal, and keeps clear of the image. It replaces its like."""
    for old in owner.findChildren(QDialog, title):
        old.close()
    dialog = QDialog(owner)
    dialog.setObjectName(title)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    layout = QVBoxLayout(dialog)
    for part in parts:
        layout.addWidget(part)
    dialog.resize(*size)
    dialog.move(owner.window().pos())  # type: ignore[union-attr]
    dialog.show()


def show_lines(parent: QWidget, title: str, lines: tuple[str, ...]) -> None:
    dialog, text = QDialog(parent), QPlainTextEdit()
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    text.setPlainText("\n".join(lines))
    text.setReadOnly(True)
    QVBoxLayout(dialog).addWidget(text)
    dialog.resize(640, 320)
    dialog.show()
