"""Sizes and intensities of a mask's classes and objects. See docs/measuring.md."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy
import skimage

from pmrseg.core.classes import MAX_CLASSES, class_names
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, Progress, each, ignore_progress
from pmrseg.imaging.intensity import lit_field, sample_stride
from pmrseg.imaging.scan import MAX_MM, Index, Scan
from pmrseg.masks.labels import check_mask, counts_objects, values_in
from pmrseg.masks.morphology import bounds
from pmrseg.measurement.shapes import (
    Spacing,
    boundary_sizes,
    centre_line_lengths,
    inner_point,
    longest_diameter,
)

type Row = dict[str, str | int | float | None]  # each key of a figure ends in its unit

_VESSELS = re.compile("vessel|arter|vein|capillar", re.IGNORECASE)
_BRANCHING = 150  # perimeter² over area: a disc has 13, and a line 35 times its width has this
_ML_PER_MM3 = 1e-3
MAX_OBJECTS = 100_000


@dataclass(frozen=True)
class Measurements:
    classes: list[Row] = field(default_factory=list)
    objects: list[Row] = field(default_factory=list)
    points: list[Index] = field(default_factory=list)  # a pixel of each object


def measure(
    scan: Scan | np.ndarray,
    mask: np.ndarray,
    *,
    classes: Sequence[str] = (),
    instances: bool | None = None,
    spacing_mm: Sequence[float] | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Measurements:
    """In millimetres if the spacing is known or given, and otherwise in pixels.

    `classes` names labels 1, 2, ... With `instances`, the numbers count objects of one class.
    """
    scan = scan if isinstance(scan, Scan) else Scan.from_array(scan)
    check_mask(mask := np.asarray(mask), scan.mask_shape)
    instances = counts_objects(mask) if instances is None else instances
    if not instances and values_in(mask) == {255}:
        mask = mask // 255
    top = 1 if instances else max(int(mask.max()), len(classes), 1)
    names = class_names(tuple(classes), min(top, MAX_CLASSES))
    present = {1} if instances else values_in(mask) | {*range(1, len(classes) + 1)} or {1}
    # Slices make a volume, while time points and frames are measured one by one.
    solid = scan.mask_axes.endswith("ZYX") and mask.shape[-3] > 1
    ruler = _Ruler(_spacing(scan, spacing_mm, 2 + solid), 2 + solid)
    found, frames = Measurements(), list(np.ndindex(mask.shape[: -2 - solid]))
    for number, frame in enumerate(each(frames, on_progress)):
        for label in sorted(present):
            lead: Row = {"frame": number} if len(frames) > 1 else {}
            lead["class"] = names[label - 1] if label <= len(names) else f"class {label}"
            own = mask[frame] if instances else mask[frame] == label
            _Class(scan, frame, own, ruler, lead, on_progress).add_to(found)
    return found


def checked_spacing(spacing: Sequence[float]) -> Spacing:
    if len(spacing) not in (2, 3) or not all(0 < mm <= MAX_MM for mm in spacing):
        raise ImageError(f"A pixel's size along each axis is above 0, and up to {MAX_MM} mm.")
    return tuple(map(float, spacing))


def spacing_by_axis(scan: Scan, given: Sequence[float] | None) -> dict[str, float | None]:
    """What is given overrules the file."""
    own = dict(zip("XYZ", reversed(scan.spacing_mm or ()), strict=False))
    own |= zip("XYZ", reversed(() if given is None else checked_spacing(given)), strict=False)
    return own


def _spacing(scan: Scan, given: Sequence[float] | None, axes: int) -> Spacing | None:
    own = spacing_by_axis(scan, given)
    spacing = tuple(mm for axis in "ZYX"[-axes:] if (mm := own.get(axis)))
    return spacing if len(spacing) == axes else None


@dataclass(frozen=True)
class _Ruler:
    mm: Spacing | None
    axes: int

    @property
    def spacing(self) -> Spacing:
        return self.mm or (1.0,) * self.axes

    @property
    def unit(self) -> str:
        return "mm" if self.mm else "px"

    def figures(self, pixels: int, boundary: float, diameter: float | None) -> Row:
        size, square = pixels * math.prod(self.spacing), "mm2" if self.mm else "px2"
        sizes: Row = {f"area_{square}": size, f"perimeter_{self.unit}": boundary}
        if self.axes == 3:
            volume: Row = {"volume_ml": size * _ML_PER_MM3} if self.mm else {"volume_px3": size}
            sizes = volume | {f"surface_{square}": boundary}
        return sizes | {f"longest_diameter_{self.unit}": diameter}

    def of_vessels(self, pixels: int, length: float) -> Row:
        width = pixels * math.prod(self.spacing) / length if length else None
        return {f"length_{self.unit}": length, f"mean_width_{self.unit}": width}


class _Class:
    """One class in one picture, frame or volume."""

    def __init__(
        self,
        scan: Scan,
        frame: Index,
        own: np.ndarray,
        ruler: _Ruler,
        lead: Row,
        on_progress: OnProgress,
    ) -> None:
        self._scan, self._frame, self._ruler, self._lead = scan, frame, ruler, lead
        self._on_progress = on_progress
        self._box = box = bounds(own != 0) if own.any() else (slice(0, 1),) * own.ndim
        if own.dtype == bool:
            objects, count = skimage.measure.label(own[box], return_num=True)
            self._numbers = np.arange(1, count + 1)
        else:
            self._numbers = np.array(sorted(values_in(own[box])), int)
            objects = np.searchsorted(self._numbers, own[box], "right")
        if len(self._numbers) > MAX_OBJECTS:
            raise ImageError(f"The mask has over {MAX_OBJECTS:,} objects: drop its specks first.")
        self._objects = objects.astype(np.min_scalar_type(len(self._numbers)))

    def add_to(self, found: Measurements) -> None:
        ruler, objects = self._ruler, self._objects
        pixels, known, light = sum(self._tallies(), np.zeros((3, len(self._numbers))))
        boundaries, diameters = boundary_sizes(objects, ruler.spacing), []
        vessels = ruler.axes == 2 and self._are_vessels(pixels, boundaries)
        lengths = centre_line_lengths(objects, ruler.spacing) if vessels else np.zeros(len(pixels))

        def figures(which: int | slice, diameter: float | None) -> Row:
            size, seen = int(pixels[which].sum()), known[which].sum()
            row = ruler.figures(size, float(boundaries[which].sum()), diameter)
            row["mean_intensity"] = float(light[which].sum() / seen) if seen else None
            return row | (ruler.of_vessels(size, float(lengths[which].sum())) if vessels else {})

        for index, box in enumerate(scipy.ndimage.find_objects(objects)):
            self._on_progress(Progress(index / len(pixels)))
            diameters.append(longest_diameter(inside := objects[box] == index + 1, ruler.spacing))
            name: Row = {"object": int(self._numbers[index])}
            found.objects.append(self._lead | name | figures(index, diameters[-1]))
            corner = (outer.start + own.start for outer, own in zip(self._box, box, strict=True))
            found.points.append((*self._frame, *map(int, np.add([*corner], inner_point(inside)))))
        total = (
            self._lead | {"count": len(pixels)} | figures(np.s_[:], max(diameters, default=None))
        )
        if vessels:
            total["density_percent"] = float(100 * pixels.sum() / self._field_pixels())
        found.classes.append(total)

    def _tallies(self) -> Iterator[np.ndarray]:
        """For each plane: each object's pixels, those of them that have a value, and their sum."""
        *slices, rows, columns = self._box
        for offset in np.ndindex(self._objects.shape[:-2]):
            plane = (*self._frame, *(s.start + n for s, n in zip(slices, offset, strict=True)))
            inside = self._objects[offset] > 0
            values = np.atleast_3d(self._scan.picture(plane)[rows, columns])[inside].mean(1)
            values *= -1 if self._scan.invert_for_display else 1  # as the file has them
            known, owners = np.isfinite(values), self._objects[offset][inside] - 1
            weights = (None, known, np.where(known, values, 0))
            yield np.array([np.bincount(owners, each, len(self._numbers)) for each in weights])

    def _are_vessels(self, pixels: np.ndarray, perimeters: np.ndarray) -> bool:
        thin = perimeters**2 > _BRANCHING * pixels * math.prod(self._ruler.spacing)
        named = _VESSELS.search(str(self._lead["class"]))
        return bool(named or pixels[thin].sum() > pixels.sum() / 2)

    def _field_pixels(self) -> float:
        """A photograph's black surround is no part of it. In a grey image, dark is tissue too."""
        picture = self._scan.picture(self._frame)
        height, width = picture.shape[:2]
        stride = sample_stride(height, width)
        lit = lit_field(picture[::stride, ::stride].max(2)) if picture.ndim == 3 else np.ones(1)
        field = scipy.ndimage.binary_fill_holes(lit).mean()
        return float(height * width * (field if field > 0.4 else 1))
