"""Choosing a model, and predicting with it."""

from pathlib import Path

import numpy as np
from psygnal import Signal

from pmrseg.core.classes import Classes
from pmrseg.core.errors import ModelError
from pmrseg.core.progress import OnProgress
from pmrseg.core.scan import Scan
from pmrseg.jobs.networks import Predictor
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review
from pmrseg.store.keeping import delete_model, rename_model
from pmrseg.store.library import ModelEntry, add_model, caution_for, list_models
from pmrseg.store.record import ModelRef
from pmrseg.store.settings import load_settings, remember


class Modelling:
    library_changed = Signal()

    def __init__(self, review: Review) -> None:
        self.models = list_models()
        self.chosen = load_settings().model
        self.device = "auto"
        self.object_size: float | None = None  # where the user overruled the model's own
        self._review = review
        self._predictor = Predictor()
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

    def predict(self) -> None:
        review, case = self._review, self._review.open
        if case is None:
            return
        case.save()
        if case.record.status == "approved":
            review.tell(Notice("An approved mask stays as it is: More takes the approval back."))
            return
        model = self.model
        scan = case.scan.read_as(channel=case.record.channel)

        def land(prediction: np.ndarray) -> None:
            self._predicting_for = review.worklist
            if case.take_prediction(prediction, ModelRef.of(model)):
                review.tell(Notice("Predicted again. Your corrections were kept."))
            elif not prediction.any():
                review.tell(Notice(f"{model.name} found nothing in this image."))

        review.jobs.start("predict", "Predicting", lambda on: self.mask_of(scan, model, on), land)

    def mask_of(self, scan: Scan, model: ModelEntry, on_progress: OnProgress) -> np.ndarray:
        """It blocks, so run it as a job."""
        return self._predictor.predict(scan, model, self.device, on_progress)

    def close(self) -> None:
        self._predictor.close()

    def _refuse_while_learning(self) -> None:
        if self._review.jobs.running.keys() & {"improve", "renew"}:
            raise ModelError("The models are in use: wait for that work to end, or stop it.")

    def _on_shown(self) -> None:
        """Once the user has predicted one image of a list, the next ones need no click."""
        self._cautions.clear()
        asked, self._predict_once_open = self._predict_once_open, False
        if case := self._review.open:
            self._predictor.warm_up()
            expected = self._predicting_for is self._review.worklist and not case.trouble
            if asked or (expected and case.record.status == "new"):
                self.predict()
