"""The open mask's measurements, kept up to date, and those of all the cases."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, each
from pmrseg.core.words import counted
from pmrseg.io.reading import read_case
from pmrseg.measurement.measurements import Measurements, checked_spacing, measure
from pmrseg.measurement.report import FILES
from pmrseg.project.study import Study
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review


class Measuring:
    def __init__(self, review: Review) -> None:
        self.found = Measurements()
        self._review = review
        self._state: tuple[object, ...] = ()

    def update(self) -> None:
        """To be called often, for as long as somebody looks at `found`."""
        review, case = self._review, self._review.open
        if self._state[:1] != (case,):
            review.jobs.cancel("measure")
            self.found, self._state = Measurements(), (case,)
        if case is None or "measure" in review.jobs.running:
            return
        record, names = case.record, case.record.class_names(review.worklist.classes)
        state = (case, case.revision, names, record.channel, record.spacing_mm)
        if state != self._state:
            self._state, scan = state, case.scan.read_as(channel=record.channel)

            def work(on_progress: OnProgress) -> Measurements:
                return measure(
                    scan, case.mask.copy(), classes=names, instances=case.live.baseline.numbered,
                    spacing_mm=record.spacing_mm, on_progress=on_progress,
                )  # fmt: skip

            review.jobs.start("measure", "Measuring", work, lambda got: setattr(self, "found", got))


def calibrate(review: Review, spacing_mm: tuple[float, ...] | None, everywhere: bool) -> None:
    """None goes back to what the file says. `everywhere` is for the images that give no spacing."""
    spacing = spacing_mm and checked_spacing(spacing_mm)
    review.require_open().annotate(spacing_mm=spacing)
    review.save()
    if not everywhere:
        return
    worklist = review.worklist

    def work(on_progress: OnProgress) -> int:
        count = 1
        for row, case in enumerate(each(worklist.cases, on_progress)):
            with suppress(ImageError):
                if read_case(case).spacing_mm is None:
                    with review.aside(case) as held:
                        if held:
                            record = held[1].record().model_copy(update={"spacing_mm": spacing})
                            held[1].write_record(record)
                            worklist.records[row], count = record, count + 1
        return count

    def finish(count: int) -> None:
        review.tell(Notice(f"Set the pixel size of {counted(count, 'image')}."))

    review.jobs.start("export", "Calibrating", work, finish)


def export_measurements(
    review: Review,
    cases: Sequence[Case],
    folder: Path,
    anonymous: bool,
    may_replace: Callable[[int], bool],
) -> None:
    review.save()
    if (existing := sum((folder / name).exists() for name in FILES)) and not may_replace(existing):
        return
    study = Study(review.worklist.classes)

    def work(on_progress: OnProgress) -> None:
        study.add_project(cases, on_progress)
        study.write(folder, anonymous)

    def finish(_: None) -> None:
        text = f"Measured {counted(len(study.sheets), 'image')} into {folder}."
        text += f" Failed: {len(study.problems)}." * bool(study.problems)
        review.tell(Notice(text, "warning" if study.problems else "info", (*study.problems,)))

    review.jobs.start("export", "Measuring", work, finish)
