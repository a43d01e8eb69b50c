"""What the prediction says about the open mask: other thresholds, unsure pixels and changes."""

from dataclasses import replace

import numpy as np

from pmrseg.core.errors import PmrsegError
from pmrseg.core.probabilities import labels_at, unsure
from pmrseg.imaging.scan import Index
from pmrseg.project.prediction import Prediction
from pmrseg.project.provenance import Provenance, corrected
from pmrseg.project.record import DEFAULT_THRESHOLD
from pmrseg.project.storage.planes import PackedPlanes
from pmrseg.session.editing.replacing import take_prediction
from pmrseg.session.open_case import OpenCase

ADDED, REMOVED = 1, 2
THRESHOLDS = (0.05, 0.95)


def has_probabilities(case: OpenCase) -> bool:
    """Return whether the case has a prediction that can be given another threshold."""
    prediction = case.live.context.prediction
    return prediction is not None and prediction.probabilities is not None


def threshold_of(case: OpenCase) -> float:
    """Return the threshold that the mask has now."""
    prediction = case.live.context.prediction
    return prediction.threshold if prediction else DEFAULT_THRESHOLD


def set_threshold(case: OpenCase, threshold: float) -> None:
    """Apply the prediction at another threshold, wherever nobody has decided or approved."""
    threshold = round(float(np.clip(threshold, *THRESHOLDS)), 2)
    if threshold == threshold_of(case):
        return
    prediction, _ = _prediction(case)
    case.live.notice_edits()
    labels = np.empty(case.mask.shape, np.uint8)
    for plane in case.scan.planes():
        labels[plane] = _model_labels(case, plane, threshold)
    take_prediction(case, replace(prediction, labels=PackedPlanes.of(labels), threshold=threshold))


def at_threshold(case: OpenCase, plane: Index, threshold: float) -> np.ndarray:
    """Return the classes that one plane would have at another threshold."""
    prediction, _ = _prediction(case)
    predicted = prediction.in_case_labels(_model_labels(case, plane, threshold))
    return np.where(_decided(case, plane), case.live.class_map(plane), predicted)


def undecided_and_unsure(case: OpenCase, plane: Index = ()) -> np.ndarray:
    """Return where the model is unsure and nobody has decided, in one plane or in all."""
    _, probabilities = _prediction(case)
    return np.asarray(unsure(probabilities.at(plane)) & ~_decided(case, plane))


def changes(case: OpenCase, plane: Index) -> np.ndarray:
    """Return ADDED or REMOVED where one plane differs from the prediction, and 0 elsewhere."""
    classes, prediction = case.live.class_map(plane), case.live.context.prediction
    differs = classes != (prediction.class_map(plane) if prediction else 0)
    return np.asarray(differs * np.where(classes, np.uint8(ADDED), np.uint8(REMOVED)))


def _prediction(case: OpenCase) -> tuple[Prediction, PackedPlanes]:
    prediction = case.live.context.prediction
    if prediction is None or prediction.probabilities is None:
        raise PmrsegError("That needs the model's probabilities: predict this image first.")
    return prediction, prediction.probabilities


def _decided(case: OpenCase, plane: Index) -> np.ndarray:
    by_person = case.live.provenance[plane] != Provenance.MODEL
    return np.asarray(by_person | case.approved_pixels(plane))


def _model_labels(case: OpenCase, plane: Index, threshold: float) -> np.ndarray:
    from skimage.morphology import label  # slow to import

    _, probabilities = _prediction(case)
    labels, marked = labels_at(probabilities.at(plane), threshold), case.mask[plane] != 0
    removed = corrected(case.live.provenance[plane]) & ~marked
    if removed.any():  # an object that was removed must not come back as a ring
        pieces = label(labels != 0)
        labels *= ~np.isin(pieces, np.setdiff1d(pieces[removed], pieces[marked]))
    return labels
