"""Giving each object of the open mask its own number, and splitting and joining them by hand."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pmrseg.core.errors import PmrsegError
from pmrseg.core.probabilities import as_decided
from pmrseg.core.progress import OnProgress
from pmrseg.imaging.scan import Index
from pmrseg.jobs.job import JobKind
from pmrseg.masks.instances import far_side, split_objects
from pmrseg.project.project import Project
from pmrseg.project.provenance import Provenance
from pmrseg.session.editing.editor import Editor
from pmrseg.session.models.prediction import Predicting
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review


class InstanceTools:
    """The tools that number, split and join objects.

    Once the user has numbered one mask of a project, the next ones are numbered too.
    """

    def __init__(self, review: Review, predicting: Predicting, editor: Editor) -> None:
        self._review, self._editor = review, editor
        self._numbering_in: Project | None = None
        review.shown.connect(self._keep_numbering)
        predicting.predicted.connect(self._keep_numbering)

    def is_on(self) -> bool:
        """Return whether the open mask's numbers count objects."""
        case = self._review.open
        return case is not None and case.live.context.instance_label != 0

    def turn_on(self) -> None:
        """Number the objects, unless they are numbered already."""
        self._review.save()
        if not self.is_on():
            self._number(self._review.require_open())
            self._numbering_in = self._review.project

    def toggle(self) -> None:
        """Number the objects, or give them all their class's label again."""
        live = self._review.require_open().live
        self._review.save()
        if self.is_on():
            self._numbering_in = None
            live.replace(live.class_map(), live.provenance, replace(live.context, instance_label=0))
        else:
            self.turn_on()

    def split(self, point: Index) -> None:
        """Cut an object in two, along the shortest line through a point."""

        def change(numbers: np.ndarray) -> np.ndarray:
            plane = numbers[point[:-2]]
            plane[far_side(plane == numbers[point], (point[-2], point[-1]))] = numbers.max() + 1
            return numbers

        self._edit_objects(change, point)

    def join(self, one: Index, other: Index) -> None:
        """Give the object at `other` the number of the object at `one`."""

        def change(numbers: np.ndarray) -> np.ndarray:
            if numbers[one] == numbers[other]:
                raise PmrsegError("Those two are one object already.")
            return np.where(numbers == numbers[other], numbers[one], numbers)

        self._edit_objects(change, one, other)

    def _edit_objects(self, change: Callable[[np.ndarray], np.ndarray], *points: Index) -> None:
        case = self._review.require_open()
        self._review.jobs.wait_for(JobKind.EDIT)
        if not self.is_on():
            raise PmrsegError("Number the objects first.")
        if not all(case.mask[point] for point in points):
            raise PmrsegError("There is no object there.")
        roomy = np.promote_types(case.mask.dtype, np.min_scalar_type(int(case.mask.max()) + 1))
        self._editor.run(case, (), lambda before, _: change(before.astype(roomy)))

    def _keep_numbering(self) -> None:
        case = self._review.open
        if case and self._numbering_in is self._review.project:
            case.save()
            if case.record.untouched and not self.is_on() and len(case.record.present) == 1:
                self._number(case)

    def _number(self, case: OpenCase) -> None:
        case.save()
        if len(case.record.present) != 1:
            raise PmrsegError("Numbering needs a mask with one class in it.")
        live, (label,) = case.live, case.record.present
        before, revision, prediction = case.mask.copy(), live.revision, live.context.prediction

        def work(on_progress: OnProgress) -> np.ndarray:
            if not (prediction and prediction.probabilities) or prediction.threshold < 0.5:
                return split_objects(before, None, on_progress)
            # The model's faint seams must not cut through what a person marked.
            decided = live.provenance != Provenance.MODEL
            probabilities = as_decided(prediction.probabilities.array(), decided)
            return split_objects(before, probabilities, on_progress)

        def land(numbers: np.ndarray) -> None:
            live.notice_edits()
            if live.revision != revision:  # it was changed meanwhile
                self._number(case)
                return
            live.replace(numbers, live.provenance, replace(live.context, instance_label=label))
            self._editor.start_next()

        self._review.jobs.start(JobKind.EDIT, "Numbering", work, land)
