"""Images with their existing masks, for review, evaluation and training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from pmrseg.core.case import Case, common_folder, sub_folder
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, each, ignore_progress
from pmrseg.imaging.scan import Scan
from pmrseg.io.listing import Listing, list_cases
from pmrseg.io.masks import read_mask
from pmrseg.io.pairing import pair_masks
from pmrseg.io.reading import read_case
from pmrseg.masks.example import IGNORE_LABEL, Example, Identity, LabelledCase, examples_in
from pmrseg.masks.labels import LabelKind, LabelScheme, values_in


@dataclass(frozen=True)
class Dataset:
    """Holds no pixels: each pass reads the files again, so memory does not grow with the set."""

    pairs: list[tuple[Case, Case]]
    scheme: LabelScheme
    unpaired: list[str]
    problems: list[str]  # files that could not be read, and masks of the wrong size
    identities: list[Identity]  # of each pair's image

    @classmethod
    def open(
        cls,
        images: Listing,
        masks: Sequence[Path],
        labels: LabelKind | None = None,
        on_progress: OnProgress = ignore_progress,
    ) -> Self:
        found = list_cases(masks, masks=True, on_progress=on_progress)
        pairing = pair_masks(images.cases, found.cases)
        problems = list(dict.fromkeys(images.problems + found.problems))
        pairs, values, identities = [], [], []
        root = common_folder(image for image, _ in pairing.pairs)
        for image, mask in each(pairing.pairs, on_progress):
            try:
                values.append(values_in(read_mask(mask, scan := read_case(image))))
                identities.append(Identity.of(scan, sub_folder(image, root)))
                pairs.append((image, mask))
            except ImageError as error:
                problems.append(str(error))
        if not pairs:
            reasons = [*problems, *pairing.unpaired(), "The folders hold no images."]
            raise ImageError(f"No image has a usable mask. {reasons[0]}")
        return cls(pairs, LabelScheme.of(values, labels), pairing.unpaired(), problems, identities)

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[tuple[Case, Scan, np.ndarray]]:
        """Each case with its scan, and its mask as the file's own numbers."""
        for image, mask in self.pairs:
            scan = read_case(image)
            yield image, scan, read_mask(mask, scan)

    def examples(self) -> Iterator[Example]:
        return (example for lesson in self.lessons() for example in lesson.examples())

    def lessons(self, regions: Path | None = None) -> list[LabelledCase]:
        """`regions` has a mask for each image of which only the marked part counts."""
        region_of = self._regions(regions) if regions else {}
        return [
            LabelledCase(
                image, identity, partial(self._examples, image, mask, region_of.get(image))
            )
            for (image, mask), identity in zip(self.pairs, self.identities, strict=True)
        ]

    def _regions(self, folder: Path) -> dict[Case, Case]:
        """A region that got lost would have its whole image taken as right, so none may."""
        found = list_cases([folder], masks=True)
        pairing = pair_masks([image for image, _ in self.pairs], found.cases)
        lost = [f"The region {case.name} has no image with a mask." for case in pairing.lone_masks]
        if reasons := found.problems + lost + [f"{folder} holds no regions."] * (not found.cases):
            raise ImageError(reasons[0])
        return dict(pairing.pairs)

    def _examples(self, image: Case, mask: Case, region: Case | None) -> Iterator[Example]:
        scan = read_case(image)
        labels = self.scheme.apply(read_mask(mask, scan))
        if region:
            labels[read_mask(region, scan) == 0] = IGNORE_LABEL
        if not (
            planes := [plane for plane in scan.planes() if (labels[plane] != IGNORE_LABEL).any()]
        ):
            raise ImageError(f"The region of {image.name} is empty.")
        return examples_in(scan, labels, planes)
