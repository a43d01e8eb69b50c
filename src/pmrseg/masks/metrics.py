"""Scores of a prediction against a reference mask."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

# AUC is read from histograms of the log-odds, which takes linear time and adds up over slices.
_ODDS_LIMIT = 32
_BINS_PER_UNIT = 128
_BINS = 2 * _ODDS_LIMIT * _BINS_PER_UNIT + 1


@dataclass(frozen=True)
class Metrics:
    """The scores of one mask, or their means. Each runs from 0 to 1."""

    dice: float
    iou: float
    accuracy: float
    auc: float | None  # None where the reference is all background, or has none
    precision: float
    recall: float

    @classmethod
    def mean(cls, many: Sequence[Self]) -> Self:
        """Average each score over those that have it."""
        means = []
        for column in zip(*map(astuple, many), strict=True):
            known = [score for score in column if score is not None]
            means.append(float(np.mean(known)) if known else None)
        return cls(*means)  # type: ignore[arg-type]


class Tally:
    """Counts one case's pixels, a plane at a time."""

    def __init__(self, classes: int) -> None:
        self._confusion = np.zeros((classes + 1, classes + 1), np.int64)  # [reference, predicted]
        self._odds = np.zeros((classes, 2, _BINS), np.int64)  # [class, is it that class?, bin]

    def add(
        self, reference: np.ndarray, predicted: np.ndarray, log_odds: Iterable[np.ndarray] = ()
    ) -> None:
        """Add (H, W) class numbers and, for the AUC, each class's (H, W) log-odds."""
        size = len(self._confusion)
        pairs = reference.astype(np.intp).ravel() * size + predicted.ravel()
        self._confusion += np.bincount(pairs, minlength=size**2).reshape(size, size)
        for index, odds in enumerate(log_odds):
            bins = (odds.clip(-_ODDS_LIMIT, _ODDS_LIMIT) + _ODDS_LIMIT) * _BINS_PER_UNIT
            bins = bins.astype(np.intp) + (reference == index + 1) * _BINS
            self._odds[index] += np.bincount(bins.ravel(), minlength=2 * _BINS).reshape(2, _BINS)

    def by_class(self) -> dict[int, Metrics]:
        """Score the classes that are in either mask."""
        present = self._confusion.sum(0) + self._confusion.sum(1)
        return {label: self._score(label) for label in range(1, len(present)) if present[label]}

    def overall(self) -> Metrics:
        """Give the mean over those classes. Two empty masks agree perfectly."""
        return Metrics.mean(list(self.by_class().values()) or [Metrics(1, 1, 1, None, 1, 1)])

    def _score(self, label: int) -> Metrics:
        hits = int(self._confusion[label, label])
        wanted, found = int(self._confusion[label].sum()), int(self._confusion[:, label].sum())
        return Metrics(
            dice=2 * hits / (wanted + found),
            iou=hits / (wanted + found - hits),
            accuracy=float(self._confusion.trace() / self._confusion.sum()),
            auc=_auc(*self._odds[label - 1].astype(np.float64)),
            precision=hits / max(found, 1),
            recall=hits / max(wanted, 1),
        )


def _auc(negatives: np.ndarray, positives: np.ndarray) -> float | None:
    pairs = negatives.sum() * positives.sum()
    outranked = negatives.cumsum() - negatives / 2
    return float((positives * outranked).sum() / pairs) if pairs else None
