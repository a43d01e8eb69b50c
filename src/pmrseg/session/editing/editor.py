"""Running a tool on the open mask: in the background, in turn, and around the brush's work."""

from collections import deque
from collections.abc import Callable

import numpy as np

from pmrseg.core.progress import OnProgress
from pmrseg.jobs.job import JobKind
from pmrseg.masks.morphology import bounds, object_at
from pmrseg.project.provenance import Provenance, class_labels
from pmrseg.session.live_mask import Box, Context, Region
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review

type Change = Callable[[np.ndarray, OnProgress], np.ndarray]  # from a region's labels to new ones


class Editor:
    """The queue through which tools change the open mask.

    Tools run one after another, as each quick click has to see what the one before it did.
    """

    def __init__(self, review: Review) -> None:
        self._review = review
        self._waiting: deque[Callable[[], None]] = deque()
        review.shown.connect(self._forget)

    def start_next(self) -> None:
        """Start the tool that has waited longest, once an EDIT job has landed."""
        if self._waiting:
            self._waiting.popleft()()

    def run(
        self,
        case: OpenCase,
        region: Region,
        change: Change,
        pointed: tuple[int, ...] | None = None,
        spare_approved: bool = False,
        new_context: Callable[[Context], Context] = lambda context: context,
    ) -> None:
        """Change a region of the mask, as one undo step.

        Brushed pixels keep their class, except in the brushed object that was `pointed` at, which
        is an index into the region. `new_context` gives what else the step changes.
        """
        live = case.live

        def work(on_progress: OnProgress) -> tuple[Box, np.ndarray, np.ndarray]:
            before = live.labels[region].copy()
            after = change(before, on_progress)
            box = bounds(before != after)
            return box, before[box], after[box]

        def land(result: tuple[Box, np.ndarray, np.ndarray]) -> None:
            box, before, after = result
            whole_box, instance_label = _within(region, box), live.context.instance_label
            live.notice_edits(whole_box)
            changed = (before != after) & (live.labels[region][box] == before)
            if spare_approved:
                changed &= ~case.approved_pixels(region)[box]
            kept = changed & (live.provenance[region][box] == Provenance.BRUSH)
            kept &= class_labels(before, instance_label) != class_labels(after, instance_label)
            if pointed and kept.any() and live.provenance[region][pointed] == Provenance.BRUSH:
                kept &= ~object_at(live.provenance[region], pointed)[box]
            changed &= ~kept
            if changed.any():
                shape, context = live.labels[whole_box].shape, new_context(live.context)
                live.edit(whole_box, after.reshape(shape), changed.reshape(shape), context)
            if kept.any():
                self._review.tell(Notice("What you brushed was kept."))
            else:
                self._review.tell(Notice("" if changed.any() else "That changed nothing."))
            self.start_next()

        def start() -> None:
            self._review.jobs.start(JobKind.EDIT, "Correcting", work, land)

        if self._review.jobs.is_running(JobKind.EDIT):
            self._waiting.append(start)
        else:
            self._forget()  # those behind a job that failed, or was stopped
            start()

    def _forget(self) -> None:
        self._waiting.clear()


def _within(region: Region, box: Box) -> Box:
    """Turn a box of a region into a box of the whole mask."""
    planes = [slice(index, index + 1) for index in region if not isinstance(index, slice)]
    if region and isinstance(region[-1], slice):
        first = region[-1].start or 0
        box = (slice(first + (box[0].start or 0), first + box[0].stop), *box[1:])
    return (*planes, *box)
