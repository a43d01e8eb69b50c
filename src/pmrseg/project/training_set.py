"""What a person approved, which is all that a project's models are trained on."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from pmrseg.core.case import Case, common_folder, sub_folder
from pmrseg.core.classes import Classes
from pmrseg.core.errors import TrainingError, collecting
from pmrseg.core.record import Record
from pmrseg.imaging.reslicing import Orientation
from pmrseg.masks.example import IGNORE_LABEL, Example, Identity, LabelledCase, examples_of
from pmrseg.project.class_list import relabelled
from pmrseg.project.project import Project
from pmrseg.project.provenance import Provenance, class_labels, corrected
from pmrseg.project.record import CaseRecord
from pmrseg.project.saved import Saved, Source
from pmrseg.project.storage.case_store import CaseStore, StoredArray
from pmrseg.project.storage.locations import Locations
from pmrseg.project.storage.migration import read_old_classes
from pmrseg.project.storage.work_folder import WorkFolder

_FIRST_PIXELS = 2**27  # are read before training starts, and the rest while it runs


class ApprovedCase(Record):
    """Where another process, or a later round, finds a case and its work."""

    case: Case
    work: Path  # the folder of its store
    sub_folder: str = ""  # which stands for its patient, if the image names none
    old_classes: Classes = Classes()  # see `WorkFolder`
    pixels: int | None = None  # their checksum, by which it is known under another name

    def store(self) -> CaseStore:
        """Return the store that holds its mask."""
        return CaseStore(WorkFolder(self.work.parents[1], self.old_classes), self.work.name)

    def relocated(self) -> Self:
        """Return this case with its work where the user keeps it now."""
        folder = Locations().work_folder(self.case.folder)
        old_classes = self.old_classes if self.old_classes.names else read_old_classes([folder])
        store = CaseStore(WorkFolder(folder, old_classes), self.case.key)
        return self.model_copy(update={"work": store.path, "old_classes": old_classes})


def approved_cases(project: Project) -> dict[int, ApprovedCase]:
    """Return, by row, each case of which anything is approved."""
    root, approved = common_folder(project.cases), {}
    for row, record in enumerate(project.records):
        if record.has_approval:
            case, store = project.cases[row], project.stores[row]
            approved[row] = ApprovedCase(
                case=case,
                work=store.path,
                sub_folder=sub_folder(case, root),
                old_classes=store.folder.old_classes,
                pixels=record.image.pixels if record.image else None,
            )
    return approved


def rows_of(cases: Sequence[ApprovedCase], project: Project) -> list[int | None]:
    """Return the row that each case has in a project, under any name, or None if it has none."""
    by_files = {case.files: row for row, case in enumerate(project.cases)}
    by_pixels: dict[int | None, int] = {
        record.image.pixels: row for row, record in enumerate(project.records) if record.image
    }
    return [by_files.get(each.case.files, by_pixels.get(each.pixels)) for each in cases]


def classes_to_learn(project: Project, parent: Classes) -> Classes:
    """Return the classes that the user named or approved, and the parent's if they are related."""
    wanted = {name.casefold() for name in project.class_list.permanent_names()}
    for record in project.records:
        if record.has_approval:
            wanted.update(name.casefold() for name in record.marked_classes())
    names, colours = [], []
    for label, name in enumerate(project.classes.names, start=1):
        if name.casefold() in wanted:
            names.append(name)
            colours.append(project.classes.colour(label))
    return Classes(names=tuple(names), colours=tuple(colours)).including_related(parent)


class TrainingSet:
    """Approved cases for training, whose labels stand for `classes`.

    Once `first_pixels` have been read, the other cases are left until training draws them.
    """

    def __init__(
        self,
        approved: Sequence[ApprovedCase],
        classes: Classes,
        first_pixels: float = _FIRST_PIXELS,
    ) -> None:
        self.classes = classes
        self.highest_label = 1
        self._problems: list[str] = []
        found, pixels = {}, 0
        # Neighbouring files are alike, so those that are read first come from all over.
        for index in np.random.default_rng(0).permutation(len(approved)).tolist():
            each, identity = approved[index], None
            with collecting(self._problems, each.case.about):
                if pixels < first_pixels:
                    saved = _read_intact(each)
                    record, identity = saved.record, Identity.of(saved.scan, each.sub_folder)
                    pixels += math.prod(saved.scan.mask_shape)
                else:
                    record, _ = each.store().read_record()
                if record.has_approval:
                    found[index] = self._labelled(each, record, identity)
        self.cases = [found[index] for index in sorted(found)]
        if not self.cases:
            raise TrainingError(
                " ".join(["No approved mask is left to learn from.", *self._problems[:1]])
            )

    @property
    def left_out(self) -> list[str]:
        """One sentence for each case that could not be used."""
        return list(dict.fromkeys(self._problems))

    def _labelled(
        self, approved: ApprovedCase, record: CaseRecord, identity: Identity | None
    ) -> LabelledCase:
        for name in record.marked_classes():
            self.highest_label = max(self.highest_label, self.classes.label_of(name) or 0)

        def read(plane: Orientation | None) -> list[Example]:
            with collecting(self._problems, approved.case.about):
                saved = _read_intact(approved)
                labels, corrections = _approved_labels(saved, self.classes)
                own = identity or Identity.of(saved.scan, approved.sub_folder)
                return examples_of(saved.scan, labels, plane, corrections, own)
            return []

        return LabelledCase(approved.case, identity, read)


def _read_intact(approved: ApprovedCase) -> Saved:
    saved = Saved.read(Source.read(approved.case), approved.store())
    saved.require_intact()
    return saved


def _approved_labels(saved: Saved, classes: Classes) -> tuple[np.ndarray, np.ndarray]:
    """Return a mask with IGNORE_LABEL wherever it is not approved, and where it was corrected."""
    record, arrays = saved.record, saved.arrays
    labels = np.full(saved.scan.mask_shape, IGNORE_LABEL, np.uint8)
    corrections = np.zeros(labels.shape, bool)
    for number, index in enumerate(saved.scan.planes()):
        known = record.approved_in_plane(number, labels.shape[-2:])
        if not known.any():
            continue
        provenance = arrays[StoredArray.PROVENANCE].plane(number)
        known &= provenance != Provenance.IGNORED
        own = class_labels(arrays[StoredArray.MASK].plane(number), record.instance_label)
        labels[index][known] = relabelled(own, record.classes, classes)[known]
        # A mask that was painted from nothing says nothing of a model's mistakes.
        if StoredArray.PREDICTION in arrays:
            corrections[index] = corrected(provenance) & known
    return labels, corrections
