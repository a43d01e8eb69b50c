"""How large a DICOM image's pixels are in the patient."""

import math
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from pmrseg.imaging.geometry import Spacing, known_spacing
from pmrseg.io.dicom.header import frame_count, frame_value, number, numbers

_CENTIMETRES = 3  # an ultrasound region's code for its unit
_AT_THE_DETECTOR = (
    "Sizes are those at the X-ray detector, which are larger than in the patient: the file does "
    "not give the magnification."
)
_VARIES = "The frames have pixels of different sizes, so sizes are counted in pixels."
_NOT_SQUARE = "The pixels are not square, so sizes are counted in pixel widths."


@dataclass(frozen=True)
class PixelSize:
    """The size of a pixel, with what the user should know about it."""

    mm: Spacing | None  # (row, column)
    aspect: float = 1.0  # height over width, where the size is unknown
    warnings: tuple[str, ...] = ()


def pixel_size(dataset: Dataset) -> PixelSize:
    """Find the pixel size, with a radiograph's magnification taken out."""
    stated = stated_spacing(dataset)
    if _varies_by_frame(dataset):
        return PixelSize(None, warnings=(_VARIES,))
    detector = _spacing(dataset, "FramePixelDataPropertiesSequence", "ImagerPixelSpacing")
    # A PixelSpacing that merely repeats the detector's has not been corrected.
    repeats = stated and detector and np.allclose(stated, detector, rtol=1e-3)  # type: ignore[arg-type]
    if stated and (not repeats or dataset.get("PixelSpacingCalibrationType")):
        return PixelSize(stated)
    if detector:
        magnification = _magnification(dataset)
        if magnification is None:
            return PixelSize(stated or detector, warnings=(_AT_THE_DETECTOR,))
        return PixelSize(known_spacing(*np.divide(detector, magnification)))  # type: ignore[arg-type]
    if regions := _ultrasound_spacing(dataset):
        return PixelSize(regions)
    ratio = numbers(dataset.get("PixelAspectRatio"), 2)
    if ratio is not None and ratio.min() > 0 and ratio[0] != ratio[1]:
        return PixelSize(None, float(ratio[0] / ratio[1]), (_NOT_SQUARE,))
    return PixelSize(None)


def stated_spacing(dataset: Dataset, frame: int = 0) -> Spacing | None:
    """Give a frame's PixelSpacing as (row, column)."""
    return _spacing(dataset, "PixelMeasuresSequence", "PixelSpacing", frame)


def is_same_spacing(one: Spacing | None, other: Spacing | None) -> bool:
    """Say whether two frames' pixels are of one size, but for rounding. An unknown size fits."""
    if one is None or other is None:
        return True
    return all(math.isclose(a or 0, b or 0, rel_tol=0.005) for a, b in zip(one, other, strict=True))


def stated_gap(dataset: Dataset) -> float:
    """Give the distance between slices that the tags claim, or 0. It is negative for some."""
    for keyword in ("SpacingBetweenSlices", "SliceThickness"):
        if gap := number(frame_value(dataset, "PixelMeasuresSequence", keyword)):
            return gap
    return 0.0


def _varies_by_frame(dataset: Dataset) -> bool:
    if "PerFrameFunctionalGroupsSequence" not in dataset:
        return False
    first = stated_spacing(dataset)
    frames = range(1, frame_count(dataset))
    return not all(is_same_spacing(first, stated_spacing(dataset, frame)) for frame in frames)


def _spacing(dataset: Dataset, group: str, keyword: str, frame: int = 0) -> Spacing | None:
    stated = numbers(frame_value(dataset, group, keyword, frame), 2)
    return None if stated is None else known_spacing(*stated)


def _magnification(dataset: Dataset) -> float | None:
    factor = number(dataset.get("EstimatedRadiographicMagnificationFactor"))
    to_patient = number(dataset.get("DistanceSourceToPatient"))
    if not factor and to_patient:
        factor = number(dataset.get("DistanceSourceToDetector")) / to_patient
    return factor if factor >= 1 else None


def _ultrasound_spacing(dataset: Dataset) -> Spacing | None:
    scales = set()
    for region in dataset.get("SequenceOfUltrasoundRegions", []):
        units = region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")
        if units != (_CENTIMETRES, _CENTIMETRES):
            continue
        # A region beyond the image means that the pixels were resized after they were calibrated.
        if (
            region.RegionLocationMaxX1 > dataset.Columns
            or region.RegionLocationMaxY1 > dataset.Rows
        ):
            return None
        scales.add((10 * abs(region.PhysicalDeltaY), 10 * abs(region.PhysicalDeltaX)))
    return known_spacing(*scales.pop()) if len(scales) == 1 else None
