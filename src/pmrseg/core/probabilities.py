"""A model's probabilities for each pixel, packed into one whole number.

These are not fractions from 0 to 1, so use `labels_at` and `log_odds` to read them. Bits 0 to 7 are
127 plus 16 times the log-odds of the likeliest class against the background. With several classes,
bits 8 to 12 are that class's label minus 1, and bits 13 to 15 say how close the second class came.
"""

import math

import numpy as np

SURE = 8.0  # the largest log-odds that is kept
_STEPS = 16
_EVEN = 127
_CLASS_SHIFT, _CLOSENESS_SHIFT = 8, 13
_UNSURE = math.log(0.8 / 0.2)
_ROWS_AT_ONCE = 32
_SAMPLES = 2**22
_PLACES_ACROSS, _MOST_PLACES = 16, 30


def packed(logits: np.ndarray) -> np.ndarray:
    """Pack (classes, H, W) logits, whose background is 0, into (H, W) uint8 or uint16."""
    best = logits.max(0) if len(logits) > 1 else logits[0]
    probabilities = np.empty(best.shape, np.uint8)
    for start in range(0, len(best), _ROWS_AT_ONCE):  # which stay in the processor's cache
        rows = slice(start, start + _ROWS_AT_ONCE)
        probabilities[rows] = (np.ceil(best[rows] * _STEPS) + _EVEN).clip(0, 255)
    if len(logits) == 1:
        return probabilities
    label, second = np.zeros(best.shape, np.uint16), np.full_like(best, -np.inf)
    for index in reversed(range(len(logits))):
        np.putmask(label, logits[index] == best, index)
    for index, plane in enumerate(logits):
        np.maximum(second, plane, out=second, where=label != index)
    closeness = (7 - 2 * (best - second)).clip(0, 7).round().astype(np.uint16)
    about_class = label << _CLASS_SHIFT | closeness << _CLOSENESS_SHIFT
    return np.where(probabilities > 0, probabilities | about_class, np.uint16(0))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return the log-odds of each pixel's likeliest class against the background."""
    return (probabilities.astype(np.uint8) - np.float32(_EVEN)) / _STEPS


def labels_at(probabilities: np.ndarray, threshold: float = 0.5) -> np.ndarray:
    """Return uint8 labels: the likeliest class, where its probability is above `threshold`."""
    marked = _above(probabilities, math.log(threshold / (1 - threshold))).view(np.uint8)
    if probabilities.dtype == np.uint8:
        return marked
    return marked * ((probabilities >> _CLASS_SHIFT & 31).astype(np.uint8) + 1)


def as_decided(probabilities: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """Return the probabilities with full certainty wherever a person has decided."""
    return np.where(decided, np.uint8(255), probabilities)


def unsure(probabilities: np.ndarray) -> np.ndarray:
    """Return where the model's first choice has less than 80% against its second."""
    between = _above(probabilities, -_UNSURE) & ~_above(probabilities, _UNSURE)
    if probabilities.dtype == np.uint8:
        return between
    return between | (
        _above(probabilities, 0) & (probabilities >> _CLOSENESS_SHIFT >= 7 - 2 * _UNSURE)
    )


def uncertainty_of(probabilities: np.ndarray) -> float:
    """Return one minus the Dice that the model expects of its own mask, or 1 if that is empty."""
    stride = probabilities.size // _SAMPLES | 1  # an even one could hit the same columns only
    sample = probabilities.reshape(-1)[::stride].astype(np.uint8)
    counts = np.bincount(sample, minlength=256)
    expected = counts / (1 + np.exp(-log_odds(np.arange(256))))
    marked = slice(_EVEN + 1, None)
    return float(1 - 2 * expected[marked].sum() / max(expected[1:].sum() + counts[marked].sum(), 1))


def unsure_places(is_unsure: np.ndarray) -> list[tuple[int, ...]]:
    """Return one pixel of each place where many are unsure, the worst place first.

    The places are squares of a grid. The neighbours of one that is listed are left out.
    """
    side = max(8, max(is_unsure.shape[-2:]) // _PLACES_ACROSS)
    counts = is_unsure
    for axis in (-1, -2):
        counts = np.add.reduceat(counts, range(0, counts.shape[axis], side), axis, np.int32)
    places: list[tuple[int, ...]] = []
    least = max(counts.max() / 5, 1)
    while counts.max() >= least and len(places) < _MOST_PLACES:
        square = np.unravel_index(counts.argmax(), counts.shape)
        plane, (top, left) = square[:-2], np.multiply(square[-2:], side)
        pixels = np.argwhere(is_unsure[plane][top : top + side, left : left + side])
        row, column = pixels[np.abs(pixels - pixels.mean(0)).sum(1).argmin()]
        places.append(tuple(int(n) for n in (*plane, top + row, left + column)))
        counts[tuple(slice(max(n - 1, 0), n + 2) for n in square)] = 0
    return places


def _above(probabilities: np.ndarray, least_log_odds: float) -> np.ndarray:
    return probabilities.astype(np.uint8, copy=False) > _EVEN + round(least_log_odds * _STEPS)
