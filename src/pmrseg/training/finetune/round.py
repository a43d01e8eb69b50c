"""One round of fine-tuning: hold cases out, adapt, train, and judge the result."""

import statistics
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import torch

from pmrseg.core.classes import MAX_CLASSES, Classes, class_names
from pmrseg.core.errors import Stopped, TrainingError
from pmrseg.core.progress import OnProgress, Progress
from pmrseg.imaging.reslicing import Orientation
from pmrseg.inference.predictor import Model
from pmrseg.masks.example import Example, LabelledCase, cut_in
from pmrseg.masks.metrics import Metrics
from pmrseg.models.card import OWN_DATA, VALIDATION_PREFIX, DataSource, ModelCard, Score
from pmrseg.models.library import ModelEntry
from pmrseg.models.weights import load_network
from pmrseg.nets import Network
from pmrseg.training.finetune.adaptation import classes_keep_sides, with_adapted_rate
from pmrseg.training.finetune.holdout import Lineage, Split, hold_out
from pmrseg.training.finetune.initialisation import from_parent, from_scratch
from pmrseg.training.finetune.monitor import Monitor
from pmrseg.training.finetune.validator import Validator
from pmrseg.training.finetune.verdict import Verdict
from pmrseg.training.fit import fit
from pmrseg.training.options import TrainingOptions

_SAMPLE_CASES = 6
_SAMPLE_PIXELS = 2**26  # of large volumes, fewer are read
_SAME_TASK = 0.4  # the least initial Dice at which the parent's scale and units are kept


@dataclass(frozen=True)
class Round:
    """What one round works with. `run` does it."""

    parent: ModelEntry  # the reference model to beat, and the one to start from
    cases: Sequence[LabelledCase]
    highest_label: int  # in the masks
    options: TrainingOptions
    device: torch.device
    classes: Classes = field(default_factory=Classes)  # of labels 1, 2, ..., where they are named
    from_scratch: bool = False
    earlier_validation_images: Collection[str] = ()  # besides those on the parent's card
    asked_at: float = field(default_factory=time.monotonic)

    def run(self, on_progress: OnProgress) -> tuple[Network, ModelCard, Verdict]:
        """Give the new network, its card, and the verdict on it against the parent."""
        check_class_count(max(self.highest_label, len(self.classes.names)))
        reference, plane = self.parent.card, self._plane()
        split = self._split(cut_in(self.cases, plane))
        names = class_names(self.classes.names or reference.classes, self.highest_label)
        validator = Validator(split.validation, names)
        started = time.monotonic()
        before = validator.score(Model(load_network(self.parent), reference, self.device))
        check_seconds = time.monotonic() - started
        with suppress(Stopped):  # it is raised again after the first step
            on_progress(Progress(0, dice=Metrics.mean(before).dice if before else None))

        network, card, options = self._start(split.training)
        card = card.with_preprocessing(plane=plane)
        monitor = Monitor(network, card, validator, check_seconds, on_progress)
        card = fit(
            network,
            card,
            [case.examples for case in split.training],
            options,
            self.device,
            on_progress=monitor,
            asked_at=self.asked_at - check_seconds,  # the last check will take as long again
        )
        network, after = monitor.best()
        verdict = Verdict(
            trained_on=len(split.trained_on),
            scores=validator.compare(before, after),
            may_be_learned=reference.has_unlisted_images,
        )
        card = card.with_training_data(DataSource(name=OWN_DATA, images=verdict.trained_on))
        return network, _with_scores(split.noted_on(card), after), verdict

    def _plane(self) -> Orientation | None:
        """Keep the parent's anatomical plane, or else take that of most cases."""
        inherited = self.parent.card.preprocessing.plane
        if inherited and not self.from_scratch:
            return inherited
        planes = [case.identity.plane for case in self.cases if case.identity]
        # Slanted slices, as along the heart's own axes, would only be blurred by reslicing.
        return statistics.mode(planes) if planes and all(planes) else None

    def _split(self, cases: Sequence[LabelledCase]) -> Split:
        card = self.parent.card
        if card.has_unlisted_images and not card.training_images:
            # These are likely the very cases that it learned from. This round lists them.
            return Split(cases)
        lineage = Lineage.of(card)
        lineage.validation_images.update(self.earlier_validation_images)
        split = hold_out(cases, lineage)
        if not split.training:
            raise TrainingError("All of these cases are held back for checking: add some others.")
        return split

    def _start(self, cases: Sequence[LabelledCase]) -> tuple[Network, ModelCard, TrainingOptions]:
        learned, options = set(self.parent.card.training_images), self.options
        fresh = [case for case in cases if not (case.identity and case.identity.image in learned)]
        sample = _fullest_planes(fresh or cases)
        if self.from_scratch:
            network, card = from_scratch(self.classes, self.highest_label, sample, options.seed)
        else:
            # Another scale or other units would undo what earlier rounds taught.
            if len(fresh) < len(cases):
                least_dice = 0.0
            else:
                least_dice = _SAME_TASK / 2 if learned else _SAME_TASK
            network, card, dice = from_parent(
                self.parent, self.classes, self.highest_label, sample, least_dice
            )
            if options.adaptive_rate:
                options = with_adapted_rate(options, dice)
        if self.highest_label > 1 and classes_keep_sides(sample):
            upright = options.augmentation.model_copy(update={"upright": True})
            options = options.model_copy(update={"augmentation": upright})
            card = card.with_preprocessing(tta_views=1)
        return network, card, options


def check_class_count(count: int) -> None:
    """Refuse more classes than a model can have."""
    if count > MAX_CLASSES:
        raise TrainingError(f"A model has at most {MAX_CLASSES} classes, and these are {count}.")


def _fullest_planes(cases: Sequence[LabelledCase]) -> list[Example]:
    """Take, of each of the first few cases that have objects, the plane that has the most."""
    sample: list[Example] = []
    pixels = 0
    for case in cases:
        plane, size = _fullest_plane(case.examples())
        pixels += size
        if plane:
            sample.append(plane)
        if len(sample) == _SAMPLE_CASES or (sample and pixels >= _SAMPLE_PIXELS):
            break
    return sample


def _fullest_plane(examples: Sequence[Example]) -> tuple[Example | None, int]:
    """Give the plane with the most object pixels, if any has some, and the case's pixels."""
    areas = [np.count_nonzero(example.objects) for example in examples]
    fullest = examples[int(np.argmax(areas))].detached() if any(areas) else None
    return fullest, sum(example.labels.size for example in examples)


def _with_scores(card: ModelCard, scores: Sequence[Metrics]) -> ModelCard:
    if not scores:
        return card
    mean, name = Metrics.mean(scores), VALIDATION_PREFIX + OWN_DATA
    score = Score(test_set=name, images=len(scores), dice=mean.dice, iou=mean.iou)
    return card.model_copy(update={"scores": (score,)})
