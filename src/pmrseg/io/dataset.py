"""Images with their existing masks, for measuring, evaluation and training."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np

from pmrseg.core.case import Case, sub_folder
from pmrseg.core.classes import Classes, class_names
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.imaging.reslicing import Orientation
from pmrseg.imaging.scan import Scan
from pmrseg.io.listing import Listing, list_cases
from pmrseg.io.masks.census import Census
from pmrseg.io.masks.interpretation import ImportedMask, Interpretation, MaskOptions
from pmrseg.io.masks.naming import is_made_up
from pmrseg.io.masks.survey import MaskSet, read_mask
from pmrseg.io.pairing import pair_masks
from pmrseg.io.reading import read_case
from pmrseg.masks.example import IGNORE_LABEL, Example, Identity, LabelledCase, examples_of
from pmrseg.masks.labels import LabelKind


class NewLabels(Exception):  # noqa: N818 - a discovery, not a fault
    """A mask that was read late changes what the set's numbers mean. Go on with `dataset`."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        self.dataset = dataset


@dataclass(frozen=True)
class Dataset:
    """A set of masks with one interpretation.

    It holds no pixels: each pass reads the files again, so memory does not grow with the set.
    """

    _masks: MaskSet
    _labels: MaskOptions

    @classmethod
    def open(
        cls,
        images: Listing,
        masks: Sequence[Path],
        labels: MaskOptions | LabelKind | None = None,
        on_progress: OnProgress = ignore_progress,
        most_pixels: float = math.inf,
    ) -> Self:
        """Pair the images with masks, and read them to settle what the masks' numbers mean.

        Reading stops after `most_pixels`. The other pairs are then checked as `labelled_cases`
        read them, which may raise `NewLabels`.
        """
        options = MaskOptions.of(labels)
        surveyed = MaskSet.survey(images, masks, on_progress, most_pixels)
        return cls(surveyed, options)

    @cached_property
    def interpretation(self) -> Interpretation:
        """What the masks' numbers mean."""
        return self._masks.interpret(self._labels)

    @property
    def classes(self) -> Classes:
        """The classes of the whole set."""
        return self.interpretation.classes

    @property
    def highest_label(self) -> int:
        """The last of the classes that the masks have."""
        names = (entry.name for entry in self.interpretation.entries if entry.role == "class")
        return max((self.classes.label_of(name) or 1 for name in names), default=1)

    def classes_for(self, model_names: Sequence[str]) -> Classes:
        """Give the classes for a model to learn, or none if its own names fit them better."""
        names = self.classes.names
        if not all(map(is_made_up, names)):
            return self.classes
        if names == class_names((), len(names)):
            return Classes()
        # A colour's or a grey level's name finds the same class again in a later round.
        if len(names) > len(model_names) or set(names) & set(model_names):
            return self.classes
        return Classes()

    @property
    def pairs(self) -> list[tuple[Case, Case]]:
        """Each image with its mask."""
        return self._masks.pairs

    @property
    def unpaired(self) -> list[str]:
        """A sentence for each image or mask that has no partner."""
        return self._masks.unpaired

    @property
    def problems(self) -> list[str]:
        """A sentence for each file that could not be read, and each mask that does not fit."""
        return self._masks.problems

    @property
    def identities(self) -> dict[Case, Identity]:
        """Whose the images are that were read on opening."""
        return self._masks.identities

    def remarks(self) -> list[str]:
        """Say how the masks were read, and what the user should know about the files."""
        return [self.interpretation.describe(), *self._masks.warnings, *self.unpaired]

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[tuple[Case, Scan, np.ndarray]]:
        """Give each case with its scan, and its labels: those of classes, or numbered objects."""
        for case, scan, mask in self.read():
            yield case, scan, mask.labels

    def read(self) -> Iterator[tuple[Case, Scan, ImportedMask]]:
        """Give each case with its scan, and all that is known of its mask."""
        for image, mask in self.pairs:
            scan = read_case(image)
            yield image, scan, self.interpretation.read(mask, scan)

    def examples(self) -> Iterator[Example]:
        """Give every plane of every case."""
        for case in self.labelled_cases():
            yield from case.examples()

    def labelled_cases(self, regions: Path | None = None) -> list[LabelledCase]:
        """List the cases for training. A mask in `regions` marks the only part that counts."""
        region_of = self._regions(regions) if regions else {}
        cases = []
        for image, mask in self.pairs:
            read = partial(self._read_examples, image, mask, region_of.get(image))
            cases.append(LabelledCase(image, self.identities.get(image), read))
        return cases

    def _regions(self, folder: Path) -> dict[Case, Case]:
        found = list_cases([folder], masks=True)
        if found.problems:
            raise ImageError(found.problems[0])
        if not found.cases:
            raise ImageError(f"{folder} holds no regions.")
        pairing = pair_masks([image for image, _ in self.pairs], found.cases)
        # If a region got lost, the whole of its image would be taken as right.
        if pairing.lone_masks:
            lost = next(iter(pairing.lone_masks))
            raise ImageError(f"The region {lost.name} has no image with a mask.")
        return dict(pairing.pairs)

    def _read_examples(
        self, image: Case, mask: Case, region: Case | None, plane: Orientation | None
    ) -> list[Example]:
        try:
            scan = read_case(image)
            stored = self.interpretation.read_stored(mask, scan)
        except ImageError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))
            return []
        identity = self.identities.get(image)
        if identity is None:
            identity = Identity.of(scan, sub_folder(image, self._masks.root))
            self._check_interpretation(image, Census.of(stored, mask, scan))
        labels = self.interpretation.apply(stored).class_labels(self.classes)
        if region:
            path = region.files[0] if len(region.files) == 1 else region.folder
            inside = read_mask(path, scan).labels != 0
            if not inside.any():
                raise ImageError(f"The region of {image.name} is empty.")
            labels[~inside] = IGNORE_LABEL
        return examples_of(scan, labels, plane, identity=identity)

    def _check_interpretation(self, image: Case, census: Census) -> None:
        censuses = self._masks.censuses | {image: census}
        wider = replace(self, _masks=replace(self._masks, censuses=censuses))
        if wider.interpretation != self.interpretation:
            raise NewLabels(wider)
