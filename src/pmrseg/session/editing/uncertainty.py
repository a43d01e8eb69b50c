"""What the stored prediction says about the open mask: other thresholds, doubts and changes."""

import numpy as np
import skimage

from pmrseg.core.errors import PmrsegError
from pmrseg.core.probabilities import labels_at, unsure
from pmrseg.imaging.scan import Index
from pmrseg.session.open_case import OpenCase

ADDED, REMOVED = 1, 2
THRESHOLDS = (0.05, 0.95)


def set_threshold(case: OpenCase, threshold: float) -> None:
    threshold, baseline = round(float(np.clip(threshold, *THRESHOLDS)), 2), case.live.baseline
    if threshold != baseline.threshold:
        labels = np.empty(case.mask.shape, np.uint8)
        for plane in case.scan.planes():
            labels[plane] = _predicted(case, plane, threshold)
        case.take_prediction(labels, baseline.model, baseline.probabilities, threshold)


def at_threshold(case: OpenCase, plane: Index, threshold: float) -> np.ndarray:
    """The classes that a plane would have."""
    predicted = _predicted(case, plane, threshold)
    return np.where(_decided(case, plane), case.live.classes(plane), predicted)


def doubtful(case: OpenCase, plane: Index = ()) -> np.ndarray:
    """Where the model is unsure, and nobody has decided."""
    return np.asarray(unsure(_probabilities(case)[plane]) & ~_decided(case, plane))


def changes(case: OpenCase, plane: Index) -> np.ndarray:
    classes = case.live.classes(plane)
    differs = classes != case.live.baseline.said(plane)
    return np.asarray(differs * np.where(classes, np.uint8(ADDED), np.uint8(REMOVED)))


def _probabilities(case: OpenCase) -> np.ndarray:
    if (probabilities := case.live.baseline.probabilities) is None:
        raise PmrsegError("That needs the model's probabilities: predict this image first.")
    return probabilities


def _decided(case: OpenCase, plane: Index) -> np.ndarray:
    return np.asarray(
        case.live.baseline.corrections(case.mask, plane) | case.approved_pixels(plane)
    )


def _predicted(case: OpenCase, plane: Index, threshold: float) -> np.ndarray:
    """An object that was removed does not come back as a ring."""
    labels, marked = labels_at(_probabilities(case)[plane], threshold), case.mask[plane] != 0
    if (removed := case.live.baseline.corrections(case.mask, plane) & ~marked).any():
        pieces = skimage.measure.label(labels != 0)
        labels *= ~np.isin(pieces, np.setdiff1d(pieces[removed], pieces[marked]))
    return labels
