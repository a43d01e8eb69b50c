"""Measuring many cases, from their project or from a folder of masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.classes import Classes, class_names
from pmrseg.core.errors import ImageError
from pmrseg.core.files import PathLike, refuse_existing, require_writable, write_atomically
from pmrseg.core.progress import OnProgress, ignore_progress, subrange
from pmrseg.imaging.scan import Scan
from pmrseg.io.dataset import Dataset
from pmrseg.io.listing import list_cases
from pmrseg.io.masks.interpretation import Labels
from pmrseg.io.overlay import overlay
from pmrseg.io.pairing import masks_among
from pmrseg.masks.labels import LabelKind
from pmrseg.measurement.measurements import checked_spacing, measure
from pmrseg.measurement.report import FILES, PICTURE_PX, Sheet, as_jpeg, encode_report
from pmrseg.project.case_files import CaseFiles
from pmrseg.project.project_classes import read_classes
from pmrseg.project.record import CaseRecord
from pmrseg.project.saved import Saved
from pmrseg.project.work_folder import Places


@dataclass
class Study:
    """Gathers a sheet for each case, and then writes them all."""

    classes: Classes  # where the user named them
    spacing_mm: Sequence[float] | None = None  # for the images that have none
    sheets: list[Sheet] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one sentence for each case that failed
    remarks: list[str] = field(default_factory=list)
    _rows: list[int] = field(default_factory=list)  # of each sheet's case
    _cases: int = 0

    def add_project(self, cases: Sequence[Case], on_progress: OnProgress) -> None:
        """The cases that have a mask, less those that were skipped."""
        places = Places()
        for case, report in self._each(cases, on_progress):
            files = CaseFiles(places.case_folder(case))
            if files.record().status not in ("new", "skipped"):
                try:
                    saved, mask = Saved.with_sound_mask(case, files)
                    self._add(case, saved.scan, mask, saved.record, saved.record.approval, report)
                except ImageError as error:
                    self.problems.append(case.about(str(error)))

    def add_masks(self, dataset: Dataset, on_progress: OnProgress) -> None:
        self.problems += dataset.problems
        self.remarks += dataset.remarks()
        self.classes = dataset.classes
        reports = self._each([image for image, _ in dataset.pairs], on_progress)
        for (case, scan, mask), (_, report) in zip(dataset.read(), reports, strict=True):
            try:
                warned = replace(scan, warnings=scan.warnings + mask.warnings)
                record = CaseRecord(numbered=mask.instances)
                self._add(case, warned, mask.labels, record, "unknown", report)
            except ImageError as error:
                self.problems.append(case.about(str(error)))

    def write(self, out: Path, anonymous: bool) -> None:
        if not self.sheets:
            raise ImageError([*self.problems, "No image has a mask to measure: predict first."][0])
        sheets = [
            replace(sheet, name=f"case {row}") if anonymous else sheet
            for row, sheet in zip(self._rows, self.sheets, strict=True)
        ]
        for name, content in encode_report(sheets, self._cases - len(sheets)).items():
            write_atomically(out / name, content)

    def _each(self, cases: Sequence[Case], on: OnProgress) -> Iterator[tuple[Case, OnProgress]]:
        for done, case in enumerate(cases):
            self._cases += 1
            yield case, subrange(on, done, len(cases))

    def _add(
        self,
        case: Case,
        scan: Scan,
        mask: np.ndarray,
        record: CaseRecord,
        approved: str,
        on_progress: OnProgress,
    ) -> None:
        found = measure(
            scan,
            mask,
            classes=class_names(record.class_names(self.classes), 1),
            instances=record.numbered,
            spacing_mm=record.spacing_mm or (None if scan.spacing_mm else self.spacing_mm),
            on_progress=on_progress,
        )
        picture = as_jpeg(overlay(mask, scan, self.classes, PICTURE_PX))
        model = record.model.name if record.model else ""
        self.sheets.append(Sheet(case.name, approved, model, found, picture))
        self._rows.append(self._cases)


def measure_files(
    images: PathLike,
    out: PathLike,
    *,
    masks: PathLike | None = None,
    classes: Sequence[str] = (),
    labels: Labels | LabelKind | None = None,
    pixel_mm: float | None = None,
    anonymous: bool = False,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Study:
    """Write measurements.csv, objects.csv and report.html into `out`.

    Without `masks`, those are measured that were made in the panel. `pixel_mm` is for images whose
    files give no spacing. With `anonymous`, cases are numbered in place of their names.
    """
    for name in FILES:
        refuse_existing(Path(out) / name, overwrite)
    spacing = None if pixel_mm is None else checked_spacing((pixel_mm, pixel_mm))
    listing, named = list_cases([Path(images)]), Classes.named(classes)
    if masks:
        study = Study(named, spacing)
        dataset = Dataset.open(listing, [Path(masks)], Labels.of(labels, classes))
        require_writable(Path(out))
        study.add_masks(dataset, on_progress)
    else:
        among = masks_among(listing.cases)
        cases = [case for case in listing.cases if case not in among]
        own = named if classes else read_classes({case.folder for case in cases})
        study = Study(own, spacing, problems=listing.problems)
        require_writable(Path(out))
        study.add_project(cases, on_progress)
    study.write(Path(out), anonymous)
    return study
