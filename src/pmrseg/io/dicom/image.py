"""The pixels of a DICOM image, cine loop or series."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from pmrseg.core.errors import ImageError, explained
from pmrseg.core.progress import OnProgress, each
from pmrseg.imaging.scan import Scan, arranged, known_spacing
from pmrseg.io.dicom import geometry, jpeg
from pmrseg.io.kinds import WHOLE_SLIDE, refusal
from pmrseg.io.limits import check_claim

# Above this, rescaled values are float32, which halves the memory and holds every CT number.
_FLOAT64_VALUES = 2**24

jpeg.register()


def read_header(path: Path) -> Dataset:
    """Everything but the pixels, which are read when they are asked for."""
    with explained(ImageError, f"{path.name} could not be read as DICOM"):
        dataset = pydicom.dcmread(path, defer_size=2**14, force=True)
        if "SOPClassUID" not in dataset:
            raise ImageError(f"{path.name} is damaged, or is not DICOM.")
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit = dataset.original_encoding[0]
            syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        return dataset


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def read_dicom(files: Sequence[Path], on_progress: OnProgress) -> Scan:
    """One file, or the slices of one series in order."""
    first = read_header(files[0])
    _check_is_image(first, files[0])
    frames = frame_count(first)
    shape = (len(files) * frames, first.Rows, first.Columns)
    rescaled = _rescale(first, 0) is not None or "ModalityLUTSequence" in first
    palette = first.PhotometricInterpretation == "PALETTE COLOR"
    samples = 3 if palette else first.get("SamplesPerPixel", 1)
    value_bytes = 4 if rescaled else 2 if palette else math.ceil(first.BitsAllocated / 8)
    check_claim(files[0], *shape[1:], shape[0], samples, value_bytes)
    real = np.dtype(np.float64 if math.prod(shape) <= _FLOAT64_VALUES else np.float32)

    pixels, corners = np.empty(0), []
    for number, path in enumerate(each(files, on_progress)):
        dataset = read_header(path) if number else first
        with explained(ImageError, f"{path.name} could not be decoded"):
            values = _values(dataset, real)
        if number == 0:
            pixels = values if len(files) == 1 else np.empty(shape + values.shape[3:], values.dtype)
        if len(files) > 1:
            pixels = pixels.astype(np.promote_types(pixels.dtype, values.dtype), copy=False)
            pixels[number] = values[0]
        corners += [geometry.position(dataset, frame) for frame in range(frames)]
    return _scan(first, pixels, corners, is_series=len(files) > 1)


def _check_is_image(dataset: Dataset, path: Path) -> None:
    if dataset.get("Modality") == "SM":
        raise refusal(path, WHOLE_SLIDE)
    if "Rows" not in dataset:
        raise ImageError(f"{path.name} holds no image: it is of type {dataset.SOPClassUID.name}.")
    if not any(tag in dataset for tag in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise ImageError(f"{path.name} has no pixels: the file may have been cut short.")


def _rescale(dataset: Dataset, frame: int) -> tuple[float, float] | None:
    slope, intercept = (
        geometry.frame_value(dataset, "PixelValueTransformationSequence", keyword, frame)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    if dataset.get("SamplesPerPixel", 1) > 1 or (slope is None and intercept is None):
        return None
    return float(slope or 1), float(intercept or 0)


def _values(dataset: Dataset, real: np.dtype) -> np.ndarray:
    """(frames, H, W[, 3]) values in the modality's own units, or RGB."""
    stored = pixel_array(dataset, allow_excess_frames=False)
    stored = stored if frame_count(dataset) > 1 else stored[None]
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)
    if dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, dataset)
    if _rescale(dataset, 0) is None:
        return stored
    values = stored.astype(real)
    for frame, plane in enumerate(values):
        slope, intercept = _rescale(dataset, frame) or (1, 0)
        plane *= slope
        plane += intercept
    return values


def _scan(
    first: Dataset, pixels: np.ndarray, corners: list[np.ndarray | None], is_series: bool
) -> Scan:
    axes = ("ZYXS" if is_series else "FYXS")[: pixels.ndim]
    if len(pixels) == 1:
        pixels, axes = pixels[0], axes[1:]
    spacing, orientation = geometry.pixel_spacing(first), geometry.orientation(first)
    step = geometry.even_step(corners, orientation)
    if is_series and spacing:
        gap = None if step is None or orientation is None else abs(step @ orientation[2])
        spacing = known_spacing(gap, *spacing)
    uneven = (
        "The gaps between this series' slices are uneven, so some may be missing. "
        "Only DICOM-SEG can record where each slice of its mask lies."
    )
    return Scan(
        *arranged(pixels, axes),
        spacing_mm=spacing,
        invert_for_display=first.PhotometricInterpretation == "MONOCHROME1",
        affine=geometry.affine(first, step),
        directions=geometry.directions(first),
        window=None if "S" in axes else _window(first),
        modality=first.get("Modality") or "",
        description=_describe(first),
        patient=str(first.get("PatientID") or first.get("StudyInstanceUID") or ""),
        warnings=(uneven,) * (is_series and step is None),
    )


def _window(dataset: Dataset) -> tuple[float, float] | None:
    centre, width = (
        np.ravel(geometry.frame_value(dataset, "FrameVOILUTSequence", keyword))[0]
        for keyword in ("WindowCenter", "WindowWidth")
    )
    if not (isinstance(centre, float) and isinstance(width, float) and width > 0):
        return None
    return float(centre - width / 2), float(centre + width / 2)


def _describe(dataset: Dataset) -> str:
    number = dataset.get("SeriesNumber")
    date = str(dataset.get("SeriesDate") or dataset.get("StudyDate") or "")
    parts = (
        dataset.get("Modality"),
        None if number is None else f"series {number}",
        dataset.get("SeriesDescription"),
        re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date),
    )
    return " · ".join(str(part) for part in parts if part)
