"""After a switch of model, predicting again the cases that nobody has touched."""

import numpy as np

from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, part
from pmrseg.core.words import counted
from pmrseg.session.modelling import Modelling
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review, hold
from pmrseg.store.case_files import CaseFiles
from pmrseg.store.record import ModelRef
from pmrseg.store.saved import Saved, Source
from pmrseg.store.work_folder import Places


def outdated(review: Review, modelling: Modelling) -> list[int]:
    """The rows whose mask is another model's, just as that made it."""
    current = modelling.model.card.id
    return [
        row
        for row, record in enumerate(review.worklist.records)
        if record.untouched and record.model and record.model.id != current
    ]


def renew(review: Review, modelling: Modelling) -> None:
    """One job a case, each landing on the review's thread, so that the user can go on working."""
    worklist, model, rows = review.worklist, modelling.model, outdated(review, modelling)
    renewed: list[int] = []
    problems: list[str] = []

    def start(done: int) -> None:
        if done == len(rows):
            text = f"Predicted {counted(len(renewed), 'image')} again."
            text += f" {len(problems)} could not be." * bool(problems)
            review.tell(Notice(text, "warning" if problems else "info", (*problems,)))
            return
        case = worklist.cases[rows[done]]

        def work(on_progress: OnProgress) -> tuple[Source, np.ndarray] | None:
            try:
                source = Source.read(case)
            except ImageError as error:
                problems.append(str(error))
                return None
            scan = Saved.read(source, CaseFiles(Places().case_folder(case))).scan
            return source, modelling.mask_of(scan, model, part(on_progress, done, len(rows)))

        def land(result: tuple[Source, np.ndarray] | None) -> None:
            if result and _take(review, rows[done], *result, ModelRef.of(model)):
                renewed.append(rows[done])
            start(done + 1)

        review.jobs.start("renew", "Predicting again", work, land)

    start(0)


def _take(review: Review, row: int, source: Source, mask: np.ndarray, model: ModelRef) -> bool:
    """Unless someone has touched the case meanwhile."""

    def take(case: OpenCase) -> bool:
        case.save()
        if taken := case.record.untouched and case.mask.shape == mask.shape:
            case.take_prediction(mask, model)
            review.worklist.records[row] = case.record
        return taken

    shown = review.open
    if shown and review.index == row:
        return take(shown)
    if shown and shown.source.case.folder == source.case.folder:  # whose lock is held already
        return take(OpenCase(source, shown.folder, CaseFiles(Places().case_folder(source.case))))
    folder, files = hold(source.case)
    try:
        return take(OpenCase(source, folder, files))
    finally:
        folder.release()
