"""The cases that were opened, and how far each has got."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pmrseg.core.case import Case, common_folder, sub_folder
from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError, StorageError
from pmrseg.core.progress import OnProgress, each, ignore_progress
from pmrseg.io.listing import list_cases, with_unique_stems
from pmrseg.io.pairing import masks_among
from pmrseg.project.case_files import CaseFiles
from pmrseg.project.project_classes import read_classes
from pmrseg.project.record import CaseRecord, Effort
from pmrseg.project.training_set import Approved
from pmrseg.project.work_folder import Places

_NEW = CaseRecord()


def _is_to_do(record: CaseRecord) -> bool:
    return record.status not in ("approved", "skipped")


EVERY = "All"
FILTERS: dict[str, Callable[[CaseRecord], bool]] = {
    EVERY: lambda record: True,
    "To do": _is_to_do,
    "Edited": lambda record: record.status == "edited",
    "Approved": lambda record: record.teaches,
    "Skipped": lambda record: record.status == "skipped",
    "Flagged": lambda record: record.flagged,
}


@dataclass
class Worklist:
    cases: list[Case] = field(default_factory=list)
    records: list[CaseRecord] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    mask_files: int = 0  # that lie among the images, and are not listed as cases
    of_layers: bool = False
    classes: Classes = field(default_factory=Classes)  # where the user named them
    filter: str = EVERY
    least_sure_first: bool = False

    @classmethod
    def of_paths(cls, paths: Sequence[Path], on_progress: OnProgress = ignore_progress) -> Self:
        listing = list_cases(paths, on_progress=on_progress)
        masks = masks_among(listing.cases)
        worklist = cls(
            [c for c in listing.cases if c not in masks], [], listing.problems, len(masks)
        )
        if not worklist.cases:
            raise ImageError([*listing.problems, "There are no images in that folder."][0])
        worklist.read_records(on_progress)
        return worklist

    def with_layer(self, case: Case) -> tuple[Worklist, int]:
        """Layers gather in one list, so that a model can learn from several."""
        cases = self.cases if self.of_layers else []
        files = [known.files for known in cases]
        if case.files in files:
            return self, files.index(case.files)
        worklist = Worklist(with_unique_stems([*cases, case]), of_layers=True)
        worklist.read_records()
        return worklist, len(cases)

    def read_records(self, on_progress: OnProgress = ignore_progress) -> None:
        places = Places()
        folders = (places.case_folder(case) for case in each(self.cases, on_progress))
        self.records = [CaseFiles(f).record() if f.is_dir() else _NEW for f in folders]
        try:
            self.classes = read_classes({case.folder for case in self.cases})
        except StorageError as error:
            self.problems.append(str(error))

    @property
    def root(self) -> Path:
        return common_folder(self.cases)

    def shown(self, current: int) -> list[int]:
        """The rows that pass the filter, and the current one, in the chosen order."""
        passes = FILTERS[self.filter]
        rows = [row for row, record in enumerate(self.records) if row == current or passes(record)]
        if self.least_sure_first:
            rows.sort(key=lambda row: 1 if (doubt := self.records[row].doubt) is None else -doubt)
        return rows

    def next_to_do(self, after: int) -> int | None:
        """With -1, the first."""
        rows = self.shown(after)
        if after in rows:
            rows = rows[rows.index(after) + 1 :] + rows[: rows.index(after)]
        return next((row for row in rows if _is_to_do(self.records[row])), None)

    def efforts(self) -> list[Effort]:
        """Of the approved masks, in the order of their approval."""
        found = (record.effort for record in self.records if record.approved and record.effort)
        return sorted(found, key=lambda effort: effort.time)

    def teaching(self) -> list[tuple[Case, CaseRecord]]:
        """The cases that are approved, wholly or in part."""
        return [row for row in zip(self.cases, self.records, strict=True) if row[1].teaches]

    def approved(self) -> list[Approved]:
        places, root = Places(), self.root
        return [
            Approved(case=case, work=places.case_folder(case), sub_folder=sub_folder(case, root))
            for case, _ in self.teaching()
        ]
