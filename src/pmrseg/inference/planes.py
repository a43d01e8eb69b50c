"""Predicting a scan plane by plane. Nothing here imports torch, so the viewer uses it too."""

from collections.abc import Callable

import numpy as np

from pmrseg.core.progress import OnProgress
from pmrseg.imaging.reslicing import Reslicing
from pmrseg.imaging.scan import Index, Scan, by_plane
from pmrseg.inference.normalisation import CaseStatistics
from pmrseg.models.card import Preprocessing

type PredictPicture = Callable[[np.ndarray, CaseStatistics, OnProgress], np.ndarray]


def predict_planes(
    scan: Scan, settings: Preprocessing, predict_picture: PredictPicture, on_progress: OnProgress
) -> np.ndarray:
    """Call `predict_picture` for each plane, and join its (H, W) answers in the mask's shape.

    A volume is cut in the anatomical plane that `settings` name, however it was stored.
    """
    reslicing = Reslicing.of(scan, settings.plane)
    statistics = CaseStatistics.of(reslicing.scan, settings)

    def predict_plane(plane: Index, on_progress: OnProgress) -> np.ndarray:
        return predict_picture(reslicing.scan.picture(plane), statistics, on_progress)

    return reslicing.back(by_plane(reslicing.scan, predict_plane, on_progress))


def predict_one_plane(
    scan: Scan,
    plane: Index,
    settings: Preprocessing,
    predict_picture: PredictPicture,
    on_progress: OnProgress,
) -> np.ndarray | None:
    """Predict one plane just as `predict_planes` would, to show it before the rest is done.

    If the volume has to be resliced, no plane is done before the others, and this gives None.
    """
    if Reslicing.is_needed(scan, settings.plane):
        return None
    return predict_picture(scan.picture(plane), CaseStatistics.of(scan, settings), on_progress)
