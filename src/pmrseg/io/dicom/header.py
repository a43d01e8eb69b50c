"""Reading a DICOM file's tags, wherever plain and enhanced files keep them."""

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid

from pmrseg.core.errors import ImageError
from pmrseg.io.limits import damage_named


def read_header(path: Path) -> Dataset:
    """Read everything but the pixels, which are read when they are asked for."""
    with damage_named(path.name, "DICOM"):
        dataset = pydicom.dcmread(path, defer_size=2**14, force=True)
        if "SOPClassUID" not in dataset:
            raise ImageError(f"{path.name} is damaged, or is not DICOM.")
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit = dataset.original_encoding[0]
            syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        return dataset


def has_pixels(dataset: Dataset) -> bool:
    """Say whether a file has pixel data of any type."""
    return any(tag in dataset for tag in ("PixelData", "FloatPixelData", "DoubleFloatPixelData"))


def frame_count(dataset: Dataset) -> int:
    """Give the number of frames, which is 1 for a plain image."""
    return int(dataset.get("NumberOfFrames") or 1)


def image_type(dataset: Dataset) -> list[str]:
    """List the words of ImageType, such as ORIGINAL or MOSAIC."""
    return np.atleast_1d(dataset.get("ImageType") or []).tolist()  # type: ignore[no-any-return]


def first_item(dataset: Dataset, *sequences: str) -> Dataset:
    """Follow the first item of each of some nested sequences. What is missing is empty."""
    for keyword in sequences:
        dataset = (dataset.get(keyword) or [Dataset()])[0]
    return dataset


def frame_group(dataset: Dataset, group: str, frame: int = 0) -> Dataset:
    """Find one of a frame's functional groups, be it the frame's own or shared by all."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or []
    if frame < len(per_frame) and per_frame[frame].get(group):
        return first_item(per_frame[frame], group)
    return first_item(dataset, "SharedFunctionalGroupsSequence", group)


def frame_value(dataset: Dataset, group: str, keyword: str, frame: int = 0) -> Any:
    """Find a value that enhanced DICOM keeps in a functional group, and plain DICOM at the top."""
    if "PerFrameFunctionalGroupsSequence" in dataset or "SharedFunctionalGroupsSequence" in dataset:
        value = frame_group(dataset, group, frame).get(keyword)
        if value is not None:
            return value
    return dataset.get(keyword)


def numbers(value: Any, length: int) -> np.ndarray | None:
    """Give a tag's value as so many finite floats, or None if it is anything else."""
    items = np.atleast_1d(np.array(value, object))
    if len(items) != length or not all(isinstance(item, float | int) for item in items):
        return None
    floats = items.astype(float)
    return floats if np.isfinite(floats).all() else None


def number(value: Any) -> float:
    """Give a tag's value as one float, or 0 if it is missing."""
    found = numbers(value, 1)
    return 0.0 if found is None else float(found[0])


def item(**tags: Any) -> Dataset:
    """Make a dataset of some tags, by their keywords."""
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    return dataset
