"""The open mask's measurements, kept up to date, and those of all the cases."""

from collections.abc import Callable, Sequence
from pathlib import Path

from psygnal import Signal

from pmrseg.core.errors import collecting
from pmrseg.core.progress import OnProgress, each
from pmrseg.core.words import counted
from pmrseg.jobs.job import JobKind
from pmrseg.measurement.measurements import Measurements
from pmrseg.measurement.report import FILES
from pmrseg.measurement.ruler import checked_spacing
from pmrseg.project.saved import Source
from pmrseg.project.study import Study
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review


class Measuring:
    """The controller that measures the open mask.

    `found` holds the open mask's measurements, a moment after each change.
    """

    changed = Signal()

    def __init__(self, review: Review) -> None:
        self.found = Measurements()
        self._review = review
        self._measured: tuple[object, ...] = ()

    def update(self) -> None:
        """Measure again if anything has changed. Call it often, while somebody is looking."""
        review, case = self._review, self._review.open
        if self._measured[:1] != (case,):
            review.jobs.cancel(JobKind.MEASURE)
            self._measured = (case,)
            self._show(Measurements())
        if case is None or review.jobs.is_running(JobKind.MEASURE):
            return
        state = (case, case.live.revision, case.record, review.project.classes)
        if state == self._measured:
            return
        self._measured = state

        def work(on_progress: OnProgress) -> Measurements:
            return case.finished_mask(case.mask.copy()).measure(on_progress)

        review.jobs.start(JobKind.MEASURE, "Measuring", work, self._show)

    def _show(self, found: Measurements) -> None:
        self.found = found
        self.changed.emit()


def calibrate(review: Review, spacing_mm: tuple[float, ...] | None, everywhere: bool) -> None:
    """Set the open image's spacing, or with None go back to what its file says.

    `everywhere` sets it for the other images too, unless their file or a person has given theirs.
    """
    spacing = spacing_mm and checked_spacing(spacing_mm)
    review.require_open().annotate(spacing_mm=spacing, spacing_is_shared=everywhere)
    review.save()
    if not everywhere:
        return
    project, first_row = review.project, review.index
    calibrated, by_hand = [first_row], []
    problems: list[str] = []

    def work(on_progress: OnProgress) -> list[int]:
        on_screen = []
        for row in each(range(len(project.cases)), on_progress):
            case, record = project.cases[row], project.records[row]
            if record.spacing_mm and not record.spacing_is_shared:
                by_hand.append(row)
            elif row != first_row:
                with collecting(problems, case.about):
                    source = Source.read(case)
                    if source.scan.spacing_mm is None:
                        with review.open_offscreen(project, row, source) as other:
                            if other is None:
                                on_screen.append(row)
                            else:
                                other.annotate(spacing_mm=spacing, spacing_is_shared=True)
                                calibrated.append(row)
        return on_screen

    def finish(on_screen: list[int]) -> None:
        for row in on_screen:
            if review.open and review.open.row == row:
                review.open.annotate(spacing_mm=spacing, spacing_is_shared=True)
                calibrated.append(row)
            else:
                problems.append(f"{project.cases[row].name} was open just then.")
        text = f"Set the pixel size of {counted(len(calibrated), 'image')}."
        if by_hand:
            text += f" {counted(len(by_hand), 'image')} kept the size that you gave earlier."
        review.tell(Notice.of_batch(text, problems))

    review.jobs.start(JobKind.CALIBRATE, "Calibrating", work, finish)


def export_measurements(
    review: Review,
    rows: Sequence[int],
    folder: Path,
    anonymous: bool,
    may_replace: Callable[[int], bool],
) -> None:
    """Write the tables and the report. `may_replace` is asked about files that exist already."""
    review.save()
    existing = sum((folder / name).exists() for name in FILES)
    if existing and not may_replace(existing):
        return
    project, study = review.project, Study()

    def work(on_progress: OnProgress) -> None:
        study.add_project(project, rows, on_progress)
        study.write(folder, anonymous)

    def finish(_: None) -> None:
        text = f"Measured {counted(len(study.sheets), 'image')} into {folder}."
        review.tell(Notice.of_batch(text, study.problems))

    review.jobs.start(JobKind.EXPORT, "Measuring", work, finish)
