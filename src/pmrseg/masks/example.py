"""What training works on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.checksum import array_checksum
from pmrseg.imaging.scan import Index, Scan

IGNORE_LABEL = 255  # the label of a pixel that is neither learned from nor scored


@dataclass(frozen=True)
class Example:
    picture: np.ndarray  # (H, W) or (H, W, 3), any numeric type
    labels: np.ndarray  # (H, W) class numbers, 0 = background
    weight: float = 1.0  # how often training draws it, relative to the others
    corrected: np.ndarray | None = None  # (H, W): where a person changed the prediction

    @property
    def objects(self) -> np.ndarray:
        return np.asarray((self.labels > 0) & (self.labels != IGNORE_LABEL))

    def detached(self) -> Example:
        """A copy that does not keep the rest of its volume in memory."""
        return Example(self.picture.copy(), self.labels.copy())


def examples_in(scan: Scan, labels: np.ndarray, planes: Iterable[Index]) -> Iterator[Example]:
    return (Example(scan.picture(plane), labels[plane]) for plane in planes)


@dataclass(frozen=True)
class Identity:
    image: str  # a checksum of the pixels, by which a model's card remembers it
    patient: str

    @classmethod
    def of(cls, scan: Scan, sub_folder: str) -> Self:
        image = f"{array_checksum(scan.pixels):08x}"
        return cls(image, scan.patient or sub_folder or image)


@dataclass(frozen=True)
class LabelledCase:
    """A case with a trusted mask. Its pixels are read anew on each call, to bound memory."""

    case: Case
    identity: Identity
    examples: Callable[[], Iterable[Example]]
