"""The tools that correct a mask. Each use is one undo step."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from pmrseg.core.errors import PmrsegError
from pmrseg.core.progress import OnProgress
from pmrseg.imaging.display import ct_window
from pmrseg.imaging.scan import Index
from pmrseg.interactive.clicks import Click
from pmrseg.interactive.prompts import CHANNELS, SIDE
from pmrseg.interactive.refine import Refiner, toggle
from pmrseg.jobs.messages import Look
from pmrseg.masks.instances import renumbered
from pmrseg.masks.interpolation import between
from pmrseg.masks.labels import as_classes
from pmrseg.masks.morphology import Tool, object_at, with_class
from pmrseg.session.editing.editor import Editor, Region
from pmrseg.session.models.prediction import Modelling
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review


class CorrectionTools:
    """A `point` is an index into the mask, and a `plane` is that less its row and column."""

    def __init__(self, review: Review, modelling: Modelling, editor: Editor) -> None:
        self.on_all_slices = False
        self._review, self._modelling, self._editor = review, modelling, editor
        self._clicks: dict[Index, list[Click]] = defaultdict(list)
        review.shown.connect(self._forget_clicks)

    def warm_up(self) -> None:
        """So that the first click is as quick as the rest."""

        def work(on_progress: OnProgress) -> None:
            for careful in (False, True):
                self._look(on_progress, np.zeros((CHANNELS, SIDE, SIDE), np.float32), careful)

        self._review.jobs.start("warm", "Getting ready", work, lambda _: None)

    def fix(self, point: Index, label: int, window: tuple[float, float] | None = None) -> None:
        """Click to fix. On the class itself a click takes away, and anywhere else it adds."""
        case, plane, (row, column) = self._review.require_open(), point[:-2], point[-2:]
        clicks, scan = self._clicks[plane], case.scan.read_as(channel=case.record.channel)

        def change(before: np.ndarray, on_progress: OnProgress) -> np.ndarray:
            classes = as_classes(before, numbered := case.live.baseline.numbered)
            # A click that was undone, or painted over, no longer counts.
            clicks[:] = [click for click in clicks if classes[click[:2]] == click.label]
            clicks.append(toggle(classes, row, column, 1 if numbered else label))
            network = partial(self._look, on_progress)
            refiner = Refiner(network, scan.picture(plane), ct_window(scan, window))
            return _as_before(case, before, refiner.refined(classes, clicks))

        self._editor.run(case, plane, change, pointed=(row, column))

    def remove(self, point: Index) -> None:
        case, (row, column) = self._review.require_open(), point[-2:]

        def change(before: np.ndarray, _: OnProgress) -> np.ndarray:
            if not (label := before[row, column]):
                raise PmrsegError("There is no object there.")
            gone = object_at(before, (row, column))
            if case.live.baseline.numbered:
                return np.where(gone, 0, before)
            return with_class(before, label, (before == label) & ~gone)

        self._editor.run(case, point[:-2], change, pointed=(row, column))

    def tidy(self, tool: Tool, plane: Index, label: int) -> None:
        case, every = self._review.require_open(), self.on_all_slices and bool(plane)

        def change(before: np.ndarray, _: OnProgress) -> np.ndarray:
            if case.live.baseline.numbered:
                return _as_before(case, before, tool(before))
            return with_class(before, label, tool(before == label))

        region: Region = (*plane[:-1], slice(None)) if every else plane
        self._editor.run(case, region, change, spare_approved=every)

    def copy_to_next(self, plane: Index) -> None:
        case = self._review.require_open()
        if not plane or plane[-1] + 1 == case.mask.shape[-3]:
            raise PmrsegError("There is no next slice.")
        target = (*plane[:-1], plane[-1] + 1)
        self._editor.run(case, target, lambda *_: case.mask[plane].copy(), spare_approved=True)

    def fill_between(self, plane: Index) -> None:
        case = self._review.require_open()
        self._review.jobs.finish("edit")
        first, last = _gap(partial(_is_corrected, case, plane[:-1]), plane, case.mask.shape)
        stack = case.mask[plane[:-1]]

        def change(before: np.ndarray, _: OnProgress) -> np.ndarray:
            return between(stack[first], stack[last], len(before))

        self._editor.run(case, (*plane[:-1], slice(first + 1, last)), change, spare_approved=True)

    def _look(self, on_progress: OnProgress, prompt: np.ndarray, careful: bool) -> np.ndarray:
        request = Look(device=self._modelling.device, careful=careful)
        return self._modelling.predictor.ask(request, prompt, on_progress)

    def _forget_clicks(self) -> None:
        self._clicks = defaultdict(list)


def _as_before(case: OpenCase, before: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """With the objects' numbers, if they have them."""
    if not case.live.baseline.numbered:
        return classes
    return renumbered(before, classes != 0, int(case.mask.max()))


def _is_corrected(case: OpenCase, stack: Index, number: int) -> bool:
    plane = (*stack, number)
    approved = np.ravel_multi_index(plane, case.mask.shape[:-2]) in case.record.approved
    return approved or bool((case.live.classes(plane) != case.live.baseline.said(plane)).any())


def _gap(corrected: Callable[[int], bool], plane: Index, shape: Index) -> tuple[int, int]:
    """The corrected slices on either side or, from one of them, the one across the nearer gap."""
    if plane:
        here, ways = plane[-1], (range(plane[-1] - 1, -1, -1), range(plane[-1] + 1, shape[-3]))
        before, after = (next(filter(corrected, way), None) for way in ways)
        pairs = [(before, here), (here, after)] if corrected(here) else [(before, after)]
        gaps = [(a, b) for a, b in pairs if a is not None and b is not None and b - a > 1]
        if gaps:
            return min(gaps, key=lambda gap: gap[1] - gap[0])
    raise PmrsegError("Correct or approve two slices first, then go to one between them.")
