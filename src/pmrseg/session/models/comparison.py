"""A held-back case on screen, with what the old and the new model make of it."""

from collections.abc import Callable

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.core.probabilities import labels_at
from pmrseg.session.models.prediction import Modelling
from pmrseg.session.models.trial import Trial
from pmrseg.session.review import Review


def compare_on(
    case: Case,
    trial: Trial,
    review: Review,
    modelling: Modelling,
    show: Callable[[list[np.ndarray]], None],
) -> None:
    """`show` gets the old model's mask and the new one's. The case's own is not changed."""
    files = [listed.files for listed in review.worklist.cases]
    if case.files not in files:
        raise ImageError(f"{case.name} is not in this list: open {case.folder} to see it.")

    def predict() -> None:
        if review.open:
            source, models = review.open.source, (trial.old, trial.new)
            review.jobs.start(
                "predict",
                "Comparing",
                lambda on: [labels_at(modelling.probabilities_of(source, m, on)) for m in models],
                show,
            )

    review.go_to(files.index(case.files), then=predict)
