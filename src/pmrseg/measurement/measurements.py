"""Sizes and intensities of a mask's classes and objects. See docs/measuring.md."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy

from pmrseg.core.classes import MAX_PROJECT_CLASSES, unnamed_class
from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, Progress, each, ignore_progress
from pmrseg.imaging.intensity import lit_field, sample_stride
from pmrseg.imaging.scan import Index, Scan
from pmrseg.masks.labels import check_mask, counts_objects, values_in
from pmrseg.masks.morphology import bounds
from pmrseg.measurement.ruler import Ruler
from pmrseg.measurement.shapes import (
    boundary_sizes,
    centre_line_lengths,
    inner_point,
    longest_diameter,
)

type Row = dict[str, str | int | float | None]  # each key of a figure ends in its unit
type _Box = tuple[slice, ...]

_VESSELS = re.compile("vessel|arter|vein|capillar", re.IGNORECASE)
_BRANCHING = 150  # perimeter² over area: a disc has 13, and a line 35 times its width has this
_MM3_PER_ML = 1000
MAX_OBJECTS = 100_000


@dataclass(frozen=True)
class Measurements:
    """The result of `measure`.

    Attributes
    ----------
    classes, objects : list of dict
        A row for each class, and for each object. Each figure's key ends in its unit.
    points : list of tuple
        The index of one pixel of each object.
    warnings : tuple of str
        What was said on reading the image, which belongs wherever these figures are shown.
    """

    classes: list[Row] = field(default_factory=list)
    objects: list[Row] = field(default_factory=list)
    points: list[Index] = field(default_factory=list)
    warnings: tuple[str, ...] = ()


def measure(
    scan: Scan | np.ndarray,
    mask: np.ndarray,
    *,
    classes: Sequence[str] = (),
    instances: bool | None = None,
    spacing_mm: Sequence[float] | None = None,
    ignored: np.ndarray | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Measurements:
    """Measure each class and each object, in millimetres if possible and otherwise in pixels.

    Parameters
    ----------
    scan : Scan or ndarray
        The image. Slices make a volume, while time points and frames are measured one by one.
    mask : ndarray
        Whole numbers of the shape `scan.mask_shape`, with 0 for the background.
    classes : sequence of str, optional
        The names of labels 1, 2, ...
    instances : bool, optional
        Whether the numbers count objects of one class. By default they do if over 32 have no name.
    spacing_mm : sequence of float, optional
        The size of a pixel as (row, column), or of a voxel as (slice, row, column). It overrules
        the file's.
    ignored : ndarray of bool, optional
        The pixels that nobody labelled. They count in no class, nor in the field of a density.
    on_progress : callable, optional
        It is given a `Progress` now and then, and may raise `Cancelled`.

    Returns
    -------
    Measurements
    """
    scan = scan if isinstance(scan, Scan) else Scan.from_array(scan)
    mask = np.asarray(mask)
    check_mask(mask, scan.mask_shape)
    if ignored is not None:
        check_mask(ignored, scan.mask_shape)
        mask = mask * (ignored == 0)
    if instances is None:
        instances = mask.max() > len(classes) and counts_objects(mask)
    labels = {1}
    if not instances:
        labels = values_in(mask)
        if labels == {255}:
            mask, labels = mask // 255, {1}
        labels = labels | set(range(1, len(classes) + 1)) or {1}

    ruler = Ruler.of(scan, spacing_mm)
    found = Measurements(warnings=scan.warnings)
    frames = list(np.ndindex(mask.shape[: -3 if ruler.is_volume else -2]))
    for number, frame in enumerate(each(frames, on_progress)):
        unlabelled = 0 if ignored is None else int(np.count_nonzero(ignored[frame]))
        for label, box, own in _parts(mask[frame], sorted(labels), instances):
            row_start: Row = {"frame": number} if len(frames) > 1 else {}
            is_named = label <= len(classes)
            row_start["class"] = classes[label - 1] if is_named else unnamed_class(label)
            figures = _ClassFigures(scan, frame, box, own, ruler, row_start)
            figures.add_to(found, unlabelled, on_progress)
    return found


def _parts(
    mask: np.ndarray, labels: list[int], instances: bool
) -> Iterator[tuple[int, _Box, np.ndarray]]:
    """Give each class's label, its box, and its pixels or its numbered objects there."""
    nowhere = (slice(0, 1),) * mask.ndim
    if instances:
        box = bounds(mask != 0) if mask.any() else nowhere
        yield 1, box, mask[box]
        return
    boxes = []
    if len(labels) > 1 and labels[-1] <= MAX_PROJECT_CLASSES:  # one pass finds them all
        boxes = scipy.ndimage.find_objects(mask.astype(np.uint8, copy=False), labels[-1])
    for label in labels:
        box = (boxes[label - 1] or nowhere) if boxes else bounds(mask == label)
        if not mask[box].size:
            box = nowhere
        yield label, box, mask[box] == label


