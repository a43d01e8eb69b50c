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
from pmrseg.session.review import Review

SIDE_PX = 48
_WANTED = 40  # those that have scrolled further away are forgotten
_LARGEST_BYTES = 2**26  # of a file that is read just for this


class Thumbnails:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._made: dict[Case, np.ndarray | None] = {}
        self._wanted: deque[Case] = deque(maxlen=_WANTED)
        review.shown.connect(self._from_open_case)

    def of(self, case: Case) -> np.ndarray | None:
        """(SIDE_PX, SIDE_PX, 3) uint8, or None until a `tick` has had it made."""
        if case not in self._made and case not in self._wanted:
            self._wanted.append(case)
        return self._made.get(case)

    def tick(self) -> None:
        jobs = self._review.jobs
        if self._wanted and not jobs.running.keys() & {"thumbnail", "open", "predict", "ahead"}:
            cases = [self._wanted.pop() for _ in range(min(len(self._wanted), 6))]

            def work(on_progress: OnProgress) -> dict[Case, np.ndarray | None]:
                return {case: _read(case) for case in cases if case not in self._made}

            jobs.start("thumbnail", "Drawing", work, self._made.update)

    def _from_open_case(self) -> None:
        if (source := self._review.source) and self._made.get(source.case) is None:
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
