"""Images with their existing masks, for review, evaluation and training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.core.example import Example, examples_in
from pmrseg.core.labels import LabelKind, LabelScheme, values_in
from pmrseg.core.progress import OnProgress, each, ignore_progress
from pmrseg.core.scan import Scan
from pmrseg.formats.listing import Listing, list_cases
from pmrseg.formats.masks import read_mask
from pmrseg.formats.pairing import pair_masks
from pmrseg.formats.reading import read_case


@dataclass(frozen=True)
class Dataset:
    """Holds no pixels: each pass reads the files again, so memory does not grow with the set."""

    pairs: list[tuple[Case, Case]]
    scheme: LabelScheme
    unpaired: list[str]
    problems: list[str]  # files that could not be read, and masks of the wrong size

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
        pairs, values = [], []
        for image, mask in each(pairing.pairs, on_progress):
            try:
                values.append(values_in(read_mask(mask, read_case(image))))
                pairs.append((image, mask))
            except ImageError as error:
                problems.append(str(error))
        if not pairs:
            reasons = [*problems, *pairing.unpaired(), "The folders hold no images."]
            raise ImageError(f"No image has a usable mask. {reasons[0]}")
        return cls(pairs, LabelScheme.of(values, labels), pairing.unpaired(), problems)

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[tuple[Case, Scan, np.ndarray]]:
        """Each case with its scan, and its mask as the file's own numbers."""
        for image, mask in self.pairs:
            scan = read_case(image)
            yield image, scan, read_mask(mask, scan)

    def examples(self) -> Iterator[Example]:
        for _, scan, mask in self:
            yield from examples_in(scan, self.scheme.apply(mask), scan.planes())
