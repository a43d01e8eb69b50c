"""A held-back case on screen, with what the old and the new model make of it."""

from collections.abc import Callable

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.chances import labels_at
from pmrseg.core.errors import ImageError
from pmrseg.session.modelling import Modelling
from pmrseg.session.review import Review
from pmrseg.session.trial import Trial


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
                lambda on: [labels_at(modelling.chances_of(source, m, on)) for m in models],
                show,
            )

    review.go_to(files.index(case.files), then=predict)
