"""What a person approved, which is all that the panel ever trains on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.errors import PmrsegError, TrainingError
from pmrseg.core.record import Record
from pmrseg.imaging.reslicing import Plane
from pmrseg.imaging.scan import Index
from pmrseg.masks.example import IGNORE_LABEL, Example, Identity, LabelledCase, examples_of
from pmrseg.masks.labels import as_classes, values_in
from pmrseg.project.baseline import Baseline
from pmrseg.project.case_files import CaseFiles
from pmrseg.project.saved import Saved, Source


class Approved(Record):
    """Where to find a case and its work."""

    case: Case
    work: Path
    sub_folder: str = ""

    def saved(self) -> Saved:
        return Saved.read(Source.read(self.case), CaseFiles(self.work))


@dataclass(frozen=True)
class ApprovedCases:
    lessons: list[LabelledCase]
    highest_label: int
    left_out: list[str]

    @classmethod
    def open(cls, candidates: Sequence[Approved]) -> Self:
        usable, values, left_out = [], [], []
        for approved in candidates:
            try:
                saved = approved.saved()
            except PmrsegError as error:
                left_out.append(str(error))
                continue
            if saved.trouble:
                left_out.append(saved.trouble)
            elif found := [values_in(mask * known) for _, mask, known in _approved_in(saved)]:
                usable.append((approved, Identity.of(saved.scan, approved.sub_folder)))
                values += found
        if not usable:
            raise TrainingError(
                " ".join(["No approved mask is left to learn from.", *left_out[:1]])
            )
        lessons = [LabelledCase(a.case, who, partial(_examples, a)) for a, who in usable]
        return cls(lessons, max(set().union(*values), default=1), left_out)


def _approved_in(saved: Saved) -> Iterator[tuple[Index, np.ndarray, np.ndarray]]:
    """Each plane that counts, with its mask and the pixels of it that are approved."""
    whole = set(saved.record.approved)
    for number, plane in enumerate(saved.scan.planes()):
        parts = [part for part in saved.record.parts if part.plane == number]
        if saved.mask is not None and (parts or number in whole):
            known = np.full(saved.mask.shape[-2:], number in whole)
            for part in parts:
                known |= part.inside(known.shape)
            yield plane, as_classes(saved.mask[plane], saved.record.numbered), known


def _examples(approved: Approved, cut_in: Plane | None) -> list[Example]:
    saved = approved.saved()
    baseline = Baseline.read(CaseFiles(approved.work), saved.scan.mask_shape, saved.record)
    labels = np.full(saved.scan.mask_shape, IGNORE_LABEL, np.uint8)
    corrected = np.zeros(labels.shape, bool)
    for plane, mask, known in _approved_in(saved):
        assert saved.mask is not None
        labels[plane][known] = mask[known]
        # A mask that was imported or painted from nothing says nothing of a model's mistakes.
        if baseline.prediction is not None:
            corrected[plane] = baseline.corrections(saved.mask, plane) & known
    return examples_of(saved.scan, labels, cut_in, corrected)
