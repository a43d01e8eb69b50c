"""Choosing a model, and predicting with it."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from psygnal import Signal

from pmrseg.core.classes import Classes
from pmrseg.core.errors import ModelError, PmrsegError
from pmrseg.core.probabilities import labels_at
from pmrseg.core.progress import OnProgress
from pmrseg.core.settings import load_settings, remember
from pmrseg.imaging.scan import Index
from pmrseg.jobs.networks import Predictor
from pmrseg.models.library import ModelEntry, add_model, caution_for, list_models
from pmrseg.models.library_editing import delete_model, rename_model
from pmrseg.project.case_files import CaseFiles
from pmrseg.project.record import ModelRef
from pmrseg.project.saved import Saved, Source
from pmrseg.project.work_folder import Places
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.prefetch import Prefetched, stamp_of
from pmrseg.session.review import Review

_AHEAD_BYTES = 2**28  # beside a larger image, the next one is not held too
_BRIEF_PIXELS = 2**21  # a larger prediction would keep a click waiting


class Modelling:
    library_changed = Signal()
    predicted = Signal()  # for the open case

    def __init__(self, review: Review) -> None:
        self.models = list_models()
        self.chosen = load_settings().model
        self.device = "auto"
        self.object_size: float | None = None  # where the user overruled the model's own
        self.plane_on_screen: Callable[[], Index] = lambda: ()  # the viewer puts its own here
        self.first_slice: tuple[Index, np.ndarray] | None = None  # to show until the rest is done
        self._review = review
        self.predictor, self._background = Predictor(), Predictor(background=True)
        self._predict_once_open = False
        self._predicting_for: object = None
        self._cautions: dict[tuple[Path, int | None], str] = {}  # about the open image
        review.shown.connect(self._on_shown)

    @property
    def model(self) -> ModelEntry:
        if not self.models:
            raise ModelError("There are no models: choose a model file.")
        model = next((model for model in self.models if model.name == self.chosen), self.models[0])
        return model.for_objects_of(self.object_size)

    @property
    def classes(self) -> Classes:
        """The user's own, or else the model's."""
        own, card = self._review.worklist.classes, self.model.card
        return (
            own if own.names else Classes.model_construct(names=card.classes, colours=card.colours)
        )

    @property
    def caution(self) -> str:
        """A sentence if the open image is far from what the chosen model learned from."""
        if (case := self._review.open) is None:
            return ""
        model, channel = self.model, case.record.channel
        if (key := (model.path, channel)) not in self._cautions:
            self._cautions[key] = caution_for(case.scan.read_as(channel=channel), model.card)
        return self._cautions[key]

    def choose(self, name: str) -> None:
        if name != self.chosen:
            self.chosen, self.object_size = name, None
        remember(model=name)

    def choose_file(self, path: Path) -> None:
        added = add_model(path)
        self.read_library()
        self.choose(added.name)

    def parent_of(self, model: ModelEntry) -> ModelEntry | None:
        return next((other for other in self.models if other.card.id == model.card.parent), None)

    def rename(self, model: ModelEntry, name: str) -> None:
        self._refuse_while_learning()
        rename_model(model, name)
        if load_settings().trial == model.name:
            remember(trial=name)
        if self.chosen == model.name:
            self.choose(name)
        self.read_library()

    def delete(self, model: ModelEntry) -> None:
        self._refuse_while_learning()
        delete_model(model)
        if self.chosen == model.name:
            self.choose((self.parent_of(model) or self.models[0]).name)
        self.read_library()

    def read_library(self) -> None:
        self.models = list_models()
        self._cautions.clear()
        self.library_changed.emit()

    def predict_once_open(self) -> None:
        self._predict_once_open = True

    def keep_predicting(self) -> None:
        """Once the user has predicted one image of a list, the next ones need no click."""
        self._predicting_for = self._review.worklist

    def predict(self) -> None:
        review, case = self._review, self._review.open
        if case is None:
            return
        review.save()
        if case.record.status == "approved":
            review.tell(Notice("An approved mask stays as it is: More takes the approval back."))
            return
        model, ahead, plane = self.model, review.ahead, self.plane_on_screen()

        self.first_slice = None

        def work(on_progress: OnProgress) -> np.ndarray:
            scan = case.scan.read_as(channel=case.record.channel)
            if plane:
                first = self.predictor.predict_plane(scan, plane, model, self.device, on_progress)
                if first is not None:
                    self.first_slice = plane, labels_at(first)
            return self.predictor.predict(scan, model, self.device, on_progress)

        def land(probabilities: np.ndarray) -> None:
            self.first_slice = None
            self.keep_predicting()
            if take_probabilities(case, probabilities, model):
                review.tell(Notice("Predicted again. Your corrections were kept."))
            elif not case.mask.any():
                review.tell(Notice(f"{model.name} found nothing in this image."))
            self.pass_on_warnings()
            self.predicted.emit()
            self._look_ahead()

        ready = ahead and ahead.source is case.source and ahead.card == model.card
        if ready and ahead and ahead.probabilities is not None:
            review.ahead = None
            land(ahead.probabilities)
        else:
            review.jobs.cancel("ahead")
            review.jobs.start("predict", "Predicting", work, land)

    def probabilities_of(
        self, source: Source, model: ModelEntry, on_progress: OnProgress, background: bool = False
    ) -> np.ndarray:
        """With the saved choice of axes and channel. It blocks, so run it as a job."""
        scan = Saved.read(source, CaseFiles(Places().case_folder(source.case))).scan
        predictor = self._background if background else self.predictor
        return predictor.predict(scan, model, self.device, on_progress)

    def pass_on_warnings(self) -> None:
        for predictor in (self.predictor, self._background):
            if warning := predictor.warning:
                predictor.warning = ""
                self._review.tell(Notice(warning, "warning"))

    def close(self) -> None:
        self.predictor.close()
        self._background.close()

    def _refuse_while_learning(self) -> None:
        if self._review.jobs.running.keys() & {"improve", "all"}:
            raise ModelError("The models are in use: wait for that work to end, or stop it.")

    def _on_shown(self) -> None:
        self._cautions.clear()
        self.first_slice = None
        asked, self._predict_once_open = self._predict_once_open, False
        if case := self._review.open:
            self.predictor.warm_up()
            expected = self._predicting_for is self._review.worklist and not case.trouble
            if asked or (expected and case.record.status == "new"):
                self.predict()
            else:
                self._look_ahead()

    def _look_ahead(self) -> None:
        review, worklist = self._review, self._review.worklist
        row, review.ahead = worklist.next_to_do(review.index), None
        if row is None or not review.source or review.source.scan.pixels.nbytes > _AHEAD_BYTES:
            return
        case, model = worklist.cases[row], self.model
        wanted = self._predicting_for is worklist and worklist.records[row].status == "new"
        wanted &= "all" not in review.jobs.running

        def work(on_progress: OnProgress) -> Prefetched | None:
            with suppress(PmrsegError):  # it is told when the case is opened
                stamp, source = stamp_of(case), Source.read(case, on_progress)
                if not wanted:
                    return Prefetched(source, stamp)
                slow = math.prod(source.scan.mask_shape) > _BRIEF_PIXELS
                return Prefetched(
                    source,
                    stamp,
                    model.card,
                    self.probabilities_of(source, model, on_progress, slow),
                )
            return None

        review.jobs.start("ahead", "Looking ahead", work, partial(setattr, review, "ahead"))


def take_probabilities(case: OpenCase, probabilities: np.ndarray, model: ModelEntry) -> bool:
    return case.take_prediction(labels_at(probabilities), ModelRef.of(model), probabilities)
