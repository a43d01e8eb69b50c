"""How the open image is read: its CT window, its channel and its axes. Shown only if they apply."""

from napari_pmrseg.dialogs import prompts
from napari_pmrseg.widgets import Section, fill, row
from napari_pmrseg.workspace import Workspace
from pmrseg.imaging.display import CT_WINDOWS, display_range

_AXIS_WORDS = {"T": "time", "Z": "slices", "F": "frames", "C": "channels", "S": "colour"}


class ReadingOptions(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.window_choice = self.choice(self._set_window)
        self.channel = self.choice(self._set_channel)
        self.axes = self.choice(self._set_axes)
        self.channel.setToolTip("What the model looks at")
        self.axes.setToolTip("What the file's axes are")
        self.add(row(self.window_choice, self.channel, self.axes))
        self._window, self._unfolded = "", False
        self.review.shown.connect(self._keep_window)

    def refresh(self) -> None:
        case = self.review.open
        if case is None:
            self.hide()
            return
        scan = case.scan
        windows = ["", *CT_WINDOWS] if scan.is_ct else []
        fill(self.window_choice, [(f"{w or 'Default'} window", w) for w in windows], self._window)

        names = ["Red", "Green", "Blue"] if "S" in scan.axes else []
        names = names or [f"Channel {number}" for number in range(scan.channels)]
        channels = [("All channels", None), *((f"{n} only", i) for i, n in enumerate(names))]
        fill(self.channel, channels if scan.channels > 1 else [], case.record.channel)

        own = case.source.scan
        guess = {own.axes: " (guessed)"} if own.axes_guessed else {}
        readings = [(_in_words(axes) + guess.get(axes, ""), axes) for axes in own.possible_axes()]
        fill(self.axes, readings, case.record.axes)

        boxes = (self.window_choice, self.channel, self.axes)
        for box in boxes:
            box.setVisible(box.count() > 1)
        # An ordinary photograph seldom needs any of them, and the list needs the room.
        plain = own.axes == "YXS" and not (own.axes_guessed or self._unfolded)
        plain &= case.record.channel is None and case.record.axes is None
        self.setVisible(not plain and any(box.count() > 1 for box in boxes))

    def unfold(self) -> None:
        self._unfolded = True

    def _set_window(self, name: str) -> None:
        self._window = name
        if source := self.review.source:
            self.workspace.layers.set_window(CT_WINDOWS.get(name) or display_range(source.scan))

    def _keep_window(self) -> None:
        if self._window and self.review.source and self.review.source.scan.is_ct:
            self._set_window(self._window)

    def _set_channel(self, channel: int | None) -> None:
        if self.review.open:
            self.review.open.annotate(channel=channel)

    def _set_axes(self, axes: str) -> None:
        case = self.review.open
        question = "Other axes need a new mask. Yours is kept among the earlier versions."
        if case is None or axes == (case.record.axes or case.source.scan.axes):
            return
        if not case.has_human_work() or prompts.confirm(self, question, "Start a new mask"):
            self.review.read_axes_as(axes)


def _in_words(axes: str) -> str:
    return "As " + ", ".join(_AXIS_WORDS[axis] for axis in axes if axis in _AXIS_WORDS)
