"""A folder of masks, paired with its images and looked through once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from pmrseg.core.case import Case, common_folder, sub_folder
from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError
from pmrseg.core.files import PathLike
from pmrseg.core.progress import OnProgress, each, ignore_progress
from pmrseg.imaging.scan import Scan
from pmrseg.io.listing import Listing, list_cases
from pmrseg.io.masks.census import Census
from pmrseg.io.masks.deciding import interpret
from pmrseg.io.masks.interpretation import ImportedMask, Interpretation, MaskOptions
from pmrseg.io.masks.stored import read_stored_mask
from pmrseg.io.pairing import pair_masks
from pmrseg.io.reading import only_case, read_case
from pmrseg.masks.example import Identity
from pmrseg.masks.labels import LabelKind


@dataclass(frozen=True)
class MaskSet:
    """Pairs of an image and its mask. It holds no pixels, so memory does not grow with the set."""

    pairs: list[tuple[Case, Case]]
    unpaired: list[str]  # a sentence for each image or mask that has no partner
    problems: list[str]  # a sentence for each file that could not be read, or does not fit
    warnings: list[str] = field(default_factory=list)  # about the images and masks that were read
    censuses: dict[Case, Census] = field(default_factory=dict)  # by image, of those that were read
    identities: dict[Case, Identity] = field(default_factory=dict)  # likewise
    root: Path = Path()  # of the images

    @classmethod
    def survey(
        cls,
        images: Listing,
        masks: Sequence[Path],
        on_progress: OnProgress = ignore_progress,
        most_pixels: float = math.inf,
    ) -> Self:
        """Pair the images with the masks in some paths, and read up to `most_pixels`."""
        found = list_cases(masks, masks=True, on_progress=on_progress)
        pairing = pair_masks(images.cases, found.cases)
        root = common_folder(image for image, _ in pairing.pairs)
        pairs = list(pairing.pairs)
        if most_pixels < math.inf:  # neighbouring files are alike, so take them from all over
            pairs = [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]
        censuses, identities, unreadable, warnings, pixels = {}, {}, {}, [], 0
        for image, mask in each(pairs, on_progress):
            if pixels >= most_pixels:
                break
            try:
                scan = read_case(image)
                stored = read_stored_mask(mask, scan)
            except ImageError as error:
                unreadable[image] = (
                    str(error) if mask.name in str(error) else image.about(str(error))
                )
                continue
            censuses[image] = Census.of(stored, mask, scan)
            identities[image] = Identity.of(scan, sub_folder(image, root))
            warnings += [f"{image.name}: {text}" for text in (*scan.warnings, *stored.warnings)]
            pixels += math.prod(scan.mask_shape)
            del scan, stored  # before the next are read
        problems = list(dict.fromkeys(images.problems + found.problems))
        problems += [unreadable[image] for image, _ in pairing.pairs if image in unreadable]
        if not censuses:
            unpaired = pairing.unpaired()
            first_of_each = unpaired[: min(1, len(pairing.lone_images))]
            first_of_each += unpaired[len(pairing.lone_images) :][:1]
            reasons = problems[:1] or first_of_each or ["The folders hold no images."]
            raise ImageError(f"No image has a usable mask. {' '.join(reasons)}")
        usable = [(image, mask) for image, mask in pairing.pairs if image not in unreadable]
        return cls(usable, pairing.unpaired(), problems, warnings, censuses, identities, root)

    def interpret(
        self, labels: MaskOptions | LabelKind | None = None, known: Classes | None = None
    ) -> Interpretation:
        """Decide what the values mean. `known` are the classes of the project or of the model."""
        censuses = list(self.censuses.values())
        return interpret(censuses, MaskOptions.of(labels), known or Classes())


def read_mask(
    path: PathLike, scan: Scan, labels: MaskOptions | LabelKind | None = None
) -> ImportedMask:
    """Read a mask of any format onto its image's grid.

    Parameters
    ----------
    path : str or path
        A picture, TIFF, NIfTI, NRRD, 3D Slicer segmentation, DICOM-SEG or RTSTRUCT.
    scan : Scan
        Its image, from `read_image`.
    labels : MaskOptions or {"classes", "instances"}, optional
        What the values mean. By default the file says so, or else it is worked out from them.

    Returns
    -------
    ImportedMask
        Its `labels` have the shape of `scan.mask_shape`, and its `classes.names` name them.
    """
    mask = only_case(Path(path), masks=True)
    stored = read_stored_mask(mask, scan)
    options = MaskOptions.of(labels)
    interpretation = interpret([Census.of(stored, mask, scan)], options, Classes())
    return interpretation.read(mask, scan) if options.values else interpretation.apply(stored)
