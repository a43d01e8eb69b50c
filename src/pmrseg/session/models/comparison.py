"""A validation case on screen, with what the old and the new model make of it."""

from collections.abc import Callable

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress
from pmrseg.jobs.job import JobKind
from pmrseg.project.training_set import rows_of
from pmrseg.session.models.prediction import Predicting
from pmrseg.session.models.trial import Trial
from pmrseg.session.review import Review


def compare_on(
    case: Case,
    trial: Trial,
    review: Review,
    predicting: Predicting,
    show: Callable[[list[np.ndarray]], None],
) -> None:
    """Open a case, and give `show` the old model's mask and the new one's."""
    listed = [each for each in trial.history.cases if each.case.files == case.files]
    by_files = {own.files: row for row, own in enumerate(review.project.cases)}
    row = rows_of(listed, review.project)[0] if listed else by_files.get(case.files)
    if row is None:
        raise ImageError(f"{case.name} is not in this list: open {case.folder} to see it.")

    def predict() -> None:
        opened = review.require_open()

        def work(on_progress: OnProgress) -> list[np.ndarray]:
            masks = []
            for model in (trial.old, trial.new):
                found = predicting.prediction_for(opened.source, opened.record, model, on_progress)
                masks.append(found.labels.array())
            return masks

        review.jobs.start(JobKind.PREDICT, "Comparing", work, show)

    review.go_to(row, then=predict)
