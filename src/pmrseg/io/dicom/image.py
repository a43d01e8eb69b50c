"""The pixels of a DICOM image, cine loop or series."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, each
from pmrseg.imaging.axes import arranged
from pmrseg.imaging.geometry import Geometry, known_spacing, side_of
from pmrseg.imaging.scan import Scan
from pmrseg.io.dicom import jpeg
from pmrseg.io.dicom.frames import (
    Place,
    directions,
    frame_places,
    is_tomogram,
    orientation,
    volume_key,
)
from pmrseg.io.dicom.header import (
    frame_count,
    frame_value,
    has_pixels,
    image_type,
    number,
    read_header,
)
from pmrseg.io.dicom.layout import Layout, arrange
from pmrseg.io.dicom.spacing import pixel_size, stated_gap
from pmrseg.io.kinds import WHOLE_SLIDE, refusal
from pmrseg.io.limits import check_claim, damage_named

# Above this, rescaled values are float32, which halves the memory and holds every CT number.
_FLOAT64_VALUES = 2**24
MAX_FRAMES = 100_000
UNEVEN = (
    "The gaps between the slices are uneven, so some slices may be missing. Each slice is "
    "measured as reaching halfway to its neighbours."
)

jpeg.register()


def read_dicom(files: Sequence[Path], on_progress: OnProgress) -> Scan:
    """Read one file, or the files of one series in order."""
    first = read_header(files[0])
    check_pixels(first, files[0], len(files))
    size = len(files) * frame_count(first) * first.Rows * first.Columns
    real = np.dtype(np.float64 if size <= _FLOAT64_VALUES else np.float32)

    frames = _Frames(len(files))
    for index, path in enumerate(each(files, on_progress)):
        dataset = read_header(path) if index else first
        if frame_count(dataset) > 1 and index:
            check_pixels(dataset, path, len(files))
        with damage_named(path.name, "DICOM"):
            frames.add(dataset, _values(dataset, real))
    pixels = frames.pixels()

    if "MOSAIC" in image_type(first) and pixels.shape[0] == 1 and pixels.ndim == 3:
        pixels, layout = _unpacked_mosaic(first, pixels[0], frames.places)
        return _scan(first, pixels.reshape(layout.frames.shape + pixels.shape[1:]), layout)
    if frames.places:
        layout = arrange(frames.places, frames.volume_key)
    else:
        is_stack = len(files) > 1 or is_tomogram(first)
        layout = Layout.unplaced(len(pixels), "Z" if is_stack else "F")
    if np.array_equal(layout.frames.ravel(), np.arange(len(pixels))):
        return _scan(first, pixels.reshape(layout.frames.shape + pixels.shape[1:]), layout)
    return _scan(first, pixels[layout.frames], layout)


def check_pixels(dataset: Dataset, path: Path, files: int = 1) -> None:
    """Refuse a file that has no pixels, too many, or ones that cannot be decoded."""
    if dataset.get("Modality") == "SM":
        raise refusal(path, WHOLE_SLIDE)
    if dataset.SOPClassUID == uid.RTStructureSetStorage:
        raise ImageError(f"{path.name} is an RTSTRUCT, which is a mask: open its images first.")
    if "Rows" not in dataset:
        raise ImageError(f"{path.name} holds no image: it is of type {dataset.SOPClassUID.name}.")
    if not has_pixels(dataset):
        raise ImageError(f"{path.name} has no pixels: the file may have been cut short.")
    palette = dataset.PhotometricInterpretation == "PALETTE COLOR"
    pixel_bytes = dataset.get("SamplesPerPixel", 1) * math.ceil(dataset.BitsAllocated / 8)
    if palette:
        pixel_bytes = 6
    elif _rescale(dataset, 0) is not None or "ModalityLUTSequence" in dataset:
        pixel_bytes = 4
    check_claim(path, dataset.Rows, dataset.Columns, files * frame_count(dataset), pixel_bytes)
    check_frame_count(dataset, path)
    check_decodable(dataset, path)


def check_frame_count(dataset: Dataset, path: Path) -> None:
    """Refuse a file that claims too many frames."""
    if frame_count(dataset) > MAX_FRAMES:
        raise ImageError(f"{path.name} is over the limit of {MAX_FRAMES:,} frames: split it.")


def check_decodable(dataset: Dataset, path: Path) -> None:
    """Refuse a file whose compression cannot be decoded."""
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        available = get_decoder(syntax).is_available
    except NotImplementedError:
        available = False
    if not available:
        raise ImageError(
            f"{path.name} is compressed in a way that PMR Segment does not read ({syntax.name}): "
            "export it again without compression."
        )


class _Frames:
    """Gathers the frames of a case's files, without ever holding a series' pixels twice."""

    def __init__(self, files: int) -> None:
        self.places: list[Place] | None = []
        self._files = files
        self._blocks: list[np.ndarray] = []
        self._slices = np.empty(0)
        self._count = 0
        self._sources: list[tuple[Dataset, int]] = []

    def add(self, dataset: Dataset, values: np.ndarray) -> None:
        places = frame_places(dataset)
        if places is None or self.places is None:
            self.places = None
        else:
            self.places += places
        if len(values) > 1 or self._blocks or self._files == 1:
            self._blocks.append(values)
            self._sources += [(dataset, frame) for frame in range(len(values))]
        else:
            if not self._count:
                self._slices = np.empty((self._files, *values.shape[1:]), values.dtype)
            common = np.promote_types(self._slices.dtype, values.dtype)
            self._slices = self._slices.astype(common, copy=False)
            self._slices[self._count] = values[0]
            self._count += 1

    def pixels(self) -> np.ndarray:
        blocks = [self._slices[: self._count], *self._blocks] if self._count else self._blocks
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def volume_key(self, frame: int) -> tuple[object, ...]:
        if self._count:
            return ()
        return volume_key(*self._sources[frame])


def _rescale(dataset: Dataset, frame: int) -> tuple[float, float] | None:
    slope, intercept = (
        frame_value(dataset, "PixelValueTransformationSequence", keyword, frame)
        for keyword in ("RescaleSlope", "RescaleIntercept")
    )
    slope = dataset.get("DoseGridScaling") or slope
    if dataset.get("SamplesPerPixel", 1) > 1 or (slope is None and intercept is None):
        return None
    return number(slope) or 1.0, number(intercept)


def _values(dataset: Dataset, real: np.dtype) -> np.ndarray:
    """Decode (frames, H, W[, 3]) values in the modality's own units, or as RGB."""
    stored = pixel_array(dataset, allow_excess_frames=False)
    if frame_count(dataset) == 1:
        stored = stored[None]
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


