"""Running a tool on the open mask: in the background, in turn, and around the brush's work."""

from collections import deque
from collections.abc import Callable

import numpy as np

from pmrseg.core.progress import OnProgress
from pmrseg.masks.labels import as_classes
from pmrseg.masks.morphology import bounds, object_at
from pmrseg.session.handwork import Box
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review

type Region = tuple[int | slice, ...]  # a plane's index, or one that ends in a run of planes
type Change = Callable[[np.ndarray, OnProgress], np.ndarray]  # of a region's labels

_BRUSH_KEPT = "What you brushed was kept."


class Editor:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._waiting: deque[Callable[[], None]] = deque()
        review.shown.connect(self._forget)

    def in_turn(self, start: Callable[[], None]) -> None:
        """Each quick click has to see what the one before it did."""
        if "edit" in self._review.jobs.running:
            self._waiting.append(start)
        else:
            self._forget()  # those behind a job that failed, or was stopped
            start()

    def _forget(self) -> None:
        self._waiting.clear()

    def done(self) -> None:
        if self._waiting:
            self._waiting.popleft()()

    def run(
        self,
        case: OpenCase,
        region: Region,
        change: Change,
        pointed: tuple[int, int] | None = None,
        spare_approved: bool = False,
    ) -> None:
        """Brush work stays, unless it is the very thing that was `pointed` at."""
        live = case.live

        def work(on_progress: OnProgress) -> tuple[Box, np.ndarray, np.ndarray, bool]:
            before, numbered = live.labels[region].copy(), live.baseline.numbered
            after = change(before, on_progress)
            box = bounds(before != after)
            old, new = before[box], after[box]
            kept = live.brushed(region, box) & (
                as_classes(old, numbered) != as_classes(new, numbered)
            )
            if pointed and kept.any() and (brushed := live.brushed(region))[pointed]:
                kept &= ~object_at(brushed, pointed)[box]
            spared = case.approved_pixels(region)[box] if spare_approved else False
            return _within(region, box), old, np.where(kept | spared, old, new), bool(kept.any())

        def land(result: tuple[Box, np.ndarray, np.ndarray, bool]) -> None:
            box, old, new, kept = result
            shape = live.labels[box].shape
            changed = live.edit(box, old.reshape(shape), new.reshape(shape))
            said = _BRUSH_KEPT if kept else "" if changed else "That changed nothing."
            self._review.tell(Notice(said))
            self.done()

        self.in_turn(lambda: self._review.jobs.start("edit", "Correcting", work, land))


def _within(region: Region, box: Box) -> Box:
    """A box of a region, as a box of the whole mask."""
    planes = [slice(n, n + 1) for n in region if not isinstance(n, slice)]
    if region and isinstance(run := region[-1], slice):
        first = run.start or 0
        box = (slice(first + (box[0].start or 0), first + box[0].stop), *box[1:])
    return (*planes, *box)
