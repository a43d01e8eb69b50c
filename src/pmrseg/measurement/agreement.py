"""How well two masks of one image agree, and how well two readers' measurements do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from pmrseg.measurement.ruler import Ruler
from pmrseg.measurement.surface import Surface

_HAUSDORFF_SHARE = 0.95
_ROUNDING = 1e-6  # a distance of exactly the tolerance is within it
_FEWEST_CASES = 3


@dataclass(frozen=True)
class Agreement:
    """Three figures for one class in one picture or volume.

    Attributes
    ----------
    dice : float
        Twice the overlap, over the sum of the two masks' sizes.
    hd95 : float or None
        The 95% Hausdorff distance, in the ruler's unit. It is None if either mask is empty.
    surface_dice : float
        The share of both surfaces that lies within the tolerance of the other.
    """

    dice: float
    hd95: float | None
    surface_dice: float

    @classmethod
    def of(cls, one: np.ndarray, other: np.ndarray, ruler: Ruler, tolerance: float) -> Self:
        """Compare two boolean masks. Two empty ones agree fully."""
        if not (one.any() and other.any()):
            same = float(one.any() == other.any())
            return cls(same, None, same)
        dice = 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))
        first, second = Surface.of(one, ruler), Surface.of(other, ruler)
        hd95 = near = whole = 0.0
        for surface, target in ((first, second), (second, first)):
            distances, sizes = surface.distances_to(target), surface.sizes
            far = np.quantile(distances, _HAUSDORFF_SHARE, weights=sizes, method="inverted_cdf")
            hd95 = max(hd95, float(far))
            near += sizes[distances <= tolerance + _ROUNDING].sum()
            whole += sizes.sum()
        return cls(float(dice), hd95, float(near / whole))


@dataclass(frozen=True)
class Reliability:
    """How alike two readers measure the same cases.

    Attributes
    ----------
    cases : int
        How many cases both measured.
    icc : float
        ICC(2,1): two-way random effects, absolute agreement, single measurement.
    icc_interval : tuple of float
        Its 95% confidence interval, by the approximation of McGraw and Wong (1996).
    bias : float
        The mean of the second reader's measurement minus the first's.
    limits : tuple of float
        Bland and Altman's 95% limits of agreement, which are 1.96 deviations around the bias.
    """

    cases: int
    icc: float
    icc_interval: tuple[float, float]
    bias: float
    limits: tuple[float, float]

    @classmethod
    def of(cls, pairs: Sequence[Sequence[float]]) -> Self | None:
        """Take each case's two measurements. Too few cases, or equal ones, give None."""
        table, count = np.array(pairs, float), len(pairs)
        if count < _FEWEST_CASES or not np.ptp(table.sum(1)):
            return None
        differences = table[:, 1] - table[:, 0]
        bias, deviation = float(differences.mean()), float(differences.std(ddof=1))
        # These are the mean squares of a two-way analysis of variance with two readers.
        cases, readers = 2 * table.mean(1).var(ddof=1), count * bias**2 / 2
        error = deviation**2 / 2
        icc = float((cases - error) / (cases + error + 2 * (readers - error) / count))
        interval = _icc_interval(icc, count, cases, readers, error) if icc < 1 else (1.0, 1.0)
        return cls(count, icc, interval, bias, (bias - 1.96 * deviation, bias + 1.96 * deviation))


def _icc_interval(
    icc: float, count: int, cases: float, readers: float, error: float
) -> tuple[float, float]:
    from_readers = readers * 2 * icc / (count * (1 - icc))
    from_error = error * (1 + 2 * icc * (count - 1) / (count * (1 - icc)))
    freedom = (from_readers + from_error) ** 2 / (from_readers**2 + from_error**2 / (count - 1))
    above = scipy.stats.f.ppf(0.975, count - 1, freedom)
    below = scipy.stats.f.ppf(0.975, freedom, count - 1)
    noise = 2 * readers + (count - 2) * error
    low = count * (cases - above * error) / (above * noise + count * cases)
    high = count * (below * cases - error) / (noise + count * below * cases)
    return float(low), float(high)
