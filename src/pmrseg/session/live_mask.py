"""The mask that the user paints on, with what models and tools have done to it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pmrseg.core.errors import ImageError
from pmrseg.masks.instances import renumbered
from pmrseg.masks.labels import as_classes
from pmrseg.masks.morphology import bounds
from pmrseg.project.baseline import Baseline
from pmrseg.session.handwork import Box, Handwork, Step


class LiveMask:
    """Each change is one undo step, and undoing it brings the earlier baseline back too."""

    def __init__(self, labels: np.ndarray, baseline: Baseline, given: np.ndarray | None) -> None:
        self.labels, self.baseline = labels, baseline
        if given is None:
            given = (
                self.classes()
                if baseline.imported
                else np.broadcast_to(baseline.said(), labels.shape)
            )
        self.handwork = Handwork(given)
        self.steps = 0  # that were done, undone or redone
        self.perform: Callable[[Step], None] = self._perform  # the viewer puts its own here

    def classes(self, region: tuple[int | slice, ...] = ()) -> np.ndarray:
        return as_classes(self.labels[region], self.baseline.numbered)

    def brushed(self, region: tuple[int | slice, ...] = (), box: Box = ()) -> np.ndarray:
        classes = as_classes(self.labels[region][box], self.baseline.numbered)
        return np.asarray(classes != self.handwork.given[region][box])

    def edit(self, box: Box, before: np.ndarray, after: np.ndarray) -> bool:
        """Make a tool's change, except where the brush has been since. Says if any is left."""
        now = self.labels[box]
        self._check_fits(after)
        values = np.where((before != after) & (now == before), after, now).astype(now.dtype)
        if changed := bool((values != now).any()):
            self._step(box, values, self.baseline)
        return changed

    def replace(self, labels: np.ndarray, baseline: Baseline, by_hand: bool = False) -> None:
        """With `by_hand`, wherever it differs from the prediction counts as brush work."""
        if labels.shape != self.labels.shape:
            raise ImageError("That mask was made for an image of another size.")
        self._check_fits(labels)
        box = bounds(labels != self.labels)
        given = np.broadcast_to(baseline.said(), labels.shape)[box] if by_hand else None
        self._step(box, labels[box].astype(self.labels.dtype), baseline, given)

    def predicted(self, baseline: Baseline, kept: np.ndarray | None) -> None:
        """Take a new prediction, except in some pixels. Objects keep their numbers."""
        said = np.asarray(baseline.said())
        labels = said if kept is None else np.where(kept, self.classes(), said)
        if numbered := self.baseline.numbered and labels.max() <= 1:
            labels = renumbered(self.labels, labels > 0, int(self.labels.max()))
        corrected = None if kept is None else kept.view(np.uint8)
        self.replace(labels, replace(baseline, corrected=corrected, numbered=bool(numbered)))

    def _check_fits(self, labels: np.ndarray) -> None:
        if (top := labels.max(initial=0)) > np.iinfo(self.labels.dtype).max:
            raise ImageError(f"That mask has label {top}, too high for this image's layer.")

    def _step(
        self,
        box: Box,
        values: np.ndarray,
        baseline: Baseline,
        given: np.ndarray | None = None,
    ) -> None:
        after, earlier = as_classes(values, baseline.numbered), self.baseline
        note = self.handwork.giving(
            box, self.classes(box), after, after if given is None else given
        )

        def moved(done: bool) -> None:
            note(done)
            self.baseline = baseline if done else earlier
            self.steps += 1

        self.perform(Step(box, values, moved))

    def _perform(self, step: Step) -> None:
        self.labels[step.box] = step.values
        step.moved(True)
