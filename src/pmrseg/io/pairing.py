"""Which mask belongs to which image."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.io.kinds import IMAGE_SUFFIXES, SLICER_SUFFIX, kind_of, split_name
from pmrseg.io.limits import damage_named

_MASK_WORDS = r"cp_masks|masks?|seg|segmentation|labels?|gt|manual\d?|1stho|ah|rtstruct|rtss"
_IMAGE_WORDS = r"training|test|image|img|0000"
_MASK_AFFIX = re.compile(rf"[-_. ]({_MASK_WORDS})$|(?:^|(?<=/))({_MASK_WORDS})[-_. ](?=[^/]*$)")
_IMAGE_AFFIX = re.compile(rf"[-_. ]({_IMAGE_WORDS})$|(?:^|(?<=/))(image|img)[-_. ](?=[^/]*$)")

type _Key = Callable[[Case], str]


@dataclass(frozen=True)
class Pairing:
    """The images and masks that belong together, and those that are left over."""

    pairs: list[tuple[Case, Case]]  # (image, mask)
    lone_images: list[Case]
    lone_masks: dict[Case, str]  # with why, as the end of a sentence

    def unpaired(self) -> list[str]:
        """Give a sentence for each file that is left over."""
        masks = [f"{case.name} {reason}." for case, reason in self.lone_masks.items()]
        return [f"{case.name} has no mask of its own." for case in self.lone_images] + masks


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


def pair_masks(images: Sequence[Case], masks: Sequence[Case]) -> Pairing:
    """Pair by DICOM's references, and then by name. A tie between two files pairs neither."""
    shared = {case.files for case in images} & {case.files for case in masks}
    # A file that was listed on both sides is a mask only if its name, or its folder, says so.
    nested = len(shared) == len(masks) < len(images)
    masks = [m for m in masks if m.files not in shared or nested or _unmarked(m) != _stem(m)]
    mask_files = {mask.files for mask in masks}
    images = [image for image in images if image.files not in mask_files]

    rules = _BY_PATH
    # With sub-folders on both sides, the same name in two of them is two different patients.
    if not all(any("/" in case.name for case in side) for side in (images, masks)):
        rules = rules + [(_anywhere(left), _anywhere(right)) for left, right in _BY_PATH]
    drawn_on, formats = _drawn_on(images, masks)
    mask_of = _unrivalled(drawn_on)
    for image_key, mask_key in rules:
        used = set(mask_of.values())
        free_images = _grouped([image for image in images if image not in mask_of], image_key)
        free_masks = _grouped([mask for mask in masks if mask not in used], mask_key)
        for key, candidates in free_images.items():
            if key and len(candidates) == len(free_masks.get(key, ())) == 1:
                mask_of[candidates[0]] = free_masks[key][0]
    # These are seldom named after their image, and reading refuses one that lies elsewhere.
    placed = [mask for mask in masks if mask.name.lower().endswith(SLICER_SUFFIX)]
    if not any(map(_may_be_dicom, images)):
        placed += formats
    named = set(mask_of.values())
    drawn_on |= _beside([mask for mask in placed if mask not in named], images)
    mask_of = _unrivalled(drawn_on) | mask_of

    used = set(mask_of.values())
    lone_masks = {}
    for mask in masks:
        if mask in used:
            continue
        if mask in drawn_on:
            image = drawn_on[mask].name
            lone_masks[mask] = f"is one of several masks of {image}: import it by itself"
        elif mask in formats:
            lone_masks[mask] = f"is in {formats[mask]} format, and refers to none of these images"
        elif mask in placed:
            lone_masks[mask] = "could belong to several images: name it after its own"
        else:
            lone_masks[mask] = "has no image of its own"
    return Pairing(
        [(image, mask_of[image]) for image in images if image in mask_of],
        [image for image in images if image not in mask_of],
        lone_masks,
    )


def _unrivalled(image_of: dict[Case, Case]) -> dict[Case, Case]:
    """Give the mask of each image that only one mask belongs to."""
    claims = Counter(image_of.values())
    return {image: mask for mask, image in image_of.items() if claims[image] == 1}


def _beside(masks: list[Case], images: list[Case]) -> dict[Case, Case]:
    """Find the only image in each mask's folder, or in the images' sub-folder of that name."""
    if not masks:
        return {}
    near, inside, named = defaultdict(list), defaultdict(list), defaultdict(list)
    for image in images:
        for folder in {image.folder, image.folder.parent}:
            near[folder].append(image)
        name = PurePosixPath(_name(image))
        inside[name.parent].append(image)
        named[name].append(image)
    image_of: dict[Case, Case] = {}
    for mask in masks:
        sub_folder = PurePosixPath(_name(mask)).parent
        for candidates in (near[mask.folder], inside[sub_folder], named[sub_folder]):
            if len(candidates) == 1:
                image_of.setdefault(mask, candidates[0])
    return image_of


def _drawn_on(
    images: Sequence[Case], masks: Sequence[Case]
) -> tuple[dict[Case, Case], dict[Case, str]]:
    """Find the one image that each DICOM-SEG or RTSTRUCT refers to, and name each such format."""
    candidates = [mask for mask in masks if _may_be_dicom(mask) and len(mask.files) == 1]
    if not candidates:
        return {}, {}
    from pmrseg.io.dicom.header import read_header  # pydicom is slow to import
    from pmrseg.io.dicom.references import MASK_CLASSES, References

    own_uids, drawn_on, formats = {}, {}, {}
    for image in filter(_may_be_dicom, images):
        with suppress(ImageError), damage_named(image.name, "DICOM"):  # reading will say why
            own_uids[image] = References.of_image(image.files)
    for mask in candidates:
        with suppress(ImageError), damage_named(mask.name, "DICOM"):
            header = read_header(mask.files[0])
            if header.SOPClassUID not in MASK_CLASSES:
                continue
            formats[mask] = MASK_CLASSES[header.SOPClassUID]
            references = References.of_mask(header)
            ratings = {image: references.closeness(uids) for image, uids in own_uids.items()}
            best = max(ratings.values(), default=0)
            closest = [image for image, rating in ratings.items() if rating == best]
            if best and len(closest) == 1:
                drawn_on[mask] = closest[0]
    return drawn_on, formats


def _may_be_dicom(case: Case) -> bool:
    return split_name(case.files[0].name)[1] not in IMAGE_SUFFIXES


def is_mask_file(path: Path) -> bool:
    """Say whether a file is in a format that holds nothing but masks."""
    if path.name.lower().endswith(SLICER_SUFFIX):
        return True
    with suppress(ImageError, OSError):
        if path.is_file() and kind_of(path) == "dicom":
            from pmrseg.io.dicom.instance import inspect  # pydicom is slow to import

            instance = inspect(path)
            return instance is not None and instance.is_mask
    return False


def masks_among(cases: Sequence[Case]) -> set[Case]:
    """Find the files of one listing that are named as the mask of another."""
    marked = [case for case in cases if _unmarked(case) != _stem(case)]
    return {mask for _, mask in pair_masks(cases, marked).pairs} if marked else set()


def _grouped(cases: list[Case], key: _Key) -> dict[str, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return groups
