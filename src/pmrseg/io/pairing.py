"""Which mask belongs to which image."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pmrseg.core.case import Case
from pmrseg.io.kinds import split_name

_MASK_WORDS = r"masks?|seg|segmentation|labels?|gt|manual\d?|1stho|ah"
_IMAGE_WORDS = r"training|test|image|img|0000"
_MASK_AFFIX = re.compile(rf"[-_. ]({_MASK_WORDS})$|(?:^|(?<=/))({_MASK_WORDS})[-_. ](?=[^/]*$)")
_IMAGE_AFFIX = re.compile(rf"[-_. ]({_IMAGE_WORDS})$|(?:^|(?<=/))(image|img)[-_. ](?=[^/]*$)")

type _Key = Callable[[Case], str]


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[Case, Case]]  # (image, mask)
    lone_images: list[Case]
    lone_masks: list[Case]

    def unpaired(self) -> list[str]:
        return [f"{case.name} has no mask of its own." for case in self.lone_images] + [
            f"{case.name} has no image of its own." for case in self.lone_masks
        ]


def _name(case: Case) -> str:
    return case.name.casefold()


def _stem(case: Case) -> str:
    return split_name(_name(case))[0]


def _unmarked(case: Case) -> str:
    return _MASK_AFFIX.sub("", _stem(case), count=1)


def _subject(case: Case) -> str:
    return _IMAGE_AFFIX.sub("", _unmarked(case), count=1)


def _anywhere(key: _Key) -> _Key:
    return lambda case: PurePosixPath(key(case)).name


# An image's key and a mask's key, from the surest match to the loosest.
_BY_PATH: list[tuple[_Key, _Key]] = [
    (_name, _stem),  # a.jpg and a.jpg.png
    (_stem, _stem),
    (_stem, _unmarked),  # a.png and a_mask.png
    (_subject, _subject),  # 21_training.tif and 21_manual1.gif
]
_BY_SERIES: list[tuple[_Key, _Key]] = [(lambda case: case.series_uid,) * 2]


def pair_masks(images: Sequence[Case], masks: Sequence[Case]) -> Pairing:
    """A match counts only if neither side has another as good."""
    shared = {case.files for case in images} & {case.files for case in masks}
    # A file that was listed on both sides is a mask only if its name, or its folder, says so.
    nested = len(shared) == len(masks) < len(images)
    masks = [m for m in masks if m.files not in shared or nested or _unmarked(m) != _stem(m)]
    mask_files = {mask.files for mask in masks}
    images = [image for image in images if image.files not in mask_files]

    rules = _BY_PATH + _BY_SERIES
    # With sub-folders on both sides, the same name in two of them is two different patients.
    if not all(any("/" in case.name for case in side) for side in (images, masks)):
        rules = rules + [(_anywhere(left), _anywhere(right)) for left, right in _BY_PATH]
    mask_of: dict[Case, Case] = {}
    for image_key, mask_key in rules:
        used = set(mask_of.values())
        free_images = _grouped([image for image in images if image not in mask_of], image_key)
        free_masks = _grouped([mask for mask in masks if mask not in used], mask_key)
        for key, candidates in free_images.items():
            if key and len(candidates) == len(free_masks.get(key, ())) == 1:
                mask_of[candidates[0]] = free_masks[key][0]
    used = set(mask_of.values())
    return Pairing(
        [(image, mask_of[image]) for image in images if image in mask_of],
        [image for image in images if image not in mask_of],
        [mask for mask in masks if mask not in used],
    )


def masks_among(cases: Sequence[Case]) -> set[Case]:
    """The files of one listing that are named as the mask of another."""
    marked = [case for case in cases if _unmarked(case) != _stem(case)]
    return {mask for _, mask in pair_masks(cases, marked).pairs} if marked else set()


def _grouped(cases: list[Case], key: _Key) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return groups
