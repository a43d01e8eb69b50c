"""Working on a project as the panel does, but with no window."""

import math
import time

import numpy as np

from pmrseg.core.classes import Classes
from pmrseg.core.probabilities import packed
from pmrseg.project.prediction import Prediction
from pmrseg.project.record import ModelRef
from pmrseg.project.storage.case_store import StoredArray
from pmrseg.project.storage.loading import load_case
from pmrseg.project.training_set import TrainingSet, approved_cases, classes_to_learn
from pmrseg.session.editing.replacing import take_prediction


def settle(review):
    """Run every job to its end."""
    deadline = time.monotonic() + 600
    review.tick()
    while review.jobs.running:
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)
        review.tick()


def predict(case, labels, classes=("thing", "other thing"), name="some model", logit=4):
    """Give a case the prediction of a simulated model, which finds these labels."""
    labels = np.asarray(labels)
    classes = classes[: max(int(labels.max()), 1)]
    planes = labels.reshape(-1, *labels.shape[-2:])
    numbers = np.arange(1, len(classes) + 1)[:, None, None]
    probabilities = [packed(np.where(plane == numbers, logit, -4.0)) for plane in planes]
    model = ModelRef(name=name, id=name, classes=classes)
    return take_prediction(case, Prediction.of(np.reshape(probabilities, labels.shape), model))


def brush(case, under_brush, label):
    """Paint as the brush does, and return the undo step."""
    marked = np.zeros(case.mask.shape, bool)
    marked[under_brush] = True
    return case.live.paint((slice(None),) * marked.ndim, marked, label)


def stored(store, layer=StoredArray.MASK):
    """Return what the disk holds, or None."""
    planes = load_case(store).arrays.get(layer)
    return planes and planes.array()


def training_set(project, parent=()):
    classes = classes_to_learn(project, Classes.named(parent))
    return TrainingSet(list(approved_cases(project).values()), classes, first_pixels=math.inf)


def learned_from(project):
    return [example for case in training_set(project).cases for example in case.examples()]
