"""Predicting many cases in the background, while the user goes on working."""

import numpy as np

from pmrseg.core.errors import ImageError, StorageError
from pmrseg.core.progress import OnProgress, subrange
from pmrseg.core.words import counted
from pmrseg.project.saved import Source
from pmrseg.session.models.prediction import Modelling, take_probabilities
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review


def unpredicted(review: Review, modelling: Modelling) -> list[int]:
    """The rows that have no mask, or another model's that nobody has touched."""
    current, records = modelling.model.card.id, review.worklist.records
    return [row for row, record in enumerate(records) if record.awaits(current)]


def predict_all(review: Review, modelling: Modelling) -> None:
    """One job a case, so that the open one is only ever changed on the review's thread."""
    worklist, model, rows = review.worklist, modelling.model, unpredicted(review, modelling)
    rows.sort(key=lambda row: (row - review.index) % len(worklist.cases))
    predicted: list[int] = []
    problems: list[str] = []

    def take(case: OpenCase, row: int, probabilities: np.ndarray) -> None:
        case.save()
        if case.record.awaits(model.card.id) and case.mask.shape == probabilities.shape:
            take_probabilities(case, probabilities, model)
            worklist.records[row] = case.record
            predicted.append(row)

    def start(done: int) -> None:
        if done == len(rows):
            text = f"Predicted {counted(len(predicted), 'image')}."
            text += f" {len(problems)} could not be." * bool(problems)
            review.tell(Notice(text, "warning" if problems else "info", (*problems,)))
            modelling.pass_on_warnings()
            return
        row, case = rows[done], worklist.cases[rows[done]]

        def work(on_progress: OnProgress) -> np.ndarray | None:
            report = subrange(on_progress, done, len(rows))
            try:
                source = Source.read(case)
                probabilities = modelling.probabilities_of(source, model, report, background=True)
                with review.aside(case) as held:
                    if held is None:
                        return probabilities
                    if not (opened := OpenCase(source, *held)).trouble:
                        take(opened, row, probabilities)
            except (ImageError, StorageError) as error:
                problems.append(case.about(str(error)))
            return None

        def land(for_open_case: np.ndarray | None) -> None:
            if for_open_case is None:
                start(done + 1)
            elif review.open and review.index == row:
                take(review.open, row, for_open_case)
                modelling.predicted.emit()
                start(done + 1)
            else:  # it was closed just now
                start(done)

        review.jobs.start("all", "Predicting all", work, land)

    modelling.keep_predicting()
    start(0)
