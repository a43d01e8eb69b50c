"""What the numbers in a set of masks mean."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from pmrseg.core.classes import MAX_CLASSES
from pmrseg.core.errors import ImageError

type LabelKind = Literal["classes", "instances"]


def values_in(mask: np.ndarray) -> set[int]:
    """A mask's numbers, less the background."""
    return set(np.unique(mask[mask != 0]).tolist())


def as_classes(mask: np.ndarray, numbered: bool) -> np.ndarray:
    return (mask != 0).view(np.uint8) if numbered else mask


def counts_objects(mask: np.ndarray) -> bool:
    """Whether one mask alone has too many numbers for them to be classes."""
    return bool(mask.max() > MAX_CLASSES) and len(values_in(mask)) > MAX_CLASSES


def check_mask(mask: np.ndarray, shape: tuple[int, ...]) -> None:
    if mask.shape != shape or mask.dtype.kind not in "bui" or mask.min() < 0:
        raise ImageError(f"A mask of this image is whole numbers of shape {shape}.")


@dataclass(frozen=True)
class LabelScheme:
    kind: LabelKind
    class_of: Mapping[int, int]  # from each stored number to its class

    @classmethod
    def of(cls, values_by_mask: Iterable[set[int]], kind: LabelKind | None = None) -> Self:
        """Decided over all the masks: one alone may lack a class, or hold just two objects."""
        masks = list(values_by_mask)
        values = sorted(set().union(*masks))
        kind = kind or ("instances" if len(values) > MAX_CLASSES else "classes")
        if kind not in ("classes", "instances"):
            raise ImageError(f"Labels are 'classes' or 'instances', not '{kind}'.")
        if kind == "instances":
            return cls(kind, dict.fromkeys(values, 1))
        if len(values) > MAX_CLASSES:
            raise ImageError(
                f"The masks hold {len(values)} different numbers, and a model has at most "
                f"{MAX_CLASSES} classes."
            )
        if all(mask == {255} or max(mask, default=0) <= MAX_CLASSES for mask in masks):
            return cls(kind, {value: 1 if value == 255 else value for value in values})
        return cls(kind, {value: rank for rank, value in enumerate(values, start=1)})

    @property
    def classes(self) -> int:
        return max(self.class_of.values(), default=1)

    def apply(self, mask: np.ndarray) -> np.ndarray:
        """The mask as uint8 class numbers."""
        if self.classes == 1:
            return mask.astype(bool).view(np.uint8)
        classes = np.zeros(mask.shape, np.uint8)
        for value, number in self.class_of.items():
            classes[mask == value] = number
        return classes

    def describe(self) -> str:
        if self.kind == "instances":
            return "The masks were taken as instances of one class."
        taken = "one class" if self.classes == 1 else f"{self.classes} classes"
        moved = [f"{value} is class {n}" for value, n in self.class_of.items() if value != n]
        return f"The masks were taken as {taken}" + (f" ({', '.join(moved)})." if moved else ".")
