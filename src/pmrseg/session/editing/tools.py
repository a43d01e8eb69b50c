"""The tools that correct a mask. Each use is one undo step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pmrseg.core.errors import PmrsegError
from pmrseg.core.progress import OnProgress
from pmrseg.imaging.display import ct_window
from pmrseg.imaging.scan import Index
from pmrseg.interactive.clicks import Click
from pmrseg.interactive.prompts import CHANNELS, SIDE
from pmrseg.interactive.refine import Refiner, toggle
from pmrseg.jobs.job import JobKind
from pmrseg.jobs.messages import Refine
from pmrseg.masks.instances import renumbered
from pmrseg.masks.interpolation import between
from pmrseg.masks.morphology import Tool, object_at, with_class
from pmrseg.project.provenance import Provenance, class_labels, corrected
from pmrseg.session.editing.editor import Editor
from pmrseg.session.live_mask import Context, Region
from pmrseg.session.models.prediction import Predicting
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review


class CorrectionTools:
    """Click to fix, and the tools that tidy, copy and interpolate.

    A `point` is an index into the mask, and a `plane` is a point without its row and column.
    """

    def __init__(self, review: Review, predicting: Predicting, editor: Editor) -> None:
        self.on_all_slices = False
        self._review, self._predicting, self._editor = review, predicting, editor

    def warm_up(self) -> None:
        """Load the click network, so that the first click is as quick as the rest."""

        def work(on_progress: OnProgress) -> None:
            for tta in (False, True):
                self._run_network(on_progress, np.zeros((CHANNELS, SIDE, SIDE), np.float32), tta)

        self._review.jobs.start(JobKind.WARM_UP, "Getting ready", work, lambda _: None)

    def fix(self, point: Index, label: int, window: tuple[float, float] | None = None) -> None:
        """Mend the mask at a click, which takes away on the class itself and adds anywhere else."""
        case, plane, (row, column) = self._review.require_open(), point[:-2], point[-2:]
        label = _class_to_edit(case, label)
        scan = case.scan.read_as(channel=case.record.channel)
        clicks: list[Click] = []

        def change(before: np.ndarray, on_progress: OnProgress) -> np.ndarray:
            context = case.live.context
            classes = class_labels(before, context.instance_label)
            for index, click in context.clicks:
                # A click that has been painted over no longer counts.
                if index == plane and classes[click.row, click.column] == click.label:
                    clicks.append(click)
            clicks.append(toggle(classes, row, column, label))
            network = partial(self._run_network, on_progress)
            refiner = Refiner(network, scan.picture(plane), ct_window(scan, window))
            return _with_numbers(case, before, refiner.refined(classes, clicks))

        def with_click(context: Context) -> Context:
            return replace(context, clicks=(*context.clicks, (plane, clicks[-1])))

        self._editor.run(case, plane, change, pointed=(row, column), new_context=with_click)

    def remove(self, point: Index) -> None:
        """Remove the object at a point from its plane."""
        case, (row, column) = self._review.require_open(), point[-2:]

        def change(before: np.ndarray, _: OnProgress) -> np.ndarray:
            label = before[row, column]
            if not label:
                raise PmrsegError("There is no object there.")
            gone = object_at(before, (row, column))
            if case.live.context.instance_label:
                return np.where(gone, 0, before)
            return with_class(before, label, (before == label) & ~gone)

        self._editor.run(case, point[:-2], change, pointed=(row, column))

    def tidy(self, tool: Tool, plane: Index, label: int) -> None:
        """Apply one of `masks.morphology`'s tools to a class, in one plane or in all of a stack."""
        case, in_stack = self._review.require_open(), self.on_all_slices and bool(plane)
        label = _class_to_edit(case, label)

        def change(before: np.ndarray, _: OnProgress) -> np.ndarray:
            if case.live.context.instance_label:
                return _with_numbers(case, before, tool(before))
            return with_class(before, label, tool(before == label))

        region: Region = (*plane[:-1], slice(None)) if in_stack else plane
        self._editor.run(case, region, change, spare_approved=in_stack)

    def copy_to_next(self, plane: Index) -> None:
        """Copy a slice's mask to the next slice."""
        case = self._review.require_open()
        if not plane or plane[-1] + 1 == case.mask.shape[-3]:
            raise PmrsegError("There is no next slice.")
        target = (*plane[:-1], plane[-1] + 1)
        self._editor.run(case, target, lambda *_: case.mask[plane].copy(), spare_approved=True)

    def fill_between(self, plane: Index) -> None:
        """Interpolate between the nearest slices that a person corrected or approved."""
        case = self._review.require_open()
        self._review.save()
        first, last = _gap(partial(_is_finished, case, plane[:-1]), plane, case.mask.shape)
        stack = case.mask[plane[:-1]]

        def change(before: np.ndarray, _: OnProgress) -> np.ndarray:
            return between(stack[first], stack[last], len(before))

        self._editor.run(case, (*plane[:-1], slice(first + 1, last)), change, spare_approved=True)

    def _run_network(self, on_progress: OnProgress, prompt: np.ndarray, tta: bool) -> np.ndarray:
        request = Refine(device=self._predicting.device, tta=tta)
        return self._predicting.predictor.ask(request, prompt, on_progress)


def _class_to_edit(case: OpenCase, label: int) -> int:
    if not label:
        raise PmrsegError("Pick a class first: the tools do not work on the background.")
    return case.live.context.instance_label or label


def _with_numbers(case: OpenCase, before: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give a new outline the numbers of the objects in `before`, if the mask counts objects."""
    if not case.live.context.instance_label:
        return classes
    return renumbered(before, classes != 0, int(case.mask.max()))


def _is_finished(case: OpenCase, stack: Index, number: int) -> bool:
    plane = (*stack, number)
    if np.ravel_multi_index(plane, case.mask.shape[:-2]) in case.record.approved:
        return True
    provenance = case.live.provenance[plane]
    imported = (provenance == Provenance.IMPORT) & (case.mask[plane] != 0)
    return bool((corrected(provenance) | imported).any())


def _gap(is_finished: Callable[[int], bool], plane: Index, shape: Index) -> tuple[int, int]:
    """Find the finished slices on either side or, from one of them, across the nearer gap."""
    gaps = []
    if plane:
        here = plane[-1]
        before = next(filter(is_finished, reversed(range(here))), None)
        after = next(filter(is_finished, range(here + 1, shape[-3])), None)
        pairs = [(before, here), (here, after)] if is_finished(here) else [(before, after)]
        for first, last in pairs:
            if first is not None and last is not None and last - first > 1:
                gaps.append((first, last))
    if not gaps:
        raise PmrsegError("Correct or approve two slices first, then go to one between them.")
    return min(gaps, key=lambda gap: gap[1] - gap[0])