class _ClassFigures:
    """The figures of one class in one picture, frame or volume."""

    def __init__(
        self, scan: Scan, frame: Index, box: _Box, own: np.ndarray, ruler: Ruler, row_start: Row
    ) -> None:
        from skimage.morphology import label  # slow to import

        self._scan, self._frame, self._box = scan, frame, box
        self._ruler, self._row_start = ruler, row_start
        if own.dtype == bool:
            objects, count = label(own, return_num=True)
            self._numbers = np.arange(1, count + 1)
        else:
            self._numbers = np.array(sorted(values_in(own)), int)
            objects = np.searchsorted(self._numbers, own, "right")
        if len(self._numbers) > MAX_OBJECTS:
            raise ImageError(f"The mask has over {MAX_OBJECTS:,} objects: drop its specks first.")
        self._objects = objects.astype(np.min_scalar_type(len(self._numbers)))
        tallies: np.ndarray = sum(self._tallies(), np.zeros((4, 1)))
        self._pixels, self._sizes, self._known, self._sums = tallies
        steps = ruler.steps[box[0]] if ruler.is_volume else ruler.steps
        self._boundaries = boundary_sizes(self._objects, steps)
        self._lengths = None
        if not ruler.is_volume and self._are_vessels():
            self._lengths = centre_line_lengths(self._objects, ruler)

    def add_to(self, found: Measurements, unlabelled: int, on_progress: OnProgress) -> None:
        """Add a row for each object, and one for the class."""
        diameters = []
        for index, box in enumerate(scipy.ndimage.find_objects(self._objects)):
            on_progress(Progress(index / len(self._numbers)))
            inside = self._objects[box] == index + 1
            corner = np.add([span.start for span in self._box], [span.start for span in box])
            diameters.append(longest_diameter(inside, corner, self._ruler))
            name: Row = {"object": int(self._numbers[index])}
            found.objects.append(self._row_start | name | self._figures(index, diameters[-1]))
            found.points.append((*self._frame, *(corner + inner_point(inside)).tolist()))
        total = self._row_start | {"count": len(self._numbers)}
        total |= self._figures(slice(None), max(diameters, default=None))
        if self._lengths is not None:
            field = max(self._field_pixels() - unlabelled, self._pixels.sum(), 1)
            total["density_percent"] = float(100 * self._pixels.sum() / field)
        found.classes.append(total)

    def _figures(self, which: int | slice, diameter: float | None) -> Row:
        unit = self._ruler.unit
        size, boundary = float(self._sizes[which].sum()), float(self._boundaries[which].sum())
        row: Row
        if not self._ruler.is_volume:
            row = {f"area_{unit}2": size, f"perimeter_{unit}": boundary}
        elif unit == "mm":
            row = {"volume_ml": size / _MM3_PER_ML, "surface_mm2": boundary}
        else:
            row = {"volume_px3": size, "surface_px2": boundary}
        row[f"longest_diameter_{unit}"] = diameter
        known = self._known[which].sum()
        row["mean_intensity"] = float(self._sums[which].sum() / known) if known else None
        if self._lengths is not None:
            length = float(self._lengths[which].sum())
            row[f"length_{unit}"] = length
            row[f"mean_width_{unit}"] = size / length if length else None
        return row

    def _tallies(self) -> Iterator[np.ndarray]:
        """Give each plane's tallies by object: pixels, size, pixels with a value, and their sum."""
        *slices, rows, columns = self._box
        for offset in np.ndindex(self._objects.shape[:-2]):
            plane = [span.start + step for span, step in zip(slices, offset, strict=True)]
            inside = self._objects[offset] > 0
            region = self._scan.values((*self._frame, *plane, rows, columns))
            values = np.atleast_3d(region)[inside].mean(1)
            known, owners = np.isfinite(values), self._objects[offset][inside] - 1
            pixels, with_value, sums = (
                np.bincount(owners, weights, len(self._numbers))
                for weights in (None, known, np.where(known, values, 0))
            )
            size = self._ruler.pixel_sizes[plane[0] if plane else 0]
            yield np.array([pixels, pixels * size, with_value, sums])

    def _are_vessels(self) -> bool:
        if _VESSELS.search(str(self._row_start["class"])):
            return True
        thin = self._boundaries**2 > _BRANCHING * self._sizes
        return bool(self._sizes[thin].sum() > self._sizes.sum() / 2)

    def _field_pixels(self) -> float:
        """Count the pixels but for a photograph's black surround. In grey, dark is tissue too."""
        picture = self._scan.picture(self._frame)
        height, width = picture.shape[:2]
        if picture.ndim == 2:
            return height * width
        stride = sample_stride(height, width)
        lit = lit_field(picture[::stride, ::stride].max(2))
        field = scipy.ndimage.binary_fill_holes(lit).mean()
        return float(height * width * (field if field > 0.4 else 1))
