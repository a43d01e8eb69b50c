"""Scoring models on the cases that were held back."""

from collections.abc import Sequence

from pmrseg.core.classes import MAX_CLASSES
from pmrseg.core.example import UNKNOWN, Example, Lesson
from pmrseg.core.metrics import Metrics, Tally
from pmrseg.core.verdict import CaseScore
from pmrseg.engine.predict import Model, labels_of

_MOST_CASES = 20
_MOST_PLANES = 48  # of all volumes together


class Judge:
    """Past its limits, it takes cases and slices that are evenly spread."""

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        self._lessons = lessons[:: max(1, -(-len(lessons) // _MOST_CASES))]
        self._cases: list[list[Example]] = []
        for lesson in self._lessons:
            planes = list(lesson.examples())
            step = -(-len(planes) * len(self._lessons) // _MOST_PLANES)
            # Copies, which let go of the rest of the volume.
            chosen = planes[min(step, len(planes)) // 2 :: step]
            self._cases.append(
                [Example(each.picture.copy(), each.labels.copy()) for each in chosen]
            )

    def __len__(self) -> int:
        return len(self._cases)

    def score(self, model: Model) -> list[Metrics]:
        scores = []
        for planes in self._cases:
            tally = Tally(MAX_CLASSES)
            for plane in planes:
                known = plane.labels != UNKNOWN
                tally.add(plane.labels[known], labels_of(model.logits(plane.picture))[known])
            scores.append(tally.overall())
        return scores

    def compare(self, old: Sequence[Metrics], new: Sequence[Metrics]) -> tuple[CaseScore, ...]:
        return tuple(
            CaseScore(
                case=lesson.case,
                old=before.dice,
                new=after.dice,
                has_objects=any(plane.objects.any() for plane in planes),
            )
            for lesson, planes, before, after in zip(
                self._lessons, self._cases, old, new, strict=True
            )
        )
