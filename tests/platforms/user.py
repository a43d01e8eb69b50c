"""Drives `pmrseg.session` as the panel does, with no window."""

import time

from pmrseg.session.exchange import export_masks
from pmrseg.session.models.choice import ModelPicker
from pmrseg.session.models.finetuning import Finetuning
from pmrseg.session.models.prediction import Predicting
from pmrseg.session.review import Review

PATIENCE_SECONDS = 200


class User:
    def __init__(self, folder):
        self.review = Review()
        self.open(folder)
        self.predicting = self.finetuning = None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.review.close_and_clear()
        if self.predicting:
            self.predicting.close()

    @property
    def mask(self):
        return self.review.open.mask

    @property
    def approved(self):
        return self.review.open.record.status == "approved"

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            self.review.tick()
            assert self.review.notice.level == "info", self.review.notice.text
            time.sleep(0.005)

    def settle(self):
        self.wait_until(lambda: not self.review.jobs.running)

    def open(self, folder):
        self.review.open_paths([folder])
        self.settle()

    def predict(self, model):
        self.predicting = self.predicting or Predicting(self.review, ModelPicker(self.review))
        self.predicting.picker.choose(model)
        self.predicting.predict()
        self.settle()

    def save(self):
        self.review.save()

    def approve(self):
        self.review.open.approve([0])

    def start_improving(self, **options):
        self.finetuning = self.finetuning or Finetuning(self.review, self.predicting)
        self.finetuning.options = self.finetuning.options.model_copy(update=options)
        self.finetuning.start()

    def stop_improving_after_a_step(self):
        self.wait_until(lambda: self.finetuning.curves.loss)
        self.finetuning.stop()

    def improved_model(self):
        self.settle()
        return self.finetuning.trial.new.name

    def export(self, folder):
        rows = range(len(self.review.project.cases))
        export_masks(self.review, rows, folder, "png", lambda count: False)
        self.settle()
