"""The correcting tools, the views and the threshold."""

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QMenu, QSlider

from napari_pmrseg.widgets import JobBar, Section, allow, ignore_wheel, label, row
from napari_pmrseg.workspace import Workspace
from pmrseg.jobs.job import JobKind
from pmrseg.session.editing.uncertainty import THRESHOLDS, set_threshold, threshold_of

_SLOW_MS = 500


class Tools(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.fix = self.command_button("Click to fix", "The outline snaps to the object.")
        self.fix.setCheckable(True)
        self.fix.setStyleSheet("QPushButton:checked { background: #1fa35c; color: white }")
        tools, self.tools_menu = self.more_button(self._fill_tools, "Tools")
        view, self.view_menu = self.more_button(lambda: self._list(self.view_menu, "View"), "View")
        self.threshold, self._percent = QSlider(Qt.Orientation.Horizontal), label()
        ignore_wheel(self.threshold)
        self.threshold.setRange(*(round(100 * share) for share in THRESHOLDS))
        self.threshold.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.threshold.valueChanged.connect(self.slot(self._on_slider))
        self.threshold.sliderReleased.connect(self.slot(self._on_slider))
        self._percent.setWordWrap(False)
        self._percent.setMinimumWidth(100)
        self._slider_row = row(self._percent, self.threshold)
        self.add(row(self.fix, tools, view), self._slider_row)
        self.add(JobBar(workspace, JobKind.EDIT, JobKind.WARM_UP, after_ms=_SLOW_MS))

    def refresh(self) -> None:
        is_on = self.commands["Click to fix"].is_on
        self.fix.setChecked(is_on is not None and is_on())
        does = "How sure the model must be. Lower marks more. Your corrections stay. Keys: , and ."
        allow(self._slider_row, self.commands.no_threshold(), does)
        if not self.threshold.isSliderDown():
            case = self.review.open
            with QSignalBlocker(self.threshold):
                self.threshold.setValue(round(100 * threshold_of(case)) if case else 50)
        self._percent.setText(f"Threshold {self.threshold.value()}%")

    def _on_slider(self) -> None:
        share, dragging = self.threshold.value() / 100, self.threshold.isSliderDown()
        self.workspace.overlays.preview = share if dragging else None
        if not dragging and not self.commands.no_threshold():
            self.review.save()
            set_threshold(self.review.require_open(), share)

    def _fill_tools(self) -> None:
        menu, tools = self.tools_menu, self.workspace.tools
        self._list(menu, "Tools")
        if self.review.open and self.review.open.planes > 1:
            menu.addSeparator()
            self._list(menu, "Slices")
            every = tools.on_all_slices
            self.offer(
                menu,
                "Tidy all slices at once",
                lambda: setattr(tools, "on_all_slices", not every),
                every,
            )

    def _list(self, menu: QMenu, group: str) -> None:
        for command in self.commands.groups[group]:
            action = None if command.why_disabled() else command.run
            self.offer(
                menu, f"{command.title}\t{command.key}", action, command.is_on and command.is_on()
            )
