"""The small parts that the panels are made of."""

import html
from collections.abc import Callable, Sequence
from typing import Any

from qtpy.QtCore import QEvent, QObject, QSignalBlocker, Qt, QTimer
from qtpy.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QMenu,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QTreeWidget,
    QVBoxLayout,
    QWidget,
)

from napari_pmrseg.commands import Command, Commands
from napari_pmrseg.workspace import Workspace
from pmrseg.jobs.job import Job, JobKind

_SHRINKS = QSizePolicy.Policy.Ignored
_PROGRESS_MS = 100
_MAIN_BUTTON = (
    "QPushButton:enabled { background: #0b6bcb; color: white; font-weight: bold }"
    "QPushButton:enabled:hover { background: #1b7fe0 }"
)
_LEVEL_COLOURS = {"info": "#0b6bcb", "good": "#1fa35c", "warning": "#e09b00", "error": "#e5484d"}


def label(text: str = "") -> QLabel:
    """Return a label that never takes its text for markup, as that may be a user's name."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setWordWrap(True)
    widget.setMinimumWidth(1)  # a long name must not widen the dock
    return widget


def show_text(widget: QLabel, text: str) -> None:
    """Set a label's text, and hide the label if there is none."""
    widget.setText(text)
    widget.setVisible(bool(text))


def mark(widget: QLabel, level: str) -> None:
    """Give a label a stripe in the colour of a notice's level."""
    widget.setStyleSheet(f"border-left: 4px solid {_LEVEL_COLOURS[level]}; padding: 2px")


def highlight(button: QPushButton, main: bool) -> None:
    """Colour a button as the main one of its step, or take that colour away."""
    button.setStyleSheet(_MAIN_BUTTON if main else "")


def ignore_wheel(widget: QWidget) -> None:
    """Keep the scrolling of the panel from changing the value of a widget under the mouse."""
    widget.installEventFilter(_WheelFilter(widget))


class _WheelFilter(QObject):
    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Wheel:
            event.ignore()  # so that it goes on to the panel
            return True
        return False


def tooltip(text: str) -> str:
    """Return markup that shows some text as it is, since Qt guesses what a tooltip holds."""
    return text and f"<p>{html.escape(text)}</p>".replace("\n", "<br>")


def allow(widget: QWidget, unless: str, does: str = "") -> None:
    """Disable a widget if there is a reason, and give that as its tooltip."""
    widget.setEnabled(not unless)
    widget.setToolTip(tooltip(unless or does))


