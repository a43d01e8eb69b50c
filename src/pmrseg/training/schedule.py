"""How far along a training run is, and its learning rate there."""

import math
from dataclasses import dataclass

from pmrseg.models.card import TrainingRun
from pmrseg.training.options import TrainingOptions

_WARM_UP = 0.05
_RESTART_EPOCHS = 8
_RESTART_FLOOR = 0.8


@dataclass(frozen=True)
class Schedule:
    """The budget and the learning rate of a run."""

    options: TrainingOptions
    epoch_size: int  # the number of examples in the set

    def fraction(self, run: TrainingRun) -> float:
        """Give the share of the budget that is spent, from 0 to 1."""
        spent = (
            (run.seconds, self.options.seconds),
            (run.steps, self.options.steps),
            (self._epochs(run), self.options.epochs),
        )
        return min(1.0, max(used / budget for used, budget in spent if budget))

    def learning_rate(self, run: TrainingRun) -> float:
        """Give the learning rate of the next step."""
        match self.options.schedule:
            case "constant":
                share = 1.0
            case "one-cycle":
                done = self.fraction(run)
                share = min(0.04 + done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            case "warm-restarts":
                wave = (1 + math.cos(math.pi * (self._epochs(run) / _RESTART_EPOCHS % 1))) / 2
                share = _RESTART_FLOOR + (1 - _RESTART_FLOOR) * wave
        return self.options.learning_rate * share

    def _epochs(self, run: TrainingRun) -> float:
        return run.steps * self.options.batch / self.epoch_size
