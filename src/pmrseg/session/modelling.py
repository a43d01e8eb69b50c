"""Choosing a model, predicting with it, and improving it."""

from pathlib import Path

import numpy as np

from pmrseg.core.errors import ModelError, TrainingError
from pmrseg.core.options import FINETUNE
from pmrseg.jobs.messages import Done, Improve
from pmrseg.jobs.networks import Predictor, improve
from pmrseg.session.notice import Notice, counted
from pmrseg.session.review import Review
from pmrseg.store.library import ModelEntry, add_model, caution_for, list_models
from pmrseg.store.record import ModelRef
from pmrseg.store.settings import load_settings, remember
from pmrseg.store.work_folder import Places


class Modelling:
    def __init__(self, review: Review) -> None:
        self.models = list_models()
        self.chosen = load_settings().model
        self.improved = ""  # the newest model that was trained here
        self.device = "auto"
        self.object_size: float | None = None  # where the user overruled the model's own
        self.seconds = FINETUNE.seconds or 0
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
        self.models = list_models()
        self.choose(added.name)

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
        model, device = self.model, self.device
        scan = case.scan.read_as(channel=case.record.channel)

        def land(prediction: np.ndarray) -> None:
            used = ModelRef(name=model.name, id=model.card.id, classes=model.card.classes)
            self._predicting_for = review.worklist
            if case.take_prediction(prediction, used):
                review.tell(Notice("Predicted again. Your corrections were kept."))
            elif not prediction.any():
                review.tell(Notice(f"{model.name} found nothing in this image."))

        review.jobs.start(
            "predict",
            "Predicting",
            lambda on: self._predictor.predict(scan, model, device, on),
            land,
        )

    def improve(self) -> None:
        review, places = self._review, Places()
        review.save()
        if not (cases := review.worklist.approved()):
            raise TrainingError("Approve at least one mask first: only those are learned from.")
        request = Improve(
            model=self.model.path,
            object_size=self.object_size,
            device=self.device,
            seconds=self.seconds,
            cases=[(case, places.case_folder(case)) for case in cases],
        )
        review.jobs.start("improve", "Learning", lambda on: improve(request, on), self._offer)

    def close(self) -> None:
        self._predictor.close()

    def _offer(self, done: Done) -> None:
        assert done.model
        self.models, self.improved = list_models(), done.model.stem
        text = f"{self.improved} is ready. It learned from {counted(done.cases, 'image')}."
        if done.classes > 1:
            text += f" It marks {done.classes} classes, one for each label."
        if done.left_out:
            text += f" {counted(len(done.left_out), 'image')} had to be left out."
        self._review.tell(Notice(text, "warning" if done.left_out else "info", (*done.left_out,)))

    def _on_shown(self) -> None:
        """Once the user has predicted one image of a list, the next ones need no click."""
        self._cautions.clear()
        asked, self._predict_once_open = self._predict_once_open, False
        if case := self._review.open:
            self._predictor.warm_up()
            expected = self._predicting_for is self._review.worklist and not case.trouble
            if asked or (expected and case.record.status == "new"):
                self.predict()