def row(*widgets: QWidget) -> QWidget:
    """Put widgets side by side."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, stretch=int(isinstance(widget, QComboBox)))
    return holder


def table(*headings: str) -> QTreeWidget:
    """Return a table whose first column takes the room that the others leave."""
    widget = QTreeWidget()
    widget.setHeaderLabels(headings)
    if header := widget.header():
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    return widget


def fill(box: QComboBox, choices: Sequence[tuple[str, object]], current: object) -> None:
    """Give a drop-down list these (text, value) choices, and show the current value."""
    if choices != [(box.itemText(i), box.itemData(i)) for i in range(box.count())]:
        box.clear()
        for text, value in choices:
            box.addItem(text, value)
    values = [value for _, value in choices]
    box.setCurrentIndex(values.index(current) if current in values else 0)


class Section(QWidget):
    """A piece of a panel. It redraws itself from the workspace whenever that changes."""

    def __init__(self, workspace: Workspace, title: str = "") -> None:
        super().__init__()
        self.workspace = workspace
        self.review, self.picker = workspace.review, workspace.picker
        self.predicting, self.commands = workspace.predicting, Commands.of(workspace)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(3)
        if title:
            self.heading = label(title)
            self.heading.setStyleSheet("font-weight: bold")
            self.add(self.heading)
        self._command_buttons: list[tuple[QPushButton, Command, str]] = []
        workspace.changed.connect(self._allow_commands)
        workspace.changed.connect(self.refresh)

    def refresh(self) -> None:
        """Show the workspace as it is now."""
        raise NotImplementedError

    def add(self, *widgets: QWidget) -> None:
        """Add widgets below those that are there."""
        for widget in widgets:
            self.column.addWidget(widget)

    def beside_heading(self, widget: QPushButton) -> None:
        """Put a button beside the heading, as a link that takes no more height than that."""
        widget.setStyleSheet(
            "background: none; text-decoration: underline; padding: 0 14px 0 4px; min-height: 0"
        )
        self.heading.setWordWrap(False)
        line = QHBoxLayout()
        line.addWidget(self.heading, stretch=1)
        line.addWidget(widget)
        self.column.insertLayout(0, line)

    def slot(self, action: Callable[[], object]) -> Callable[..., None]:
        """Wrap an action, so that its failure is told to the user in one sentence."""

        def run(*_: object) -> None:
            with self.review.reporting():
                action()

        return run

    def button(self, text: str, action: Callable[[], object], main: bool = False) -> QPushButton:
        """Return a button that runs an action."""
        widget = QPushButton(text)
        widget.clicked.connect(self.slot(action))
        # The keys stay with the canvas, where Space pans rather than clicks this again.
        widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        highlight(widget, main)
        return widget

    def command_button(self, title: str, does: str = "", main: bool = False) -> QPushButton:
        """Return a button for a command, which is enabled whenever that can be used."""
        command = self.commands[title]
        button = self.button(title, command.run, main)
        self._command_buttons.append((button, command, f"{does} Key: {command.key}".strip()))
        return button

    def _allow_commands(self) -> None:
        for button, command, does in self._command_buttons:
            allow(button, command.why_disabled(), does)

    def more_button(
        self, fill_menu: Callable[[], None], text: str = "More"
    ) -> tuple[QPushButton, QMenu]:
        """Return a button with a menu, which is filled anew each time it opens."""
        button, menu = QPushButton(text), QMenu(self)
        menu.aboutToShow.connect(menu.clear)
        menu.aboutToShow.connect(fill_menu)
        button.setMenu(menu)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        return button, menu

    def offer(
        self,
        menu: QMenu,
        text: str,
        action: Callable[[], object] | None,
        ticked: bool | None = None,
    ) -> None:
        """Add a menu item, greyed out if it has no action."""
        item = menu.addAction(text.replace("&", "&&"))
        assert item
        item.setEnabled(action is not None)
        item.setCheckable(ticked is not None)
        item.setChecked(bool(ticked))
        if action:
            item.triggered.connect(self.slot(action))

    def choice(self, action: Callable[[Any], object]) -> QComboBox:
        """Return a drop-down list, which hands the value that the user picks to `action`."""
        box = QComboBox()
        ignore_wheel(box)
        box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        box.setSizePolicy(_SHRINKS, QSizePolicy.Policy.Fixed)
        box.activated.connect(self.slot(lambda: action(box.currentData())))
        return box

    def number(self, unit: str, action: Callable[[int], object]) -> _Number:
        """Return a box for a whole number, which hands the user's value to `action`."""
        box = _Number()
        ignore_wheel(box)
        box.setSuffix(unit)
        box.setKeyboardTracking(False)
        box.valueChanged.connect(self.slot(lambda: action(box.value())))
        return box


class _Number(QSpinBox):
    def show_value(self, value: float, least: int, most: int) -> None:
        """Show a value without a signal, and without overwriting what the user is typing."""
        if (self.value(), self.minimum(), self.maximum()) != (round(value), least, most):
            with QSignalBlocker(self):
                self.setRange(least, most)
                self.setValue(round(value))


class JobBar(Section):
    """A progress bar and a Stop button, which show while a job of certain kinds runs."""

    def __init__(self, workspace: Workspace, *kinds: JobKind, after_ms: int = _PROGRESS_MS) -> None:
        super().__init__(workspace)
        self._kinds, self._after_ms = kinds, after_ms
        self.bar = QProgressBar()
        self.stop = self.button("Stop", self.halt)
        self.add(row(self.bar, self.stop))
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._draw)
        self.hide()

    def refresh(self) -> None:
        if not self.review.jobs.is_running(*self._kinds):
            self._draw()
        elif not self._timer.isActive():
            self._timer.start(self._after_ms)  # work that ends sooner never makes the panel jump

    def halt(self) -> None:
        """Do what Stop does."""
        self.review.jobs.cancel(*self._kinds)

    def words(self, job: Job[object]) -> str:
        """Return the text on the bar."""
        return f"{job.label} %p%" if job.progress.fraction else f"{job.label}…"

    def _draw(self) -> None:
        job = next((job for k, job in self.review.jobs.running.items() if k in self._kinds), None)
        self.setVisible(job is not None)
        if job is None:
            self._timer.stop()
            return
        self.bar.setValue(round(100 * job.progress.fraction))
        self.bar.setFormat(self.words(job))
