"""All that has a key. Buttons, menus and the list of keys are made from this one table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from qtpy.QtCore import QObject

from napari_pmrseg.layers.pointer import ClickTool
from napari_pmrseg.workspace import Workspace
from pmrseg.imaging.scan import Index
from pmrseg.jobs.job import JobKind
from pmrseg.masks import morphology
from pmrseg.session.editing.uncertainty import has_probabilities, set_threshold, threshold_of
from pmrseg.session.models.predict_all import predict_all, unpredicted
from pmrseg.session.navigation import open_next_to_do, skip, step
from pmrseg.session.notice import Notice

_THRESHOLD_STEP = 0.05
_TIDYING = {
    "Fill holes": ("Shift+F", morphology.fill_holes),
    "Drop specks": ("Shift+D", morphology.drop_specks),
    "Keep the largest": ("Shift+K", morphology.keep_largest),
    "Smooth": ("Shift+S", morphology.smooth),
    "Grow": ("W", morphology.grow),
    "Shrink": ("Shift+W", morphology.shrink),
}


@dataclass(frozen=True)
class Command:
    """Something that the user can do with a key."""

    title: str
    key: str
    run: Callable[[], object]
    why_disabled: Callable[[], str]  # why it cannot be used now, if it cannot
    is_on: Callable[[], bool] | None = None
    held: bool = False  # letting go of its key runs it again
    why_key_disabled: Callable[[], str] = lambda: ""  # why only its button will do just now


class Commands(QObject):
    """A workspace's commands, in groups. Making them binds their keys in its viewer."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._work, self._review = workspace, workspace.review
        self.groups = {
            "Review": self._reviewing(),
            "Tools": self._tools(),
            "Slices": self._slices(),
            "View": self._viewing(),
        }
        self._by_title = {each.title: each for group in self.groups.values() for each in group}
        for command in self._by_title.values():
            key = command.key.replace("+", "-")
            workspace.viewer.bind_key(key, self._on_key(command), overwrite=True)

    @classmethod
    def of(cls, workspace: Workspace) -> Commands:
        """Return a workspace's commands, which are made when they are first asked for."""
        return workspace.findChild(cls) or cls(workspace)

    def __getitem__(self, title: str) -> Command:
        return self._by_title[title]

    def _on_key(self, command: Command) -> Callable[[object], Iterator[None]]:
        def press(_: object) -> Iterator[None]:
            with self._review.reporting():
                if why_not := command.why_disabled() or command.why_key_disabled():
                    self._review.tell(Notice(why_not))
                else:
                    command.run()
            yield  # until it is let go, so that a key held down approves one case, not ten
            if command.held and not why_not:
                command.run()

        return press

    def _reviewing(self) -> list[Command]:
        work, review = self._work, self._review
        return [
            Command("Predict", "G", work.predict, self._opening),
            Command(
                "Predict all",
                "Shift+G",
                partial(predict_all, review, work.predicting),
                self._none_left,
            ),
            Command(
                "Approve and next",
                "N",
                self._approve,
                review.why_not_editable,
                why_key_disabled=self._blank,
            ),
            Command(
                "Skip", "Shift+N", partial(skip, review), lambda: self._opening() or self._no_list()
            ),
            Command("Next image", "PageDown", partial(step, review, 1), self._no_list),
            Command("Previous image", "PageUp", partial(step, review, -1), self._no_list),
            Command("Second opinion", "Shift+Q", self._flag, review.why_no_open_case),
        ]

    def _tools(self) -> list[Command]:
        work, instances, why_not_editable = (
            self._work,
            self._work.instances,
            self._review.why_not_editable,
        )
        fix = ClickTool("Click what is missed or wrong.", self._fix)
        remove = ClickTool("Click an object to remove it.", work.tools.remove)
        split = ClickTool("Click where two objects meet.", instances.split)
        join = ClickTool("Click two objects to join them.", instances.join, "Now click the other.")
        return [
            self._clicking("Click to fix", "Q", fix, work.tools.warm_up),
            self._clicking("Remove an object", "R", remove),
            *(
                Command(title, key, partial(self._tidy, tool), why_not_editable)
                for title, (key, tool) in _TIDYING.items()
            ),
            Command("Lower the threshold", ",", partial(self._nudge, -1), self.no_threshold),
            Command("Raise the threshold", ".", partial(self._nudge, 1), self.no_threshold),
            Command("Number the objects", "I", instances.toggle, why_not_editable, instances.is_on),
            self._clicking("Split an object", "K", split, instances.turn_on),
            self._clicking("Join two objects", "J", join, instances.turn_on),
        ]

    def _slices(self) -> list[Command]:
        tools, plane = self._work.tools, self._work.layers.view.flat_plane
        return [
            Command("Approve this slice", "A", self._approve_slice, self._no_slices),
            Command("Copy to the next slice", "C", self._copy, self._no_slices),
            Command(
                "Fill between corrected slices",
                "Shift+C",
                lambda: tools.fill_between(plane()),
                self._no_slices,
            ),
        ]

    def _viewing(self) -> list[Command]:
        overlays, layers, closed = (
            self._work.overlays,
            self._work.layers,
            self._review.why_no_open_case,
        )

        def peek() -> None:
            overlays.peeking = not overlays.peeking

        def outlined() -> bool:
            return layers.mask is not None and bool(layers.mask.contour)

        return [
            Command("Outline only", "O", overlays.toggle_outline, closed, outlined),
            Command("Peek under the mask", "H", peek, closed, lambda: overlays.peeking, held=True),
            Command(
                "What was changed",
                "D",
                partial(overlays.toggle, "changes"),
                closed,
                lambda: overlays.overlay == "changes",
            ),
            Command(
                "Where the model is unsure",
                "Shift+U",
                partial(overlays.toggle, "unsure"),
                self._no_probabilities,
                lambda: overlays.overlay == "unsure",
            ),
            Command("Next unsure place", "U", overlays.go_to_unsure, self._no_probabilities),
        ]

    def _clicking(
        self, title: str, key: str, tool: ClickTool, prepare: Callable[[], None] = lambda: None
    ) -> Command:
        pointer = self._work.pointer

        def take() -> None:
            if pointer.tool is tool:
                pointer.take(None)
            else:
                prepare()
                pointer.take(tool)

        return Command(
            title, key, take, self._review.why_not_editable, lambda: pointer.tool is tool
        )

    def _opening(self) -> str:
        return "The image is still opening." if self._review.jobs.is_running(JobKind.OPEN) else ""

    def _no_list(self) -> str:
        return "" if self._review.project.cases else "Open an image first."

    def _none_left(self) -> str:
        if self._review.jobs.is_running(JobKind.PREDICT_ALL, JobKind.IMPORT):
            return "Wait for the masks that are being made."
        if unpredicted(self._review.project, self._work.picker.model):
            return self._opening()
        return self._no_list() or "Every image has a mask."

    def _blank(self) -> str:
        """Return why the key may not approve this mask, if it is empty.

        A stray key must not tell a model that there is nothing here.
        """
        case = self._review.require_open()
        if case.record.status == "new" and not case.mask.any():
            return "There is no mask yet. To approve an empty one, click the button."
        return ""

    def _no_slices(self) -> str:
        if why_not := self._review.why_not_editable():
            return why_not
        return "This image has no slices." if self._review.require_open().planes == 1 else ""

    def _no_probabilities(self) -> str:
        if why_not := self._review.why_not_editable():
            return why_not
        return "" if has_probabilities(self._review.require_open()) else "Predict this image first."

    def no_threshold(self) -> str:
        """Return why the threshold cannot be moved just now, or nothing if it can."""
        if why_not := self._no_probabilities():
            return why_not
        is_approved = self._review.require_open().record.status == "approved"
        return "An approved mask stays as it is." if is_approved else ""

    def _approve(self) -> None:
        case, rois = self._review.require_open(), self._work.rois
        self._review.save()
        if rois.drawing:
            rois.approve()
        # After a region, the habitual click must not approve all the rest.
        elif not case.record.rois:
            case.approve(range(case.planes))
        open_next_to_do(self._review)

    def _approve_slice(self) -> None:
        case, layers = self._review.require_open(), self._work.layers
        layers.view.require_planes()
        self._review.save()
        plane = layers.view.current_plane()
        case.approve([plane])
        layers.view.show_plane(min(plane + 1, case.planes - 1))

    def _flag(self) -> None:
        case = self._review.require_open()
        case.annotate(flagged=not case.record.flagged)

    def _fix(self, point: Index) -> None:
        layers = self._work.layers
        self._work.tools.fix(point, layers.selected_label(), layers.chosen_window())

    def _tidy(self, tool: morphology.Tool) -> None:
        layers = self._work.layers
        self._work.tools.tidy(tool, layers.view.flat_plane(), layers.selected_label())

    def _copy(self) -> None:
        layers = self._work.layers
        self._work.tools.copy_to_next(layers.view.flat_plane())
        layers.view.show_plane(layers.view.current_plane() + 1)

    def _nudge(self, way: int) -> None:
        case = self._review.require_open()
        self._review.save()
        set_threshold(case, threshold_of(case) + way * _THRESHOLD_STEP)
