"""Predicting a scan plane by plane. Nothing here imports torch, so the viewer uses it too."""

from collections.abc import Callable

import numpy as np

from pmrseg.core.progress import OnProgress
from pmrseg.imaging.scan import Index, Scan, by_plane
from pmrseg.imaging.stack_sample import StackSample
from pmrseg.inference.normalisation import CaseStatistics, case_statistics
from pmrseg.models.card import Preprocessing

type PredictPicture = Callable[[np.ndarray, CaseStatistics | None, OnProgress], np.ndarray]


def predict_planes(
    scan: Scan, settings: Preprocessing, predict_picture: PredictPicture, on_progress: OnProgress
) -> np.ndarray:
    """Call `predict_picture` for each plane, and join its (H, W) answers in the mask's shape."""
    statistics = case_statistics(StackSample.of(scan), settings)

    def predict_plane(plane: Index, on_progress: OnProgress) -> np.ndarray:
        return predict_picture(scan.picture(plane), statistics, on_progress)

    return by_plane(scan, predict_plane, on_progress)


def predict_one_plane(
    scan: Scan,
    plane: Index,
    settings: Preprocessing,
    predict_picture: PredictPicture,
    on_progress: OnProgress,
) -> np.ndarray | None:
    """Predict one plane just as `predict_planes` would, to show it before the rest is done."""
    statistics = case_statistics(StackSample.of(scan), settings)
    return predict_picture(scan.picture(plane), statistics, on_progress)
