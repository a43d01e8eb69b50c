"""Prediction in a warm child, and training in a fresh one. Both block: run them as jobs."""

import threading

import numpy as np

from pmrseg.core.progress import OnProgress, Progress
from pmrseg.imaging.scan import Index, Scan
from pmrseg.inference.normalisation import CaseStatistics
from pmrseg.inference.planes import PredictPicture, predict_one_plane, predict_planes
from pmrseg.jobs.child import Child
from pmrseg.jobs.messages import Convert, Done, Finetune, Predict, Refine, Validate
from pmrseg.models.library import ModelEntry

# Letting a cancelled prediction finish is quicker than importing torch again, up to a point.
_GRACE_SECONDS = 3


class PredictionClient:
    """A child that stays warm. One for the `background` leaves a core to the window."""

    def __init__(self, background: bool = False) -> None:
        self.device = ""  # that made the last prediction, in words
        self.warning = ""  # until somebody has told the user
        self._background = background
        self._child: Child | None = None
        self._request_lock = threading.Lock()
        self._start_lock = threading.Lock()

    def warm_up(self) -> Child:
        """Start the child, unless it is running."""
        with self._start_lock:
            if not (self._child and self._child.alive):
                self._child = Child()
            return self._child

    def predict(
        self, scan: Scan, model: ModelEntry, device: str, on_progress: OnProgress
    ) -> np.ndarray:
        """Return packed probabilities. Planes go one by one, so the child never holds a volume."""
        ask = self._asking(model, device)
        return predict_planes(scan, model.card.preprocessing, ask, on_progress)

    def predict_plane(
        self, scan: Scan, plane: Index, model: ModelEntry, device: str, on_progress: OnProgress
    ) -> np.ndarray | None:
        """Return one plane's probabilities, or None if the model cannot give that plane alone."""
        ask = self._asking(model, device)
        return predict_one_plane(scan, plane, model.card.preprocessing, ask, on_progress)

    def _asking(self, model: ModelEntry, device: str) -> PredictPicture:
        def ask(
            picture: np.ndarray, statistics: CaseStatistics | None, on_progress: OnProgress
        ) -> np.ndarray:
            request = Predict(
                model=model.path,
                model_id=model.card.id,
                object_size=model.card.object_px,
                device=device,
                background=self._background,
                statistics=statistics,
            )
            return self.ask(request, picture, on_progress)

        return ask

    def ask(
        self, request: Predict | Refine, array: np.ndarray, on_progress: OnProgress
    ) -> np.ndarray:
        """Send a request once the child is free, and return the array that it answers with."""
        with self._request_lock:
            on_progress(Progress(0))  # it may have been cancelled while it waited
            done, answer = self.warm_up().ask(request, array, on_progress, _GRACE_SECONDS)
        self.device, self.warning = done.device or self.device, done.warning or self.warning
        assert answer is not None
        return answer

    def close(self) -> None:
        """End the child."""
        if self._child:
            self._child.kill()


def in_fresh_child(request: Finetune | Validate | Convert, on_progress: OnProgress) -> Done:
    """Do some work in a child that ends with it, and so gives its memory back."""
    # Threads that spin while they wait make training several times slower if a core is busy.
    child = Child(OMP_WAIT_POLICY="PASSIVE")
    try:
        return child.ask(request, None, on_progress)[0]
    finally:
        child.kill()
