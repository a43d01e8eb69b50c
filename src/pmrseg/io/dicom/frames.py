"""Where each frame of a DICOM file lies, for every way in which the standard can say so."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from pmrseg.imaging.geometry import LPS, unit
from pmrseg.io.dicom.header import (
    first_item,
    frame_count,
    frame_group,
    frame_value,
    image_type,
    numbers,
)
from pmrseg.io.dicom.spacing import stated_gap

# What tells apart the frames at one position, from the slowest to change to the quickest.
_VOLUME_TAGS = (
    ("MREchoSequence", "EffectiveEchoTime"),
    ("MRDiffusionSequence", "DiffusionBValue"),
    ("FrameContentSequence", "TemporalPositionIndex"),
    ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
    ("FrameContentSequence", "DimensionIndexValues"),
)


@dataclass(frozen=True, eq=False)
class Place:
    """A frame's place in RAS millimetres."""

    origin: np.ndarray  # the centre of its first pixel
    axes: np.ndarray  # unit vectors along a row, down a column and through the frame


def orientation(dataset: Dataset, frame: int = 0) -> np.ndarray | None:
    """Give the unit vectors along a row, down a column and through a frame, in RAS."""
    cosines = frame_value(dataset, "PlaneOrientationSequence", "ImageOrientationPatient", frame)
    if cosines is None and is_tomogram(dataset):
        cosines = first_item(dataset, "DetectorInformationSequence").get("ImageOrientationPatient")
    stated = numbers(cosines, 6)
    if stated is None:
        return None
    across, down = stated.reshape(2, 3) * LPS
    normal = np.cross(across, down)
    return np.array([unit(across), unit(down), unit(normal)]) if normal @ normal > 0.5 else None


def is_tomogram(dataset: Dataset) -> bool:
    """Say whether a nuclear medicine file holds slices, and not projections."""
    return bool({"RECON TOMO", "RECON GATED TOMO"} & set(image_type(dataset)))


def frame_places(dataset: Dataset) -> list[Place] | None:
    """Give the place of every frame of a file, or None if some have none."""
    count = frame_count(dataset)
    offsets = _offsets(dataset, count)
    places = []
    for frame in range(count):
        position = frame_group(dataset, "PlanePositionSequence", frame).get("ImagePositionPatient")
        offset = 0.0
        if position is None and offsets is not None:
            detector = first_item(dataset, "DetectorInformationSequence")
            position = dataset.get("ImagePositionPatient") or detector.get("ImagePositionPatient")
            offset = offsets[frame]
        origin, axes = numbers(position, 3), orientation(dataset, frame)
        if origin is None or axes is None:
            return None
        places.append(Place(origin * LPS + offset * axes[2], axes))
    return places


def _offsets(dataset: Dataset, count: int) -> np.ndarray | None:
    """Give each frame's distance from the first, in files that place only the first."""
    if count == 1:
        return np.zeros(1)
    for keyword in ("GridFrameOffsetVector", "SliceLocationVector"):
        offsets = numbers(dataset.get(keyword), count)
        if offsets is not None:
            return offsets - offsets[0]  # type: ignore[no-any-return]
    if is_tomogram(dataset) and stated_gap(dataset):
        slices = numbers(dataset.get("SliceVector"), count)
        return (np.arange(count) if slices is None else slices - 1) * stated_gap(dataset)
    return None


def volume_key(dataset: Dataset, frame: int) -> tuple[object, ...]:
    """Give a key that sorts the frames at one position as it sorts those at any other."""
    described = frame_group(dataset, "MRImageFrameTypeSequence", frame)
    key: list[object] = [
        str(described.get("ComplexImageComponent")),
        str(described.get("FrameType")),
    ]
    for group, keyword in _VOLUME_TAGS:
        value = frame_group(dataset, group, frame).get(keyword)
        key.append([] if value is None else np.ravel(value).tolist())
    return tuple(key)


def directions(dataset: Dataset) -> tuple[str, str] | None:
    """Name the sides of the patient that a radiograph's right and bottom edges face."""
    sides = [side[:1] for side in np.atleast_1d(dataset.get("PatientOrientation") or []).tolist()]
    if len(sides) != 2 or not set(sides) <= set("LRAPHF"):
        return None
    across, down = ({"H": "S", "F": "I"}.get(side, side) for side in sides)
    return across, down
