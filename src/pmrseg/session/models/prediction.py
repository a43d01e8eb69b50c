"""Predicting the open case, and the next one before it is asked for."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from psygnal import Signal

from pmrseg.core.errors import PmrsegError
from pmrseg.core.probabilities import labels_at
from pmrseg.core.progress import OnProgress
from pmrseg.imaging.scan import Index
from pmrseg.jobs.job import JobKind
from pmrseg.jobs.networks import PredictionClient
from pmrseg.models.library import ModelEntry, caution_for
from pmrseg.project.prediction import Prediction
from pmrseg.project.project import Project
from pmrseg.project.record import CaseRecord, FileStamp, ModelRef
from pmrseg.project.saved import Source, scan_as_chosen
from pmrseg.session.editing.replacing import take_prediction
from pmrseg.session.models.choice import ModelPicker
from pmrseg.session.notice import Notice
from pmrseg.session.prefetch import Prefetched
from pmrseg.session.review import Review

_PREFETCH_BYTES = 2**28  # beside a larger image, the next one is not held too
_BRIEF_PIXELS = 2**21  # a larger prediction would keep a click waiting


class Predicting:
    """The controller that predicts the open case and the next one.

    It owns the two child processes that predict: one for the user, and one for batches.
    """

    predicted = Signal()  # for the open case

    def __init__(self, review: Review, picker: ModelPicker) -> None:
        self.picker = picker
        self.device = "auto"
        self.plane_on_screen: Callable[[], Index] = lambda: ()  # the viewer puts its own here
        self.first_slice: tuple[Index, np.ndarray] | None = None  # to show until the rest is done
        self.predictor, self._background = PredictionClient(), PredictionClient(background=True)
        self._review = review
        self._predict_once_open = False
        self._predicting_for: Project | None = None
        self._caution = ""
        self._caution_is_for: tuple[object, ...] = ()
        review.shown.connect(self._on_shown)

    def caution(self) -> str:
        """Return a sentence if the open image is far from what the chosen model learned from.

        That is found out in a job, so the answer is empty until the job has landed.
        """
        case = self._review.open
        if case is None or self.picker.missing:
            return self.picker.why_unusable()
        card, channel = self.picker.model.card, case.record.channel

        def work(on_progress: OnProgress) -> str:
            return caution_for(case.scan.read_as(channel=channel), card)

        def keep(caution: str) -> None:
            self._caution = caution

        if self._caution_is_for != (card, channel):
            self._caution_is_for, self._caution = (card, channel), ""
            self._review.jobs.start(JobKind.CAUTION, "Looking", work, keep)
        return self._caution

    def predict_once_open(self) -> None:
        """Predict the case that is being opened."""
        self._predict_once_open = True

    def keep_predicting(self) -> None:
        """Predict each new case of this project as it is opened, without being asked."""
        self._predicting_for = self._review.project

    def predict(self) -> None:
        """Predict the open case. What a person decided or approved stays as it is."""
        review, case = self._review, self._review.open
        if case is None:
            return
        review.save()
        if case.record.status == "approved":
            review.tell(Notice("An approved mask stays as it is: More takes the approval back."))
            return
        model, plane = self.picker.use(), self.plane_on_screen()
        self.first_slice = None

        def work(on_progress: OnProgress) -> Prediction:
            scan = case.scan.read_as(channel=case.record.channel)
            if plane:
                first = self.predictor.predict_plane(scan, plane, model, self.device, on_progress)
                if first is not None:
                    self.first_slice = plane, labels_at(first)
            probabilities = self.predictor.predict(scan, model, self.device, on_progress)
            return Prediction.of(probabilities, ModelRef.of(model))

        def land(prediction: Prediction) -> None:
            self.first_slice = None
            self.keep_predicting()
            if take_prediction(case, prediction):
                review.tell(Notice("Predicted again. Your corrections were kept."))
            elif not prediction.labels.values():
                review.tell(Notice(f"{model.name} found nothing in this image."))
            self.pass_on_warnings()
            self.predicted.emit()
            self._prefetch()

        ready = review.prefetched
        if ready and ready.prediction and ready.source is case.source and ready.card == model.card:
            review.prefetched = None
            land(ready.prediction)
        else:
            review.jobs.cancel(JobKind.PREFETCH)
            review.jobs.start(JobKind.PREDICT, "Predicting", work, land)

    def prediction_for(
        self,
        source: Source,
        record: CaseRecord,
        model: ModelEntry,
        on_progress: OnProgress,
        background: bool = False,
    ) -> Prediction:
        """Predict any case, with its record's axes and channel. This blocks, so run it as a job."""
        predictor = self._background if background else self.predictor
        scan = scan_as_chosen(source.scan, record)
        probabilities = predictor.predict(scan, model, self.device, on_progress)
        return Prediction.of(probabilities, ModelRef.of(model))

    def pass_on_warnings(self) -> None:
        """Tell the user what the child processes have warned of, such as a full GPU."""
        for predictor in (self.predictor, self._background):
            if predictor.warning:
                self._review.tell(Notice(predictor.warning, "warning"))
                predictor.warning = ""

    def close(self) -> None:
        """End the child processes."""
        self.predictor.close()
        self._background.close()

    def _on_shown(self) -> None:
        self._caution_is_for = ()
        self.first_slice = None
        asked, self._predict_once_open = self._predict_once_open, False
        case = self._review.open
        if case is None:
            return
        self.predictor.warm_up()
        expected = self._predicting_for is self._review.project and not case.needs_recheck
        if asked or (expected and case.record.status == "new"):
            with self._review.reporting():
                self.predict()
        else:
            self._prefetch()

    def _prefetch(self) -> None:
        review, project = self._review, self._review.project
        review.prefetched = None
        row = review.worklist.next_to_do(review.index)
        if row is None or not review.source or review.source.scan.pixels.nbytes > _PREFETCH_BYTES:
            return
        case, record, model = project.cases[row], project.records[row], self.picker.model
        wanted = self._predicting_for is project and record.status == "new"
        wanted = wanted and not review.jobs.is_running(JobKind.PREDICT_ALL)

        def work(on_progress: OnProgress) -> Prefetched | None:
            with suppress(PmrsegError):  # it is told when the case is opened
                stamp, source = FileStamp.of(case.files), Source.read(case, on_progress)
                if not wanted:
                    return Prefetched(source, stamp)
                is_slow = math.prod(source.scan.mask_shape) > _BRIEF_PIXELS
                prediction = self.prediction_for(source, record, model, on_progress, is_slow)
                return Prefetched(source, stamp, model.card, prediction)
            return None

        def keep(prefetched: Prefetched | None) -> None:
            review.prefetched = prefetched

        review.jobs.start(JobKind.PREFETCH, "Looking ahead", work, keep)
