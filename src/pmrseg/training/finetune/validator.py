"""Scoring models on the cases that were held back."""

from collections.abc import Sequence

from pmrseg.core.case import Case
from pmrseg.core.classes import MAX_CLASSES
from pmrseg.inference.predictor import Model, labels_of
from pmrseg.masks.example import IGNORE_LABEL, Example, LabelledCase
from pmrseg.masks.metrics import Metrics, Tally
from pmrseg.training.finetune.verdict import CaseScore

_MOST_CASES = 20
_MOST_PLANES = 48  # of all volumes together


class Validator:
    """Past its limits, it takes cases and slices that are evenly spread."""

    def __init__(self, lessons: Sequence[LabelledCase]) -> None:
        lessons = lessons[:: max(1, -(-len(lessons) // _MOST_CASES))]
        self._cases: dict[Case, list[Example]] = {}
        for lesson in lessons:
            if planes := list(lesson.examples()):  # its approval may just have been taken back
                step = -(-len(planes) * len(lessons) // _MOST_PLANES)
                self._cases[lesson.case] = [each.detached() for each in planes[step // 2 :: step]]

    def __len__(self) -> int:
        return len(self._cases)

    def score(self, model: Model) -> list[Metrics]:
        scores = []
        for planes in self._cases.values():
            tally = Tally(MAX_CLASSES)
            for plane in planes:
                known = plane.labels != IGNORE_LABEL
                tally.add(plane.labels[known], labels_of(model.logits(plane.picture))[known])
            scores.append(tally.overall())
        return scores

    def compare(self, old: Sequence[Metrics], new: Sequence[Metrics]) -> tuple[CaseScore, ...]:
        return tuple(
            CaseScore(
                case=case,
                old=before.dice,
                new=after.dice,
                has_objects=any(plane.objects.any() for plane in planes),
            )
            for (case, planes), before, after in zip(self._cases.items(), old, new, strict=True)
        )
