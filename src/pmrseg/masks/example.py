"""What training works on: labelled cases, and the 2D examples that they give."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Self

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.checksum import array_checksum
from pmrseg.imaging.reslicing import Orientation, Reslicing, straight_plane
from pmrseg.imaging.scan import Scan
from pmrseg.imaging.stack_sample import StackSample
from pmrseg.imaging.units import Units

IGNORE_LABEL = 255  # the label of a pixel that is neither learned from nor scored
_CORRECTED_WEIGHT = 2


@dataclass(frozen=True)
class Identity:
    """Which image a case is, whose, and how it was taken."""

    image: str  # a checksum of the pixels, by which a model's card remembers it
    patient: str  # never stored: a card holds only its `patient_code`
    plane: Orientation | None = None  # in which a volume was acquired, unless it is slanted

    @classmethod
    def of(cls, scan: Scan, sub_folder: str) -> Self:
        """Take the patient from the scan's tags, or else from its sub-folder's name."""
        image = f"{array_checksum(scan.pixels):08x}"
        return cls(image, scan.patient or PurePath(sub_folder).name or image, straight_plane(scan))


def patient_code(patient: str) -> str:
    """Reduce a patient's ID to 16 bits, which countless other IDs share.

    A longer hash could be reversed by trying every ID. A chance match only keeps a new patient
    out of the validation cases.
    """
    return hashlib.sha256(patient.encode(errors="backslashreplace")).hexdigest()[:4]


@dataclass(frozen=True)
class Example:
    """One plane with its labels."""

    picture: np.ndarray  # (H, W) or (H, W, 3), any numeric type
    labels: np.ndarray  # (H, W) class numbers, 0 = background
    weight: float = 1.0  # how often training draws it, relative to the others
    corrected: np.ndarray | None = None  # (H, W): where a person changed the prediction
    stack: StackSample | None = None  # of the stack that it is a plane of
    identity: Identity | None = None  # of its case, where that was not known before reading it
    units: Units = field(default_factory=Units)  # of its case

    @property
    def objects(self) -> np.ndarray:
        """Where the labels are of some class."""
        return np.asarray((self.labels > 0) & (self.labels != IGNORE_LABEL))

    def detached(self) -> Example:
        """Copy the example, so that it does not keep the rest of its volume in memory."""
        return replace(self, picture=self.picture.copy(), labels=self.labels.copy(), corrected=None)


def examples_of(
    scan: Scan,
    labels: np.ndarray,
    plane: Orientation | None = None,
    corrected: np.ndarray | None = None,
    identity: Identity | None = None,
) -> list[Example]:
    """Cut a labelled scan into examples, leaving out the planes that have no label at all.

    `labels` and `corrected` have the shape of the scan's mask. A volume is resliced to `plane`.
    """
    reslicing = Reslicing.of(scan, plane)
    if reslicing.changed:
        # What lies outside the source becomes 0, which has to mean the ignore label.
        labels = IGNORE_LABEL - reslicing.forward(IGNORE_LABEL - labels)
        corrected = None if corrected is None else reslicing.forward(corrected.view(np.uint8)) > 0
        scan = reslicing.scan
    stack, examples = StackSample.of(scan), []
    for index in scan.planes():
        if labels[index].min() == IGNORE_LABEL:
            continue
        example = Example(
            scan.picture(index), labels[index], stack=stack, identity=identity, units=scan.units
        )
        if corrected is not None and corrected[index].any():
            example = replace(example, weight=_CORRECTED_WEIGHT, corrected=corrected[index])
        examples.append(example)
    return examples


# Reads a case's pixels anew on each call, which bounds memory. It may give no example.
type ReadExamples = Callable[[], Iterable[Example]]


@dataclass(frozen=True)
class LabelledCase:
    """A case with a trusted mask.

    In a large set most cases are not read until training needs them. Those have no identity, and
    their examples carry it instead.
    """

    case: Case
    identity: Identity | None
    read: Callable[[Orientation | None], Iterable[Example]]  # ends in `examples_of`
    plane: Orientation | None = None  # in which its examples are cut

    def examples(self) -> list[Example]:
        """Read the case's examples from its files."""
        return list(self.read(self.plane))

    def identified_examples(self) -> tuple[Identity | None, list[Example]]:
        """Read the case, and give its identity with its examples."""
        examples = self.examples()
        if self.identity is None and examples:
            return examples[0].identity, examples
        return self.identity, examples


def cut_in(cases: Iterable[LabelledCase], plane: Orientation | None) -> list[LabelledCase]:
    """Have the cases cut their examples in one anatomical plane, or with None as shown."""
    return [replace(case, plane=plane) for case in cases]


def evenly_spread[T](items: Sequence[T], most: float) -> Sequence[T]:
    """Take up to about `most` of the items, at even steps and away from the ends."""
    step = max(1, math.ceil(len(items) / most))
    return items[min(step, len(items)) // 2 :: step]
