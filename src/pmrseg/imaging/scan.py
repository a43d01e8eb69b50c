"""An image with what is known about it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, subrange
from pmrseg.imaging.intensity import robust_range, sample_stride

MAX_MM = 10_000  # for a pixel that is calibrated by hand
type Index = tuple[int, ...]
type Spacing = tuple[float | None, ...]


@dataclass(frozen=True, eq=False)
class Scan:
    """Pixels as they are shown: upright, and with colour last.

    `axes` has a letter for each axis: T time, Z slice, F frame, C channel, Y row, X column and
    S red-green-blue. `spacing_mm` is (row, column) or (slice, row, column), with None for what
    the file does not say.
    """

    pixels: np.ndarray
    axes: str
    spacing_mm: Spacing | None = None
    invert_for_display: bool = False  # the file says that low values are white
    axes_guessed: bool = False
    channel: int | None = None  # the one that a model sees; None for all
    affine: np.ndarray | None = None  # (column, row, slice) to the patient's RAS millimetres
    directions: tuple[str, str] | None = None  # where columns and rows run to, as in ("L", "P")
    window: tuple[float, float] | None = None  # the display range that the file asks for
    modality: str = ""
    description: str = ""
    patient: str = field(default="", repr=False)  # to keep a patient's cases together; never stored
    warnings: tuple[str, ...] = ()
    kind: Literal["array", "picture", "tiff", "dicom", "nifti"] = "array"
    files: tuple[Path, ...] = ()  # in slice order

    @classmethod
    def from_array(cls, pixels: np.ndarray, axes: str | None = None) -> Self:
        """Unless `axes` says otherwise, a last axis of up to 4 is colour and others are slices."""
        pixels = np.asarray(pixels)
        if pixels.dtype.kind not in "buif" or not 2 <= pixels.ndim <= 5 or not pixels.size:
            raise ImageError(
                f"An image is 2 to 5 axes of numbers, not {pixels.dtype} of shape {pixels.shape}."
            )
        pixels, named = arranged(pixels, axes or _guess_axes(pixels.shape))
        return cls(pixels, named, axes_guessed=axes is None and pixels.ndim > 2)

    @property
    def mask_axes(self) -> str:
        return self.axes.replace("C", "").replace("S", "")

    @property
    def mask_shape(self) -> Index:
        return tuple(self.pixels.shape[self.axes.index(axis)] for axis in self.mask_axes)

    @property
    def mask_spacing_mm(self) -> Spacing:
        """One entry for each axis of the mask."""
        known = dict(zip("XYZ", reversed(self.spacing_mm or ()), strict=False))
        return tuple(known.get(axis) for axis in self.mask_axes)

    @property
    def channels(self) -> int:
        return self.pixels.size // math.prod(self.mask_shape)

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The darkest and the brightest value, less a few outliers."""
        stride = sample_stride(*self.mask_shape[-2:])
        steps = (
            stride if axis in "YX" else max(1, length // 8)
            for axis, length in zip(self.axes, self.pixels.shape, strict=True)
        )
        return robust_range(self.pixels[tuple(slice(None, None, step) for step in steps)])

    def planes(self) -> Iterator[Index]:
        """Each 2D plane's index in the mask. A picture has one plane, with the index ()."""
        return np.ndindex(self.mask_shape[:-2])

    def picture(self, index: Index = ()) -> np.ndarray:
        """One plane as a model sees it: (H, W) or (H, W, 3), with high values bright."""
        if "C" in self.axes:
            channels = np.moveaxis(self.pixels, self.axes.index("C"), -3)[index]
            plane = channels.mean(0) if self.channel is None else channels[self.channel]
        else:
            plane = self.pixels[index]
            if "S" in self.axes and self.channel is not None:
                plane = plane[..., self.channel]
        return -plane.astype(np.float32) if self.invert_for_display else np.asarray(plane)

    def read_as(self, axes: str | None = None, channel: int | None = None) -> Scan:
        """The same pixels with other meanings for their axes, or with one channel chosen."""
        scan = self
        if axes and axes != self.axes:
            pixels, axes = arranged(self.pixels, axes)
            in_plane = self.spacing_mm and self.spacing_mm[-2:]
            scan = replace(self, pixels=pixels, axes=axes, spacing_mm=in_plane, affine=None)
        if channel is not None and not 0 <= channel < scan.channels:
            raise ImageError(f"There is no channel {channel}: they are 0 to {scan.channels - 1}.")
        return replace(scan, channel=channel)

    def possible_axes(self) -> list[str]:
        """What the user may say instead: only these formats leave room for doubt."""
        if self.kind not in ("array", "tiff") or self.pixels.ndim == 2:
            return [self.axes]
        stacked = {3: ["ZYX", "CYX"], 4: ["TZYX", "ZCYX", "CZYX"], 5: ["TZCYX", "TCZYX"]}
        if self.axes.endswith("S"):
            others = ["YXZ"] if self.pixels.ndim == 3 else []
        else:
            others = stacked[self.pixels.ndim] + ["SYX"] * (self.pixels.shape[:-2] == (3,))
        return list(dict.fromkeys([self.axes, *others]))


def _guess_axes(shape: Index) -> str:
    last = "" if len(shape) == 2 else {1: "C", 2: "C", 3: "S", 4: "S"}.get(shape[-1], "")
    return ["", "Z", "TZ", "TZC"][len(shape) - 2 - len(last)] + "YX" + last


def arranged(pixels: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Pixels in native byte order and their axes, ending in YX or YXS, with no alpha."""
    valid = len(set(axes)) == len(axes) == pixels.ndim and {*"YX"} <= {*axes} <= {*"TZFCYXS"}
    if not valid or {*"CS"} <= {*axes}:
        raise ImageError(f"The axes '{axes}' do not describe an image of shape {pixels.shape}.")
    if "S" in axes and pixels.shape[axes.index("S")] not in (3, 4):
        raise ImageError(f"A colour axis holds 3 or 4 values, not {pixels.shape[axes.index('S')]}.")
    order = "".join(sorted(axes, key="YXS".find))
    pixels = pixels.transpose([axes.index(axis) for axis in order])
    if "S" in order:
        pixels = pixels[..., :3]
    if "C" in order and pixels.shape[order.index("C")] == 1:
        pixels, order = pixels.squeeze(order.index("C")), order.replace("C", "")
    dtype = np.uint8 if pixels.dtype == bool else pixels.dtype.newbyteorder("=")
    return pixels.astype(dtype, copy=False), order


def known_spacing(*millimetres: float | None) -> Spacing | None:
    """A spacing in which 0, a negative number or NaN is unknown."""
    spacing = tuple(float(mm) if mm and 0 < mm < math.inf else None for mm in millimetres)
    return spacing if all(spacing[-2:]) else None


def by_plane(
    scan: Scan, of_plane: Callable[[Index, OnProgress], np.ndarray], on_progress: OnProgress
) -> np.ndarray:
    """An array of the mask's shape, from a function that gives each plane of it."""
    first, *rest = planes = list(scan.planes())
    found = of_plane(first, subrange(on_progress, 0, len(planes)))
    if not rest:
        return found.reshape(scan.mask_shape)
    whole = np.empty(scan.mask_shape, found.dtype)
    whole[first] = found
    for done, plane in enumerate(rest, start=1):
        whole[plane] = of_plane(plane, subrange(on_progress, done, len(planes)))
    return whole
