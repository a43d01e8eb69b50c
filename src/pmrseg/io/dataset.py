"""Images with their existing masks, for review, evaluation and training."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from pmrseg.core.case import Case, common_folder, sub_folder
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, each, ignore_progress
from pmrseg.imaging.reslicing import Plane
from pmrseg.imaging.scan import Scan
from pmrseg.io.listing import Listing, list_cases
from pmrseg.io.masks import read_mask
from pmrseg.io.pairing import pair_masks
from pmrseg.io.reading import read_case
from pmrseg.masks.example import IGNORE_LABEL, Example, Identity, LabelledCase, examples_of
from pmrseg.masks.labels import LabelKind, LabelScheme, values_in


class NewLabels(Exception):  # noqa: N818 - a discovery, not a fault
    """A mask that was read late changes what the set's numbers mean. Go on with `dataset`."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__()
        self.dataset = dataset


@dataclass(frozen=True)
class Dataset:
    """Pairs of an image and its mask.

    It holds no pixels: each pass reads the files again, so memory does not grow with the set.
    """

    pairs: list[tuple[Case, Case]]
    scheme: LabelScheme  # what the masks' numbers mean
    unpaired: list[str]
    problems: list[str]  # files that could not be read, and masks of the wrong size
    identities: dict[Case, Identity]  # of the images that were read on opening
    _surveys: list[set[int]]  # of their masks
    _labels: LabelKind | None
    _root: Path

    @classmethod
    def open(
        cls,
        images: Listing,
        masks: Sequence[Path],
        labels: LabelKind | None = None,
        on_progress: OnProgress = ignore_progress,
        most_pixels: float = math.inf,
    ) -> Self:
        """Pair the images with masks, and read them to settle what the masks' numbers mean.

        Reading stops after `most_pixels`. The other pairs are then checked as `labelled_cases`
        read them, which may raise `NewLabels`.
        """
        found = list_cases(masks, masks=True, on_progress=on_progress)
        pairing = pair_masks(images.cases, found.cases)
        root = common_folder(image for image, _ in pairing.pairs)
        pairs = list(pairing.pairs)
        if most_pixels < math.inf:  # neighbouring files are alike, so take them from all over
            pairs = [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]
        surveys, identities, unreadable, pixels = [], {}, {}, 0
        for image, mask in each(pairs, on_progress):
            if pixels >= most_pixels:
                break
            try:
                scan = read_case(image)
                surveys.append(values_in(read_mask(mask, scan)))
            except ImageError as error:
                unreadable[image] = str(error)
                continue
            identities[image] = Identity.of(scan, sub_folder(image, root))
            pixels += math.prod(scan.mask_shape)
            del scan  # before the next is read
        problems = list(dict.fromkeys(images.problems + found.problems))
        problems += [unreadable[image] for image, _ in pairing.pairs if image in unreadable]
        if not surveys:
            reasons = [*problems, *pairing.unpaired(), "The folders hold no images."]
            raise ImageError(f"No image has a usable mask. {reasons[0]}")
        usable = [(image, mask) for image, mask in pairing.pairs if image not in unreadable]
        scheme = LabelScheme.of(surveys, labels)
        return cls(usable, scheme, pairing.unpaired(), problems, identities, surveys, labels, root)

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[tuple[Case, Scan, np.ndarray]]:
        """Give each case with its scan, and its mask as the file's own numbers."""
        for image, mask in self.pairs:
            scan = read_case(image)
            yield image, scan, read_mask(mask, scan)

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
            raise ImageError(f"The region {pairing.lone_masks[0].name} has no image with a mask.")
        return dict(pairing.pairs)

    def _read_examples(
        self, image: Case, mask: Case, region: Case | None, plane: Plane | None
    ) -> list[Example]:
        try:
            scan = read_case(image)
            stored = read_mask(mask, scan)
        except ImageError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))
            return []
        identity = self.identities.get(image)
        if identity is None:
            identity = Identity.of(scan, sub_folder(image, self._root))
            self._check_scheme(values_in(stored))
        labels = self.scheme.apply(stored)
        if region:
            inside = read_mask(region, scan) != 0
            if not inside.any():
                raise ImageError(f"The region of {image.name} is empty.")
            labels[~inside] = IGNORE_LABEL
        return examples_of(scan, labels, plane, identity=identity)

    def _check_scheme(self, survey: set[int]) -> None:
        surveys = [*self._surveys, survey]
        scheme = LabelScheme.of(surveys, self._labels)
        if scheme.describe() != self.scheme.describe():
            raise NewLabels(replace(self, scheme=scheme, _surveys=surveys))