def _unpacked_mosaic(
    dataset: Dataset, picture: np.ndarray, whole: list[Place] | None
) -> tuple[np.ndarray, Layout]:
    from pmrseg.io.dicom import mosaic  # nibabel is slow to import

    slices = mosaic.tiles(picture, mosaic.slice_count(dataset, picture))
    places = mosaic.slice_places(dataset, whole[0], slices.shape) if whole else None
    layout = Layout.unplaced(len(slices), "Z")
    return slices, replace(layout, frames=0 * layout.frames, places=places or ())


def _scan(first: Dataset, pixels: np.ndarray, layout: Layout) -> Scan:
    axes = (layout.axes + "YXS")[: pixels.ndim]
    size = pixel_size(first)
    spacing = size.mm
    if spacing and "Z" in axes:
        spacing = known_spacing(abs(stated_gap(first)), *spacing)
    cosines = layout.places[0].axes if layout.places else orientation(first)
    sides = directions(first) if cosines is None else (side_of(cosines[0]), side_of(cosines[1]))
    scan = Scan(
        *arranged(pixels, axes),
        spacing_mm=spacing,
        pixel_aspect=size.aspect,
        directions=sides,
        invert_for_display=first.PhotometricInterpretation == "MONOCHROME1",
        window=None if "S" in axes else _window(first),
        modality=first.get("Modality") or "",
        description=_describe(first),
        patient=str(first.get("PatientID") or first.get("StudyInstanceUID") or ""),
        warnings=size.warnings + layout.warnings,
        stored_frames=np.asarray(layout.frames),
    )
    if not layout.places or size.mm is None:
        return scan
    down, across = layout.places[0].axes[1::-1] * np.array(size.mm)[:, None]
    geometry = Geometry.of_slices(across, down, np.array([place.origin for place in layout.places]))
    if geometry.uneven_origins is not None:
        scan = replace(scan, warnings=(*scan.warnings, UNEVEN))
    return scan.placed(geometry)


def _window(dataset: Dataset) -> tuple[float, float] | None:
    centre, width = (
        np.ravel(frame_value(dataset, "FrameVOILUTSequence", keyword))[0]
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
