"""Watching a fine-tune on the validation cases, and keeping its best weights."""

import copy
import time
from dataclasses import replace

from pmrseg.core.progress import OnProgress, Progress
from pmrseg.inference.predictor import Model
from pmrseg.masks.metrics import Metrics
from pmrseg.models.card import ModelCard
from pmrseg.models.weights import as_stored
from pmrseg.nets import Network
from pmrseg.training.finetune.validator import Validator

_MOST_CHECKS = 12
_LAST_CHECK = 0.95  # of the run: the final weights are scored anyway
_REST = 15  # between checks, in multiples of what one costs
# A few cases give a noisy score, so earlier weights must be clearly better than the last.
_CLEAR_LEAD = 0.02


class Monitor:
    """A progress callback for `fit`, which adds the validation Dice to some of the reports."""

    def __init__(
        self,
        network: Network,
        card: ModelCard,
        validator: Validator,
        check_seconds: float,
        on_progress: OnProgress,
    ) -> None:
        self._network, self._card, self._validator = network, card, validator
        self._on_progress = on_progress
        self._due_at = time.monotonic() + _REST * check_seconds
        self._due_fraction = 1 / _MOST_CHECKS
        self._best_dice, self._best = -1.0, network

    def __call__(self, progress: Progress) -> None:
        started = time.monotonic()
        due = started > self._due_at and self._due_fraction < progress.fraction < _LAST_CHECK
        if due and self._validator:
            dice = Metrics.mean(self._scores(self._network)).dice
            progress = replace(progress, dice=dice)
            self._due_at = started + _REST * (time.monotonic() - started)
            self._due_fraction = progress.fraction + 1 / _MOST_CHECKS
            if dice > self._best_dice:
                self._best_dice, self._best = dice, copy.deepcopy(self._network).cpu()
        self._on_progress(progress)

    def best(self) -> tuple[Network, list[Metrics]]:
        """Give the weights to offer, rounded as their file will hold them, and their scores."""
        scores = self._scores_as_stored(self._network)
        if scores and self._best_dice > Metrics.mean(scores).dice + _CLEAR_LEAD:
            return self._best, self._scores_as_stored(self._best)
        return self._network, scores

    def _scores(self, network: Network) -> list[Metrics]:
        # Training may have left a GPU for the CPU.
        device = self._network.head.weight.device
        return self._validator.score(Model(network, self._card, device))

    def _scores_as_stored(self, network: Network) -> list[Metrics]:
        network.load_state_dict(as_stored(network))
        return self._scores(network)
