"""Where a DICOM image lies in the patient, and how large its pixels are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset

from pmrseg.imaging.scan import Spacing, known_spacing

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_CENTIMETRES = 3  # an ultrasound region's code for its unit


def frame_value(dataset: Dataset, group: str, keyword: str, frame: int = 0) -> Any:
    """A value that enhanced DICOM keeps in a functional group, and plain DICOM at the top."""
    own = dataset.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for groups in (*own, *dataset.get("SharedFunctionalGroupsSequence", [])):
        if (items := groups.get(group)) and keyword in items[0]:
            return items[0].get(keyword)
    return dataset.get(keyword)


def _vector(value: Any, length: int) -> np.ndarray | None:
    numbers = np.atleast_1d(np.array(value, object))
    whole = len(numbers) == length and all(isinstance(n, float | int) for n in numbers)
    return numbers.astype(float) if whole else None


def position(dataset: Dataset, frame: int = 0) -> np.ndarray | None:
    return _vector(frame_value(dataset, "PlanePositionSequence", "ImagePositionPatient", frame), 3)


def orientation(dataset: Dataset) -> np.ndarray | None:
    """Unit vectors along a row, down a column, and through the slice."""
    stated = _vector(frame_value(dataset, "PlaneOrientationSequence", "ImageOrientationPatient"), 6)
    if stated is None:
        return None
    normal = np.cross(stated[:3], stated[3:])
    return np.array([stated[:3], stated[3:], normal]) if normal @ normal > 0.5 else None


def is_placed(dataset: Dataset) -> bool:
    return orientation(dataset) is not None and position(dataset) is not None


def pixel_spacing(dataset: Dataset) -> Spacing | None:
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        stated = _vector(frame_value(dataset, "PixelMeasuresSequence", keyword), 2)
        if stated is not None and (spacing := known_spacing(*stated)):
            return spacing
    return _ultrasound_spacing(dataset)


def _ultrasound_spacing(dataset: Dataset) -> Spacing | None:
    regions = [
        region
        for region in dataset.get("SequenceOfUltrasoundRegions", [])
        if region.get("PhysicalUnitsXDirection") == _CENTIMETRES
        and region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    ]
    # A region beyond the image means that the pixels were resized after they were calibrated.
    stale = any(
        region.RegionLocationMaxX1 > dataset.Columns or region.RegionLocationMaxY1 > dataset.Rows
        for region in regions
    )
    scales = {(10 * abs(r.PhysicalDeltaY), 10 * abs(r.PhysicalDeltaX)) for r in regions}
    return known_spacing(*scales.pop()) if len(scales) == 1 and not stale else None


def even_step(corners: Sequence[np.ndarray | None], axes: np.ndarray | None) -> np.ndarray | None:
    """The vector from each slice to the next, if it is always the same."""
    known = np.array([corner for corner in corners if corner is not None])
    if axes is None or len(known) < len(corners):
        return None
    if len(known) == 1:
        return np.asarray(axes[2])
    step: np.ndarray = (known[-1] - known[0]) / (len(known) - 1)
    drift = np.linalg.norm(known - known[0] - np.outer(range(len(known)), step), axis=1)
    # Positions are often rounded to a tenth of a millimetre.
    return step if drift.max() < 0.15 * abs(step @ axes[2]) else None


def affine(dataset: Dataset, step: np.ndarray | None) -> np.ndarray | None:
    """From (column, row, slice) to RAS millimetres."""
    axes, corner, spacing = orientation(dataset), position(dataset), pixel_spacing(dataset)
    if axes is None or corner is None or spacing is None or step is None:
        return None
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([axes[0] * spacing[1], axes[1] * spacing[0], step, corner])
    return _LPS_TO_RAS @ matrix


def directions(dataset: Dataset) -> tuple[str, str] | None:
    """The sides of the patient that the image's right and bottom edges face."""
    if (axes := orientation(dataset)) is not None:
        across, down = (
            ("RL", "AP", "IS")[np.abs(axis).argmax()][int(axis[np.abs(axis).argmax()] > 0)]
            for axis in axes[:2]
        )
        return across, down
    stated = [side[:1] for side in dataset.get("PatientOrientation") or ()]
    if len(stated) != 2 or not {*stated} <= {*"LRAPHF"}:
        return None
    across, down = ({"H": "S", "F": "I"}.get(side, side) for side in stated)
    return across, down
