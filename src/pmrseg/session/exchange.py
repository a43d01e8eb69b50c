"""Masks into the project, and out of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError, collecting
from pmrseg.core.files import FileSet
from pmrseg.core.progress import OnProgress, each
from pmrseg.core.words import counted
from pmrseg.io.export import mask_path, refuse_source
from pmrseg.io.listing import Listing
from pmrseg.io.masks.interpretation import Interpretation, MaskOptions
from pmrseg.io.masks.survey import MaskSet
from pmrseg.jobs.job import JobKind
from pmrseg.project.project import Project
from pmrseg.project.saved import Saved, Source
from pmrseg.session.editing.replacing import take_import
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review


@dataclass(frozen=True)
class MaskImport:
    """A set of masks that was imported, and that can be imported again with another reading."""

    project: Project
    masks: MaskSet
    labels: MaskOptions  # what the user said about them
    known: Classes  # the project's classes before the first import
    kept_names: tuple[str, ...]  # those of them that stay, even if no mask uses them

    def interpretation(self) -> Interpretation:
        """Say how the masks are read."""
        return self.masks.interpret(self.labels, self.known)


def import_masks(
    review: Review,
    paths: Sequence[Path],
    labels: MaskOptions | None = None,
    then: Callable[[MaskImport], None] = lambda _: None,
) -> None:
    """Pair the masks in some files or folders with the open images, and import them.

    A case that a person worked on keeps its own mask. `then` is called after the import.
    """
    project = review.project

    def survey(on_progress: OnProgress) -> MaskSet:
        return MaskSet.survey(Listing(project.cases), paths, on_progress)

    def take(surveyed: MaskSet) -> None:
        kept = tuple(project.class_list.permanent_names())
        chosen = labels or MaskOptions()
        import_again(
            review, MaskImport(project, surveyed, chosen, project.classes, kept), then=then
        )

    review.save()
    review.jobs.start(JobKind.IMPORT, "Reading the masks", survey, take)


def import_again(
    review: Review,
    earlier: MaskImport,
    labels: MaskOptions | None = None,
    then: Callable[[MaskImport], None] = lambda _: None,
) -> None:
    """Import the same masks with another reading, whose classes replace the earlier one's."""
    if earlier.project is not review.project:
        raise ImageError("Those masks were imported for other images.")
    chosen = replace(earlier, labels=labels or earlier.labels)
    interpretation = chosen.interpretation()
    chosen.known.including(interpretation.classes)  # which refuses too many
    added = set(earlier.interpretation().classes.names) - set(earlier.kept_names)

    def work(on_progress: OnProgress) -> Notice:
        earlier.project.class_list.release(added)
        return _import(review, chosen, interpretation, on_progress)

    def finish(notice: Notice) -> None:
        review.go_to(review.index, then=lambda: review.tell(notice))
        then(chosen)

    review.close_and_clear()
    review.jobs.start(JobKind.IMPORT, "Importing masks", work, finish)


def _import(
    review: Review, chosen: MaskImport, interpretation: Interpretation, on_progress: OnProgress
) -> Notice:
    project, masks = chosen.project, chosen.masks
    rows = {case: row for row, case in enumerate(project.cases)}
    imported, left_out, warnings = 0, [*masks.problems, *masks.unpaired], []
    for case, mask_case in each(masks.pairs, on_progress):
        with collecting(left_out, case.about):
            with review.open_offscreen(project, rows[case], Source.read(case)) as opened:
                assert opened, "no case is open during an import"
                if opened.has_human_work():
                    raise ImageError(f"{case.name} keeps the mask that was worked on here.")
                mask = interpretation.read(mask_case, opened.scan)
                take_import(opened, mask.labels, mask.classes, mask.instances, mask.ignored)
                opened.annotate(import_warnings=mask.warnings)
            imported += 1
            warnings += [f"{case.name}: {warning}" for warning in mask.warnings]
    sentences = [f"Imported {counted(imported, 'mask')}, to check and approve."]
    sentences += [interpretation.describe(), *warnings[:1]]
    if left_out:
        sentences.append("Some files were left out.")
    details = (*left_out, *warnings)
    return Notice(" ".join(sentences), "warning" if details else "info", details)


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
    remarks: list[str] = field(default_factory=list)  # on what a format could not hold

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
                remarks = mask.write(path, self.format, overwrite)
                self.remarks += [f"{case.name}: {remark}" for remark in remarks]
                self.written += 1
                self.unapproved += saved.record.status != "approved"

    def notice(self) -> Notice:
        text = f"Exported {counted(self.written, 'mask')} to {self.folder}."
        if self.unapproved:
            text += f" Not approved: {self.unapproved}."
        if self.existing:
            text += f" Left as they were: {counted(len(self.existing), 'file')}."
        if self.remarks and not self.problems:
            text += f" {self.remarks[0]}"
        notice = Notice.of_batch(text, self.problems)
        return replace(notice, details=(*self.problems, *self.remarks))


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
