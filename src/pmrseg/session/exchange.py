"""Masks into the project, and out of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError, PmrsegError, StorageError
from pmrseg.core.progress import OnProgress, Progress, each, subrange
from pmrseg.core.words import counted
from pmrseg.io.dataset import Dataset
from pmrseg.io.export import SourceFiles, mask_path, refuse_source, write_mask
from pmrseg.io.listing import Listing
from pmrseg.project.case_files import CaseFiles
from pmrseg.project.record import Fingerprint
from pmrseg.project.saved import Saved, Source
from pmrseg.project.work_folder import Places
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review


def import_masks(review: Review, folder: Path) -> None:
    """Pair a folder's masks with the open images. A case that a person worked on keeps its own."""

    def finish(notice: Notice) -> None:
        review.tell(notice)
        review.go_to(review.index)

    review.put_away()
    review.jobs.start("import", "Importing masks", lambda on: _import(review, folder, on), finish)


def _import(review: Review, folder: Path, on_progress: OnProgress) -> Notice:
    worklist = review.worklist
    dataset = Dataset.open(
        Listing(worklist.cases), [folder], on_progress=subrange(on_progress, 0, 2)
    )
    rows = {case: row for row, case in enumerate(worklist.cases)}
    imported, left_out = 0, [*dataset.problems, *dataset.unpaired]
    for done, (case, scan, mask) in enumerate(dataset.read()):
        subrange(on_progress, 1, 2)(Progress(done / len(dataset)))
        try:
            with review.aside(case) as held:
                assert held, "no case is open during an import"
                opened = OpenCase(Source(case, scan, Fingerprint.of(scan)), *held)
                if opened.has_human_work():
                    raise ImageError(f"{case.name} keeps the mask that was worked on here.")
                opened.take_mask(mask.labels, imported=True, numbered=mask.instances)
            worklist.records[rows[case]] = opened.record
            imported += 1
        except (ImageError, StorageError) as error:
            left_out.append(case.about(str(error)))
    reading = dataset.interpretation.describe()
    text = f"Imported {counted(imported, 'mask')}, to check and approve. {reading}"
    if left_out:
        return Notice(f"{text} Some files were left out.", "warning", tuple(left_out))
    return Notice(text)


@dataclass
class _Exported:
    written: int = 0
    unapproved: int = 0
    existing: list[Case] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def export_masks(
    review: Review,
    cases: Sequence[Case],
    folder: Path,
    format: str | None,
    may_replace: Callable[[int], bool],
) -> None:
    """Write the cases that have a mask. `may_replace` is asked about files that exist already."""
    review.save()
    images, classes, result = review.worklist.cases, review.worklist.classes, _Exported()

    def start(batch: Sequence[Case], overwrite: bool) -> None:
        def work(on_progress: OnProgress) -> None:
            sources = SourceFiles(file for case in images for file in case.files)
            for case in each(batch, on_progress):
                try:
                    _export(case, folder, format, classes, overwrite, sources, result)
                except PmrsegError as error:
                    result.problems.append(case.about(str(error)))

        review.jobs.start("export", "Exporting", work, finish)

    def finish(_: None) -> None:
        existing, result.existing = result.existing, []
        if existing and may_replace(len(existing)):
            start(existing, overwrite=True)
            return
        text = f"Exported {counted(result.written, 'mask')} to {folder}."
        if result.unapproved:
            text += f" Not approved: {result.unapproved}."
        if existing:
            text += f" Left as they were: {counted(len(existing), 'file')}."
        if result.problems:
            text += f" Failed: {len(result.problems)}. {result.problems[0]}"
        review.tell(Notice(text, "warning" if result.problems else "info", (*result.problems,)))

    start(cases, overwrite=False)


def _export(
    case: Case,
    folder: Path,
    format: str | None,
    classes: Classes,
    overwrite: bool,
    sources: SourceFiles,
    result: _Exported,
) -> None:
    files = CaseFiles(Places().case_folder(case))
    if files.record().status == "new":
        return
    saved, mask = Saved.with_sound_mask(case, files)
    path, record = mask_path(folder, case, saved.scan, format), saved.record
    refuse_source(path, sources)
    if path.exists() and not overwrite:
        result.existing.append(case)
        return
    write_mask(
        path,
        mask,
        saved.scan,
        format=format,
        classes=record.class_names(classes),
        colours=classes.colours,
        instances=record.numbered,
        reviewed=record.status in ("edited", "approved"),
        overwrite=overwrite,
    )
    result.written += 1
    result.unapproved += record.status != "approved"
