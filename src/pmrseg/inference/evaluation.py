"""A model's scores on images with known masks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.errors import ImageError
from pmrseg.core.probabilities import SURE, labels_at, log_odds
from pmrseg.core.progress import OnProgress, subrange
from pmrseg.imaging.reslicing import Reslicing
from pmrseg.imaging.scan import Index, Scan
from pmrseg.inference.normalisation import CaseStatistics
from pmrseg.inference.predictor import Model, labels_of
from pmrseg.io.dataset import Dataset
from pmrseg.masks.example import IGNORE_LABEL
from pmrseg.masks.metrics import Metrics, Tally
from pmrseg.models.class_matching import match_or_keep_order
from pmrseg.nets.base import with_background


@dataclass(frozen=True)
class Evaluation:
    """The result of `pmrseg.evaluate`.

    Attributes
    ----------
    mean : Metrics
        The means over the cases: `dice`, `iou`, `accuracy`, `auc`, `precision` and `recall`.
    cases : dict of str to Metrics
        Each case's scores, by its name.
    classes : dict of int to Metrics
        Each label's means, over the cases in which it is wanted or found.
    dataset : Dataset
        What was scored. Its `unpaired` and `problems` name the files that were left out.
    """

    mean: Metrics
    cases: dict[str, Metrics]
    classes: dict[int, Metrics]
    dataset: Dataset


def score(model: Model, dataset: Dataset, on_progress: OnProgress) -> Evaluation:
    """Score a model on each case of a set, at the masks' own resolution."""
    known = len(model.card.classes)
    names = dataset.classes.names
    if len(names) > known:
        raise ImageError(
            f"The masks hold {len(names)} classes and the model knows {known}: "
            "if their numbers count objects, say that the labels are instances."
        )
    as_the_models = np.arange(IGNORE_LABEL + 1, dtype=np.uint8)
    matches = match_or_keep_order(model.card.classes, names)
    for label, (name, index) in enumerate(zip(names, matches, strict=True), start=1):
        if index is None:
            raise ImageError(f"The masks have the class '{name}', which the model does not know.")
        as_the_models[label] = index + 1
    cases, by_class = {}, []
    for done, (case, scan, mask) in enumerate(dataset.read()):
        tally, reference = Tally(known), as_the_models[mask.class_labels(dataset.classes)]
        on_case_progress = subrange(on_progress, done, len(dataset))
        for plane, labels, odds in _predicted_planes(model, scan, on_case_progress):
            labelled = reference[plane] != IGNORE_LABEL if mask.ignored is not None else ...
            tally.add(reference[plane][labelled], labels[labelled], (o[labelled] for o in odds))
        cases[case.name] = tally.overall()
        by_class.append(tally.by_class())
    classes = {
        label: Metrics.mean([scores[label] for scores in by_class if label in scores])
        for label in sorted(set().union(*by_class))
    }
    return Evaluation(Metrics.mean(list(cases.values())), cases, classes, dataset)


def _predicted_planes(
    model: Model, scan: Scan, on_progress: OnProgress
) -> Iterator[tuple[Index, np.ndarray, np.ndarray]]:
    """Give each plane's index, its (H, W) labels, and its (classes, H, W) log-odds."""
    settings, classes = model.card.preprocessing, len(model.card.classes)
    if Reslicing.is_needed(scan, settings.plane):
        # Only packed probabilities are small enough to be put back on the scan's grid whole.
        probabilities = model.probabilities(scan, on_progress)
        for plane in scan.planes():
            own = probabilities[plane]
            yield plane, labels_at(own), _unpacked_log_odds(own, classes)
        return
    statistics = CaseStatistics.of(scan, settings)
    for plane in scan.planes():
        logits = model.logits(scan.picture(plane), on_progress, statistics)
        yield plane, labels_of(logits), _log_odds(logits)


def _unpacked_log_odds(probabilities: np.ndarray, classes: int) -> np.ndarray:
    """Give each pixel's log-odds to its likeliest class, and the lowest to the others."""
    likeliest = labels_at(probabilities, threshold=1 / (1 + np.exp(SURE - 0.1)))
    is_likeliest = likeliest == np.arange(1, classes + 1)[:, None, None]
    return np.where(is_likeliest, log_odds(probabilities), -SURE)


def _log_odds(logits: Tensor) -> np.ndarray:
    """Give the log-odds of each class against all the other labels."""
    every = with_background(logits)
    others = (torch.cat([every[:n], every[n + 1 :]]) for n in range(1, len(every)))
    return (logits - torch.stack([rest.logsumexp(0) for rest in others])).numpy()
