"""A training run as it goes."""

from pmrseg.core.progress import Progress

_POINTS = 100


class Curves:
    """The loss and the Dice at each fraction of the run. One thread adds, and another reads."""

    def __init__(self, seconds: float) -> None:
        self.loss: dict[float, float] = {}
        self.dice: dict[float, float] = {}
        self.seconds_left = self._seconds = seconds
        self._smooth: float | None = None

    def add(self, progress: Progress) -> Progress:
        """Note a report, and hand it on."""
        place = round(progress.fraction * _POINTS) / _POINTS
        self.seconds_left = (1 - progress.fraction) * self._seconds
        if progress.loss is not None:
            self._smooth = 0.9 * (self._smooth or progress.loss) + 0.1 * progress.loss
            self.loss = self.loss | {place: self._smooth}
        if progress.dice is not None:
            self.dice = self.dice | {place: progress.dice}
        return progress
