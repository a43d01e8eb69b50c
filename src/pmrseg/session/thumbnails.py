"""Small pictures of the cases that are in sight."""

from collections import deque
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress
from pmrseg.imaging.display import shown
from pmrseg.imaging.scan import Scan
from pmrseg.io.reading import read_case
from pmrseg.jobs.job import JobKind
from pmrseg.session.review import Review

SIDE_PX = 48
_WANTED = 40  # those that have scrolled further away are forgotten
_AT_ONCE = 6
_LARGEST_BYTES = 2**26  # of a file that is read just for this


class Thumbnails:
    """The small pictures in the list of cases.

    They are made in the background, when nothing more urgent is running.
    """

    def __init__(self, review: Review) -> None:
        self._review = review
        self._made: dict[Case, np.ndarray | None] = {}
        self._wanted: deque[Case] = deque(maxlen=_WANTED)
        review.shown.connect(self._from_open_case)

    def of(self, case: Case) -> np.ndarray | None:
        """Return a (SIDE_PX, SIDE_PX, 3) uint8 picture, or None until `tick` has had it made."""
        if case not in self._made and case not in self._wanted:
            self._wanted.append(case)
        return self._made.get(case)

    def tick(self) -> None:
        """Start on the next few pictures that were asked for."""
        jobs = self._review.jobs
        busy = jobs.is_running(JobKind.THUMBNAIL, JobKind.OPEN, JobKind.PREDICT, JobKind.PREFETCH)
        if self._wanted and not busy:
            cases = [self._wanted.pop() for _ in range(min(len(self._wanted), _AT_ONCE))]

            def work(on_progress: OnProgress) -> dict[Case, np.ndarray | None]:
                return {case: _read(case) for case in cases if case not in self._made}

            jobs.start(JobKind.THUMBNAIL, "Drawing", work, self._made.update)

    def _from_open_case(self) -> None:
        source = self._review.source
        if source and self._made.get(source.case) is None:
            self._made[source.case] = _small(source.scan)


def _read(case: Case) -> np.ndarray | None:
    middle = case.files[len(case.files) // 2]
    with suppress(ImageError, OSError):
        if middle.stat().st_size <= _LARGEST_BYTES:
            return _small(read_case(replace(case, files=(middle,))))
    return None


def _small(scan: Scan) -> np.ndarray:
    plane = tuple(length // 2 for length in scan.mask_shape[:-2])
    picture = shown(scan, plane, max(1, max(scan.mask_shape[-2:]) // (3 * SIDE_PX)))
    return np.asarray(ImageOps.fit(Image.fromarray(picture), (SIDE_PX, SIDE_PX)))
