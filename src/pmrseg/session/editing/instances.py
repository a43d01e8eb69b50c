"""Giving each object of the open mask its own number, and splitting and joining them by hand."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pmrseg.core.errors import PmrsegError
from pmrseg.core.probabilities import as_decided
from pmrseg.core.progress import OnProgress
from pmrseg.imaging.scan import Index
from pmrseg.masks.instances import far_side, split_objects
from pmrseg.session.editing.editor import Editor
from pmrseg.session.models.prediction import Modelling
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review


class InstanceTools:
    """Once the user has numbered one mask of a list, the next ones need no click."""

    def __init__(self, review: Review, modelling: Modelling, editor: Editor) -> None:
        self._review, self._editor = review, editor
        self._numbering_for: object = None
        review.shown.connect(self._keep_numbering)
        modelling.predicted.connect(self._keep_numbering)

    def is_on(self) -> bool:
        return self._review.open is not None and self._review.open.live.baseline.numbered

    def turn_on(self) -> None:
        self._review.jobs.finish("edit")
        if not self.is_on():
            self._number(self._review.require_open())
            self._numbering_for = self._review.worklist

    def toggle(self) -> None:
        live = self._review.require_open().live
        self._review.jobs.finish("edit")
        if self.is_on():
            self._numbering_for = None
            live.replace(live.classes(), replace(live.baseline, numbered=False))
        else:
            self.turn_on()

    def split(self, point: Index) -> None:
        """Along the shortest line through the point."""
        case = self._review.require_open()

        def change(numbers: np.ndarray) -> np.ndarray:
            plane = numbers[point[:-2]]
            plane[far_side(plane == numbers[point], (point[-2], point[-1]))] = numbers.max() + 1
            return numbers

        self._by_hand(case, change, point)

    def join(self, one: Index, other: Index) -> None:
        def change(numbers: np.ndarray) -> np.ndarray:
            if numbers[one] == numbers[other]:
                raise PmrsegError("Those two are one object already.")
            return np.where(numbers == numbers[other], numbers[one], numbers)

        self._by_hand(self._review.require_open(), change, one, other)

    def _by_hand(
        self, case: OpenCase, change: Callable[[np.ndarray], np.ndarray], *points: Index
    ) -> None:
        self._review.jobs.finish("edit")
        if not case.live.baseline.numbered:
            raise PmrsegError("Number the objects first.")
        if not all(case.mask[point] for point in points):
            raise PmrsegError("There is no object there.")
        roomy = np.promote_types(case.mask.dtype, np.min_scalar_type(int(case.mask.max()) + 1))
        region = (slice(None),) * (case.mask.ndim > 2)
        self._editor.run(case, region, lambda before, _: change(before.astype(roomy)))

    def _keep_numbering(self) -> None:
        if (case := self._review.open) and self._numbering_for is self._review.worklist:
            case.save()
            if case.record.untouched and not case.record.numbered and case.mask.max() == 1:
                self._number(case)

    def _number(self, case: OpenCase) -> None:
        live, before, baseline = case.live, case.mask.copy(), case.live.baseline
        if before.max() != 1:
            raise PmrsegError("Numbering needs a mask with one class in it.")

        def work(on_progress: OnProgress) -> np.ndarray:
            # What a person marked, approved or let in with the threshold is no faint guess.
            decided = baseline.corrections(before) | case.approved_pixels()
            if baseline.probabilities is None or baseline.threshold < 0.5:
                return split_objects(before, None, on_progress)
            return split_objects(before, as_decided(baseline.probabilities, decided), on_progress)

        def land(numbers: np.ndarray) -> None:
            if live.baseline is not baseline or not np.array_equal(before, live.labels):
                self._number(case)  # it was changed meanwhile
                return
            said = baseline.prediction
            said = None if said is None else said * ((numbers != 0) == before)  # less the faint
            live.replace(numbers, replace(baseline, prediction=said, numbered=True))
            self._editor.done()

        self._review.jobs.start("edit", "Numbering", work, land)
