"""Masks into the project, and out of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pmrseg.core.errors import ImageError, collecting
from pmrseg.core.files import FileSet
from pmrseg.core.progress import OnProgress, Progress, each, subrange
from pmrseg.core.words import counted
from pmrseg.io.dataset import Dataset
from pmrseg.io.export import mask_path, refuse_source
from pmrseg.io.listing import Listing
from pmrseg.jobs.job import JobKind
from pmrseg.project.project import Project
from pmrseg.project.record import Fingerprint
from pmrseg.project.saved import Saved, Source
from pmrseg.session.editing.replacing import take_import
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review


def import_masks(review: Review, folder: Path) -> None:
    """Pair a folder's masks with the open images. A case that a person worked on keeps its own."""

    def work(on_progress: OnProgress) -> Notice:
        return _import(review, folder, on_progress)

    def finish(notice: Notice) -> None:
        review.tell(notice)
        review.go_to(review.index)

    review.put_away()
    review.jobs.start(JobKind.IMPORT, "Importing masks", work, finish)


def _import(review: Review, folder: Path, on_progress: OnProgress) -> Notice:
    project = review.project
    surveying, importing = subrange(on_progress, 0, 2), subrange(on_progress, 1, 2)
    dataset = Dataset.open(Listing(project.cases), [folder], on_progress=surveying)
    rows = {case: row for row, case in enumerate(project.cases)}
    imported, left_out = 0, [*dataset.problems, *dataset.unpaired]
    for done, (case, scan, mask) in enumerate(dataset.read()):
        importing(Progress(done / len(dataset)))
        source = Source(case, scan, Fingerprint.of(scan))
        with collecting(left_out, case.about):
            with review.borrowed(project, rows[case], source) as opened:
                assert opened, "no case is open during an import"
                if opened.has_human_work():
                    raise ImageError(f"{case.name} keeps the mask that was worked on here.")
                take_import(opened, mask.labels, mask.classes, mask.instances, mask.ignored)
            imported += 1
    text = f"Imported {counted(imported, 'mask')}, to check and approve."
    text += f" {dataset.interpretation.describe()}"
    if left_out:
        return Notice(f"{text} Some files were left out.", "warning", tuple(left_out))
    return Notice(text)


@dataclass
class _Export:
    """One export of many masks, and how it went."""

    project: Project
    folder: Path
    format: str | None
    written: int = 0
    unapproved: int = 0
    existing: list[int] = field(default_factory=list)  # the rows whose files were not replaced
    problems: list[str] = field(default_factory=list)

    def write(self, rows: Sequence[int], overwrite: bool, on_progress: OnProgress) -> None:
        project, self.existing = self.project, []
        classes = project.classes
        images = FileSet(file for case in project.cases for file in case.files)
        for row in each(rows, on_progress):
            case = project.cases[row]
            if project.records[row].status == "new":
                continue
            with collecting(self.problems, case.about):
                saved = Saved.read(Source.read(case), project.stores[row])
                mask = saved.finished_mask(classes)
                path = mask_path(self.folder, case, saved.scan, self.format)
                refuse_source(path, images)
                if path.exists() and not overwrite:
                    self.existing.append(row)
                    continue
                mask.write(path, self.format, overwrite)
                self.written += 1
                self.unapproved += saved.record.status != "approved"

    def notice(self) -> Notice:
        text = f"Exported {counted(self.written, 'mask')} to {self.folder}."
        if self.unapproved:
            text += f" Not approved: {self.unapproved}."
        if self.existing:
            text += f" Left as they were: {counted(len(self.existing), 'file')}."
        return Notice.of_batch(text, self.problems)


def export_masks(
    review: Review,
    rows: Sequence[int],
    folder: Path,
    format: str | None,
    may_replace: Callable[[int], bool],
) -> None:
    """Write the rows that have a mask. `may_replace` is asked about files that exist already."""
    review.save()
    export = _Export(review.project, folder, format)

    def start(batch: Sequence[int], overwrite: bool) -> None:
        def work(on_progress: OnProgress) -> None:
            export.write(batch, overwrite, on_progress)

        review.jobs.start(JobKind.EXPORT, "Exporting", work, finish)

    def finish(_: None) -> None:
        if export.existing and may_replace(len(export.existing)):
            start(export.existing, overwrite=True)
        else:
            review.tell(export.notice())

    start(rows, overwrite=False)
