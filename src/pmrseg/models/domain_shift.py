"""Detecting domain shift: an image of a kind that a model has not learned from."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pmrseg.imaging.reslicing import plane_of
from pmrseg.imaging.scan import Scan
from pmrseg.imaging.units import Units
from pmrseg.models.card import Domain, Preprocessing
from pmrseg.models.image_features import LEAST_DEVIATION, image_features

_MOST_DOMAINS = 8
_IMAGES_A_DOMAIN = 8
_MOST_PLANES = 9
# Distances are root mean squares over the features, in deviations. A typical image is at 0.8.
_TYPICAL = 0.8
_FAR = 2.5
_CLEARLY_NEARER = 1.45


def cluster_domains(features: Sequence[np.ndarray]) -> tuple[Domain, ...]:
    """Find the kinds of picture in a training set, from each picture's image features."""
    from scipy.cluster.vq import kmeans, vq  # slow to import, and only training needs it

    scaled = np.array(features) / LEAST_DEVIATION
    count = min(_MOST_DOMAINS, max(1, len(scaled) // _IMAGES_A_DOMAIN))
    nearest, _ = vq(scaled, kmeans(scaled, count, 3, rng=0)[0])
    domains = []
    for number in np.unique(nearest):
        group = scaled[nearest == number]
        means = group.mean(0) * LEAST_DEVIATION
        deviations = np.sqrt(group.var(0) + 1) * LEAST_DEVIATION
        domains.append(
            Domain(means=means.round(3).tolist(), deviations=deviations.round(3).tolist())
        )
    return tuple(domains)


def input_caution(scan: Scan, settings: Preprocessing) -> str:
    """Give a sentence if a scan cannot be brought to a model's plane or units for certain."""
    shown = plane_of(scan)
    if settings.plane and shown and shown != settings.plane and not scan.is_volume:
        return (
            f"Caution: this is a single {shown} slice, and the model knows {settings.plane} ones, "
            "so check its mask."
        )
    if settings.units != "HU" or scan.is_ct:
        return ""
    if scan.modality not in ("", "CT"):
        return f"Caution: the model is for CT, and this image is {scan.modality}."
    if scan.units != Units():
        return (
            "Caution: the model needs CT in Hounsfield units, which had to be estimated for this "
            "image, so check its mask."
        )
    return ""


def domain_caution(
    scan: Scan, domains: Sequence[Domain], others: Mapping[str, Sequence[Domain]]
) -> str:
    """Give a sentence if a scan is far from a model's domains, or much nearer to another's."""
    if not domains:
        return ""
    planes = list(scan.planes())
    # A series is judged by its most familiar part, as it runs on past what a model is for.
    step = math.ceil(len(planes) / _MOST_PLANES)
    units = scan.units if scan.is_ct else Units()
    features = np.array([image_features(scan.picture(each), units) for each in planes[::step]])
    distances = {name: _distance(features, theirs) for name, theirs in others.items() if theirs}
    nearest = min(distances.values(), default=np.inf)
    if _distance(features, domains) < min(_FAR, _CLEARLY_NEARER * max(nearest, _TYPICAL)):
        return ""
    text = "Caution: this image is unlike those that the model learned from, so check its mask."
    if nearest < _CLEARLY_NEARER * _TYPICAL:
        text += f" It is more like those of {min(distances, key=lambda name: distances[name])}."
    return text


def _distance(features: np.ndarray, domains: Sequence[Domain]) -> float:
    offsets = np.array([(features - domain.means) / domain.deviations for domain in domains])
    return float(np.sqrt(np.square(offsets).mean(-1).min()))
