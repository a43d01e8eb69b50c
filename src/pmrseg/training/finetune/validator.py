"""Scoring models on the validation cases."""

from collections.abc import Sequence

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.classes import MAX_CLASSES
from pmrseg.inference.normalisation import CaseStatistics
from pmrseg.inference.predictor import Model, labels_of
from pmrseg.masks.example import IGNORE_LABEL, Example, LabelledCase, cut_in, evenly_spread
from pmrseg.masks.metrics import Metrics, Tally
from pmrseg.models.class_matching import label_lookup
from pmrseg.training.finetune.holdout import VALIDATION_PLANES, Lineage, unseen_patients
from pmrseg.training.finetune.verdict import CaseScore, Verdict

_MOST_CASES = 20


class Validator:
    """Holds the planes that models are scored on. Past its limits, they are evenly spread.

    `class_names` are those of the cases' labels. Without them, a model's labels are taken as
    they are.
    """

    def __init__(self, cases: Sequence[LabelledCase], class_names: Sequence[str] = ()) -> None:
        self._class_names = class_names
        self._cases: dict[Case, list[Example]] = {}
        cases = evenly_spread(cases, _MOST_CASES)
        for case in cases:
            planes = evenly_spread(case.examples(), VALIDATION_PLANES / len(cases))
            if planes:  # its approval may just have been taken back
                self._cases[case.case] = [plane.detached() for plane in planes]

    def __len__(self) -> int:
        return len(self._cases)

    def score(self, model: Model) -> list[Metrics]:
        """Score a model on each case, over its labelled pixels."""
        lookup: np.ndarray = np.arange(MAX_CLASSES + 1)
        if self._class_names:
            lookup = label_lookup(model.card.classes, self._class_names)
        scores = []
        for planes in self._cases.values():
            tally = Tally(max(MAX_CLASSES, len(self._class_names)))
            first = planes[0]
            statistics = CaseStatistics.of_sample(
                first.stack, first.units, model.card.preprocessing
            )
            for plane in planes:
                labelled = plane.labels != IGNORE_LABEL
                predicted = labels_of(model.logits(plane.picture, case=statistics))
                tally.add(plane.labels[labelled], lookup[predicted[labelled]])
            scores.append(tally.overall())
        return scores

    def compare(self, old: Sequence[Metrics], new: Sequence[Metrics]) -> tuple[CaseScore, ...]:
        """Pair two models' results from `score`, case by case."""
        scores = []
        for (case, planes), before, after in zip(self._cases.items(), old, new, strict=True):
            has_objects = any(plane.objects.any() for plane in planes)
            scores.append(
                CaseScore(case=case, old=before.dice, new=after.dice, has_objects=has_objects)
            )
        return tuple(scores)


def compare_models(
    old: Model, new: Model, cases: Sequence[LabelledCase], class_names: Sequence[str] = ()
) -> Verdict:
    """Judge two models on those of the cases whose patients neither has learned from.

    Only cases whose identity is known can count.
    """
    unseen = unseen_patients(cases, Lineage.of(old.card, new.card))
    cases = [case for case in cases if case.identity and case.identity.patient in unseen]
    validator = Validator(cut_in(cases, new.card.preprocessing.plane), class_names)
    return Verdict(
        trained_on=new.card.training_data[-1].images,
        scores=validator.compare(validator.score(old), validator.score(new)),
        may_be_learned=old.card.has_unlisted_images or new.card.has_unlisted_images,
    )
