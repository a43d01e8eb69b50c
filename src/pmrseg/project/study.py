"""Measuring many cases, from their project or from a folder of masks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError, collecting
from pmrseg.core.files import PathLike, refuse_existing, require_writable, write_atomically
from pmrseg.core.progress import OnProgress, ignore_progress, subrange
from pmrseg.io.dataset import Dataset
from pmrseg.io.listing import list_cases
from pmrseg.io.masks.interpretation import MaskOptions
from pmrseg.io.overlay import overlay
from pmrseg.masks.labels import LabelKind
from pmrseg.measurement.report import FILES, PICTURE_PX, Sheet, as_jpeg, encode_report
from pmrseg.measurement.ruler import checked_spacing
from pmrseg.project.project import Project
from pmrseg.project.saved import FinishedMask, Saved, Source


@dataclass
class Study:
    """The measurements of many cases.

    It gathers a sheet of measurements for each case, and then writes them all.
    """

    names: tuple[str, ...] = ()  # for the labels 1, 2, ..., in the place of their own
    spacing_mm: tuple[float, ...] | None = None  # for the images that have none
    sheets: list[Sheet] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one sentence for each case that failed
    remarks: list[str] = field(default_factory=list)
    _rows: list[int] = field(default_factory=list)  # of each sheet's case, in the whole list
    _cases: int = 0

    def add_project(self, project: Project, rows: Sequence[int], on_progress: OnProgress) -> None:
        """Measure those of the rows that have a mask, and that were not skipped."""
        self._cases += len(rows)
        renamed = dict(zip(project.classes.names, self.names, strict=False))
        for done, row in enumerate(rows):
            case = project.cases[row]
            if project.records[row].status in ("new", "skipped"):
                continue
            with collecting(self.problems, case.about):
                saved = Saved.read(Source.read(case), project.stores[row])
                mask, record = saved.finished_mask(project.classes), saved.record
                names = tuple(renamed.get(name, name) for name in mask.classes.names)
                if not mask.instances:
                    names += self.names[len(names) :]
                mask = replace(mask, classes=mask.classes.model_copy(update={"names": names}))
                model = record.model.name if record.model else ""
                report = subrange(on_progress, done, len(rows))
                self._add(row, case.name, mask, record.approval, model, report)
                self.remarks += [f"{case.name}: {text}" for text in mask.scan.warnings]

    def add_masks(self, dataset: Dataset, on_progress: OnProgress) -> None:
        """Measure masks that were not made in a project."""
        self._cases += len(dataset)
        self.problems += dataset.problems
        self.remarks += dataset.remarks()
        for row, (case, scan, found) in enumerate(dataset.read()):
            with collecting(self.problems, case.about):
                warned = replace(scan, warnings=scan.warnings + found.warnings)
                mask = FinishedMask(found.labels, warned, found.classes, found.instances, False)
                mask = replace(mask, ignored=found.ignored)
                report = subrange(on_progress, row, len(dataset))
                self._add(row, case.name, mask, "unknown", "", report)

    def write(self, out: Path, anonymous: bool) -> None:
        """Write the tables and the report. With `anonymous`, a case is known by its row."""
        if not self.sheets:
            raise ImageError(
                next(iter(self.problems), "No image has a mask to measure: predict first.")
            )
        sheets = [
            replace(sheet, name=f"case {row + 1}") if anonymous else sheet
            for row, sheet in zip(self._rows, self.sheets, strict=True)
        ]
        for name, content in encode_report(sheets, self._cases - len(sheets)).items():
            write_atomically(out / name, content)

    def _add(
        self,
        row: int,
        name: str,
        mask: FinishedMask,
        approved: str,
        model: str,
        on_progress: OnProgress,
    ) -> None:
        if not (mask.spacing_mm or mask.scan.spacing_mm):
            mask = replace(mask, spacing_mm=self.spacing_mm)
        found = mask.measure(on_progress)
        picture = as_jpeg(overlay(mask.labels, mask.scan, mask.classes, PICTURE_PX))
        self.sheets.append(Sheet(name, approved, model, found, picture))
        self._rows.append(row)


def measure_files(
    images: PathLike,
    out: PathLike,
    *,
    masks: PathLike | None = None,
    classes: Sequence[str] = (),
    labels: MaskOptions | LabelKind | None = None,
    pixel_mm: float | None = None,
    anonymous: bool = False,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Study:
    """Measure a folder's masks, and write measurements.csv, objects.csv and report.html.

    Parameters
    ----------
    images : path
        An image, or a folder of images.
    out : path
        The folder for the three files.
    masks : path, optional
        A folder of masks. Without it, the masks that were made in the panel are measured.
    classes : sequence of str
        Names for the labels 1, 2, ...
    labels : MaskOptions or {"classes", "instances"}, optional
        What the numbers in `masks` mean.
    pixel_mm : float, optional
        The width of a pixel in millimetres, for the images whose files give none.
    anonymous : bool
        Whether to number the cases instead of naming them.
    overwrite : bool
        Whether files in `out` may be replaced.
    on_progress : callable
        It is called with a `Progress` now and then.

    Returns
    -------
    Study
        It has a sheet for each case that was measured, and a sentence for each that failed.
    """
    for name in FILES:
        refuse_existing(Path(out) / name, overwrite)
    spacing = None if pixel_mm is None else checked_spacing((pixel_mm, pixel_mm))
    listing, study = list_cases([Path(images)]), Study(Classes.named(classes).names, spacing)
    if masks:
        dataset = Dataset.open(listing, [Path(masks)], MaskOptions.of(labels, classes))
        require_writable(Path(out))
        study.add_masks(dataset, on_progress)
    else:
        project = Project([Path(images)], listing)
        study.problems += project.problems
        study.remarks += project.damage
        require_writable(Path(out))
        study.add_project(project, range(len(project.cases)), on_progress)
    study.write(Path(out), anonymous)
    return study
