"""Predicting many cases in the background, while the user goes on working."""

from pmrseg.core.errors import collecting
from pmrseg.core.progress import OnProgress, subrange
from pmrseg.core.words import counted
from pmrseg.jobs.job import JobKind
from pmrseg.models.library import ModelEntry
from pmrseg.project.prediction import Prediction
from pmrseg.project.project import Project
from pmrseg.project.record import ModelRef
from pmrseg.project.saved import Source
from pmrseg.session.editing.replacing import take_prediction
from pmrseg.session.models.prediction import Predicting
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review


def unpredicted(project: Project, model: ModelEntry) -> list[int]:
    """Return the rows that have no mask, or another model's that nobody has touched."""
    reference = ModelRef.of(model)
    return [
        row for row, record in enumerate(project.records) if record.needs_prediction_by(reference)
    ]


def predict_all(review: Review, predicting: Predicting) -> None:
    """Predict the `unpredicted` cases, from the open one on.

    Each case is a job of its own, so that the open one is only changed on the review's thread.
    """
    review.save()
    project, model = review.project, predicting.picker.use()
    rows = unpredicted(project, model)
    rows.sort(key=lambda row: (row - review.index) % len(project.cases))
    predicted: list[int] = []
    problems: list[str] = []

    def take(case: OpenCase, prediction: Prediction) -> None:
        case.save()
        if case.record.needs_prediction_by(ModelRef.of(model)):
            take_prediction(case, prediction)
            predicted.append(case.row)

    def start(done: int) -> None:
        if done == len(rows):
            text = f"Predicted {counted(len(predicted), 'image')}."
            review.tell(Notice.of_batch(text, problems))
            predicting.pass_on_warnings()
            return
        row = rows[done]

        def work(on_progress: OnProgress) -> Prediction | None:
            """Return the prediction only if its case is on screen."""
            report = subrange(on_progress, done, len(rows))
            with collecting(problems, project.cases[row].about):
                source, record = Source.read(project.cases[row]), project.records[row]
                prediction = predicting.prediction_for(source, record, model, report, True)
                with review.open_offscreen(project, row, source) as case:
                    if case is None:
                        return prediction
                    problems.extend(case.warnings)
                    if not case.needs_recheck:
                        take(case, prediction)
            return None

        def land(prediction: Prediction | None) -> None:
            if prediction is None:
                start(done + 1)
            elif review.open and review.open.row == row:
                with collecting(problems, project.cases[row].about):
                    take(review.open, prediction)
                    predicting.predicted.emit()
                start(done + 1)
            else:  # it was closed just now
                start(done)

        review.jobs.start(JobKind.PREDICT_ALL, "Predicting all", work, land)

    predicting.keep_predicting()
    start(0)
