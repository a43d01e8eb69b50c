"""What a person approved, which is all that the panel ever trains on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pmrseg.core.case import Case
from pmrseg.core.errors import PmrsegError, TrainingError
from pmrseg.core.example import Example, examples_in
from pmrseg.core.labels import LabelScheme, values_in
from pmrseg.store.case_files import CaseFiles
from pmrseg.store.saved import Saved, Source


@dataclass(frozen=True)
class ApprovedCases:
    """Holds no pixels: each pass reads the files again, so memory does not grow with the set."""

    cases: list[tuple[Case, Path]]  # each with the folder of its work
    scheme: LabelScheme
    left_out: list[str]

    @classmethod
    def open(cls, candidates: Sequence[tuple[Case, Path]]) -> Self:
        cases, values, left_out = [], [], []
        for case, folder in candidates:
            try:
                saved = Saved.read(Source.read(case), CaseFiles(folder))
            except PmrsegError as error:
                left_out.append(str(error))
                continue
            if saved.trouble:
                left_out.append(saved.trouble)
            elif saved.mask is not None and (planes := saved.approved_planes()):
                cases.append((case, folder))
                values += [values_in(saved.mask[plane]) for plane in planes]
        if not cases:
            raise TrainingError(
                " ".join(["No approved mask is left to learn from.", *left_out[:1]])
            )
        return cls(cases, LabelScheme.of(values), left_out)

    def examples(self) -> Iterator[Example]:
        for case, folder in self.cases:
            saved = Saved.read(Source.read(case), CaseFiles(folder))
            if saved.mask is not None:
                labels = self.scheme.apply(saved.mask)
                yield from examples_in(saved.scan, labels, saved.approved_planes())
