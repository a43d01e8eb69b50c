"""Whether an image is of a kind that a model has learned from."""

from collections.abc import Mapping, Sequence

import numpy as np

from pmrseg.imaging.scan import Scan
from pmrseg.models.card import Look
from pmrseg.models.image_features import LEAST_SPREAD, image_features

_MOST_LOOKS = 8
_IMAGES_A_LOOK = 8
# Distances are root mean squares over the traits, in spreads. A typical image is at 0.8.
_TYPICAL = 0.8
_FAR = 2.5
_CLEARLY_NEARER = 1.45


def looks_among(traits: Sequence[np.ndarray]) -> tuple[Look, ...]:
    """The kinds of picture in a training set, from each picture's traits."""
    from scipy.cluster.vq import kmeans, vq  # slow to import, and only training needs it

    scaled = np.array(traits) / LEAST_SPREAD
    count = min(_MOST_LOOKS, max(1, len(scaled) // _IMAGES_A_LOOK))
    nearest, _ = vq(scaled, kmeans(scaled, count, 3, rng=0)[0])
    groups = (scaled[nearest == number] for number in np.unique(nearest))
    return tuple(
        Look(
            centre=(group.mean(0) * LEAST_SPREAD).round(3).tolist(),
            spread=(np.sqrt(group.var(0) + 1) * LEAST_SPREAD).round(3).tolist(),
        )
        for group in groups
    )


def caution(scan: Scan, looks: Sequence[Look], others: Mapping[str, Sequence[Look]]) -> str:
    """A sentence if `scan` is far from a model's `looks`, or much nearer to another model's."""
    if not looks:
        return ""
    planes = list(scan.planes())
    # A series is judged by its most familiar part, as it runs on past what a model is for.
    traits = np.array([image_features(scan.picture(p)) for p in planes[:: -(-len(planes) // 9)]])
    distance = _distance(traits, looks)
    rivals = {name: _distance(traits, theirs) for name, theirs in others.items() if theirs}
    nearest = min(rivals.values(), default=np.inf)
    if distance < min(_FAR, _CLEARLY_NEARER * max(nearest, _TYPICAL)):
        return ""
    text = "Caution: this image is unlike those that the model learned from, so check its mask."
    if nearest < _CLEARLY_NEARER * _TYPICAL:
        text += f" It is more like those of {min(rivals, key=rivals.__getitem__)}."
    return text


def _distance(traits: np.ndarray, looks: Sequence[Look]) -> float:
    offsets = np.array([(traits - look.centre) / look.spread for look in looks])
    return float(np.sqrt(np.square(offsets).mean(-1).min()))
