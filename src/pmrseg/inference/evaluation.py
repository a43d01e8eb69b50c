"""A model's scores on images with known masks."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, subrange
from pmrseg.inference.predictor import Model, labels_of
from pmrseg.io.dataset import Dataset
from pmrseg.masks.metrics import Metrics, Tally
from pmrseg.nets.base import with_background


@dataclass(frozen=True)
class Evaluation:
    mean: Metrics  # over the cases
    cases: dict[str, Metrics]
    classes: dict[int, Metrics]  # each over the cases in which it is wanted or found
    dataset: Dataset


def score(model: Model, dataset: Dataset, on_progress: OnProgress) -> Evaluation:
    known = len(model.card.classes)
    if dataset.scheme.classes > known:
        raise ImageError(
            f"The masks hold {dataset.scheme.classes} classes and the model knows {known}: "
            "if their numbers count objects, say that the labels are instances."
        )
    cases, by_class = {}, []
    for done, (case, scan, mask) in enumerate(dataset):
        tally, reference = Tally(known), dataset.scheme.apply(mask)
        for plane in scan.planes():
            logits = model.logits(scan.picture(plane), subrange(on_progress, done, len(dataset)))
            tally.add(reference[plane], labels_of(logits), _log_odds(logits))
        cases[case.name] = tally.overall()
        by_class.append(tally.by_class())
    classes = {
        label: Metrics.mean([scores[label] for scores in by_class if label in scores])
        for label in sorted(set().union(*by_class))
    }
    return Evaluation(Metrics.mean(list(cases.values())), cases, classes, dataset)


def _log_odds(logits: Tensor) -> np.ndarray:
    """Of each class against all the other labels."""
    every = with_background(logits)
    others = (torch.cat([every[:n], every[n + 1 :]]) for n in range(1, len(every)))
    return (logits - torch.stack([rest.logsumexp(0) for rest in others])).numpy()
