"""One round of fine-tuning: hold cases back, adapt, train, and judge the result."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import torch

from pmrseg.core.classes import Classes
from pmrseg.core.errors import Stopped, TrainingError
from pmrseg.core.progress import OnProgress, Progress
from pmrseg.inference.predictor import Model
from pmrseg.masks.example import Example, LabelledCase
from pmrseg.masks.metrics import Metrics
from pmrseg.models.card import HELD_BACK, OWN, DataSource, ModelCard, Score
from pmrseg.models.library import ModelEntry
from pmrseg.models.weights import load_network
from pmrseg.nets import Network
from pmrseg.training.finetune.adaptation import as_gentle_as, classes_keep_sides
from pmrseg.training.finetune.holdout import hold_back
from pmrseg.training.finetune.initialisation import child_of, from_nothing
from pmrseg.training.finetune.monitor import Monitor
from pmrseg.training.finetune.validator import Validator
from pmrseg.training.finetune.verdict import Verdict
from pmrseg.training.fit import fit
from pmrseg.training.options import TrainingOptions

_SAMPLE_CASES = 6
_SAME_TASK = 0.4  # the least skill at which the parent's scale and units are kept


@dataclass(frozen=True)
class Round:
    parent: ModelEntry  # the model to beat, and to start from
    lessons: Sequence[LabelledCase]
    labels: int  # the highest class number in the masks
    options: TrainingOptions
    device: torch.device
    classes: Classes = field(default_factory=Classes)  # where the user named them
    from_nothing: bool = False
    held_before: Collection[str] = ()  # besides those that the parent's card names
    asked_at: float = field(default_factory=time.monotonic)

    def run(self, on_progress: OnProgress) -> tuple[Network, ModelCard, Verdict]:
        old = self.parent.card
        taught, held = hold_back(self.lessons, old.learned, {*old.held_back, *self.held_before})
        if not taught:
            raise TrainingError("All of these cases are held back for checking: add some others.")
        validator, started = Validator(held), time.monotonic()
        before = validator.score(Model(load_network(self.parent), old, self.device))
        check_seconds = time.monotonic() - started
        with suppress(Stopped):  # it is raised again after the first step
            on_progress(Progress(0, dice=Metrics.mean(before).dice if before else None))

        network, card, options = self._start(taught)
        monitor = Monitor(network, card, validator, self.device, check_seconds, on_progress)
        examples = (example for lesson in taught for example in lesson.examples())
        card = fit(
            network, card, examples, options, self.device,
            on_progress=monitor, asked_at=self.asked_at - check_seconds,
        )  # fmt: skip
        network, after = monitor.best()
        verdict = Verdict(trained_on=len(taught), scores=validator.compare(before, after))
        return network, _with_record(card, taught, held, after), verdict

    def _start(self, taught: Sequence[LabelledCase]) -> tuple[Network, ModelCard, TrainingOptions]:
        learned = set(self.parent.card.learned)
        fresh = [lesson for lesson in taught if lesson.identity.image not in learned]
        sample, options = list(_fullest_planes(fresh or taught)), self.options
        if self.from_nothing:
            network, card = from_nothing(self.classes, self.labels, sample, options.seed)
        else:
            # Another scale or other units would undo what earlier rounds taught.
            least = 0 if len(fresh) < len(taught) else _SAME_TASK / (2 if learned else 1)
            network, card, skill = child_of(self.parent, self.classes, self.labels, sample, least)
            options = as_gentle_as(skill, options) if options.gentle else options
        if self.labels > 1 and classes_keep_sides(sample):
            upright = options.augmentation.model_copy(update={"upright": True})
            options = options.model_copy(update={"augmentation": upright})
            one_view = card.preprocessing.model_copy(update={"views": 1})
            card = card.model_copy(update={"preprocessing": one_view})
        return network, card, options


def _fullest_planes(lessons: Sequence[LabelledCase]) -> Iterator[Example]:
    """Of each of the first few cases that have objects, the plane that has the most."""
    found = 0
    for lesson in lessons:
        plane = max(lesson.examples(), key=lambda example: int(example.objects.sum()), default=None)
        if plane and plane.objects.any():
            yield plane.detached()
            if (found := found + 1) == _SAMPLE_CASES:
                return


def _with_record(
    card: ModelCard,
    taught: Sequence[LabelledCase],
    held: Sequence[LabelledCase],
    scores: Sequence[Metrics],
) -> ModelCard:
    learned = {*card.learned, *(lesson.identity.image for lesson in taught)}
    held_back = {*card.held_back, *(lesson.identity.image for lesson in held)} - learned
    record: dict[str, object] = {"learned": (*sorted(learned),), "held_back": (*sorted(held_back),)}
    if scores:
        mean = Metrics.mean(scores)
        score = Score(test_set=HELD_BACK + OWN, images=len(scores), dice=mean.dice, iou=mean.iou)
        record["scores"] = (score,)
    return card.having_learned(DataSource(name=OWN, images=len(taught))).model_copy(update=record)
