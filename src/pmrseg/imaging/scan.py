"""An image with what is known about it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from pmrseg.core.errors import ImageError
from pmrseg.core.progress import OnProgress, subrange
from pmrseg.imaging.axes import arranged, guess_axes
from pmrseg.imaging.geometry import Geometry, Spacing, is_usable, known_spacing
from pmrseg.imaging.intensity import robust_range, sample_stride
from pmrseg.imaging.units import Units

MAX_MM = 10_000  # for a pixel that is calibrated by hand
type Index = tuple[int, ...]
type Region = tuple[int | slice, ...]


@dataclass(frozen=True, eq=False)
class Scan:
    """An image's pixels as they are shown, upright and with colour last.

    Attributes
    ----------
    pixels : ndarray
        The values, after any rescaling that the file asks for.
    axes : str
        A letter for each axis of `pixels`: T time, Z slice, F frame, C channel, Y row, X column,
        and S for red, green and blue.
    spacing_mm : tuple or None
        The size of a pixel as (row, column), or of a voxel as (slice, row, column). The distance
        between slices is None if it is unknown or uneven.
    geometry : Geometry or None
        Where each voxel lies in the patient, if the file says.
    warnings : tuple of str
        What the user should know about how the file was read. They name no file.
    """

    pixels: np.ndarray
    axes: str
    spacing_mm: Spacing | None = None
    geometry: Geometry | None = None
    pixel_aspect: float = 1.0  # a pixel's height over its width, where its size is unknown
    directions: tuple[str, str] | None = None  # where columns and rows run to, as in ("L", "P")
    invert_for_display: bool = False  # the file says that low values are white
    axes_guessed: bool = False
    channel: int | None = None  # the one that a model sees; None for all
    window: tuple[float, float] | None = None  # the display range that the file asks for
    modality: str = ""
    description: str = ""
    patient: str = field(default="", repr=False)  # to keep a patient's cases together; never stored
    warnings: tuple[str, ...] = ()
    kind: Literal["array", "picture", "tiff", "dicom", "nifti", "nrrd"] = "array"
    files: tuple[Path, ...] = ()  # in slice order
    # How the files store what is shown, so that an export can follow them.
    stored_frames: np.ndarray | None = None  # DICOM: each plane's frame, counted over all files
    stored_turn: np.ndarray | None = None  # NIfTI and NRRD: nibabel's turn from stored to shown
    stored_axes: str = ""  # TIFF: the order of the file's axes, if the channels were moved
    known_units: Units | None = None  # of a scan that was made from another

    @classmethod
    def from_array(
        cls,
        pixels: np.ndarray,
        axes: str | None = None,
        spacing_mm: Sequence[float] | None = None,
        affine: np.ndarray | None = None,
    ) -> Self:
        """Make a scan of a plain array.

        Parameters
        ----------
        pixels : ndarray
            Two to five axes of numbers.
        axes : str, optional
            A letter for each axis, as in "CYX". By default, a last axis of up to 4 is colour or
            channels, and leading axes are slices.
        spacing_mm : sequence of float, optional
            The size of a pixel as (row, column), or of a voxel as (slice, row, column).
        affine : (4, 4) ndarray, optional
            From (column, row, slice) to the patient's RAS millimetres. It sets the spacing too.

        Returns
        -------
        Scan
        """
        pixels = np.asarray(pixels)
        if pixels.dtype.kind not in "buif" or not 2 <= pixels.ndim <= 5 or not pixels.size:
            raise ImageError(
                f"An image is 2 to 5 axes of numbers, not {pixels.dtype} of shape {pixels.shape}."
            )
        pixels, named = arranged(pixels, axes or guess_axes(pixels.shape))
        spacing = None if spacing_mm is None else known_spacing(*spacing_mm)
        scan = cls(pixels, named, spacing, axes_guessed=axes is None and pixels.ndim > 2)
        if affine is None:
            return scan
        affine = np.asarray(affine, float)
        if affine.shape != (4, 4) or not is_usable(affine):
            raise ImageError("An affine is 4 by 4 finite numbers that give a voxel some volume.")
        return scan.placed(Geometry(affine, pixels.shape[named.find("Z")] if "Z" in named else 1))

    def placed(self, geometry: Geometry) -> Self:
        """Give the same pixels a place in the patient, and the spacing that follows from it."""
        spacing = geometry.spacing_mm if "Z" in self.axes else geometry.spacing_mm[1:]
        across, down, _ = geometry.directions
        return replace(self, geometry=geometry, spacing_mm=spacing, directions=(across, down))

    @property
    def affine(self) -> np.ndarray | None:
        """The (4, 4) map from (column, row, slice) to RAS millimetres, if the file has one."""
        return self.geometry.affine if self.geometry else None

    @property
    def mask_axes(self) -> str:
        """The axes that a mask has, which are all but channel and colour."""
        return self.axes.replace("C", "").replace("S", "")

    @property
    def mask_shape(self) -> Index:
        """The shape that a mask of this scan has."""
        return tuple(self.pixels.shape[self.axes.index(axis)] for axis in self.mask_axes)

    @property
    def mask_spacing_mm(self) -> Spacing:
        """The spacing along each axis of the mask, with None where it is unknown."""
        known = dict(zip("XYZ", reversed(self.spacing_mm or ()), strict=False))
        return tuple(known.get(axis) for axis in self.mask_axes)

    @property
    def display_scale(self) -> tuple[float, ...]:
        """How long to draw a step along each axis of the mask, so that shapes look right."""
        fallback = {"Y": self.pixel_aspect}
        if self.geometry and self.spacing_mm:
            fallback["Z"] = self.geometry.voxel_size[0]
        spacing = zip(self.mask_axes, self.mask_spacing_mm, strict=True)
        return tuple(mm or fallback.get(axis, 1.0) for axis, mm in spacing)

    @property
    def mask_directions(self) -> tuple[str | None, ...]:
        """The side of the patient towards which each axis of the mask runs, where it is known."""
        known = dict(zip("XY", self.directions or (), strict=False))
        if known and self.geometry:
            known["Z"] = self.geometry.directions[2]
        return tuple(known.get(axis) for axis in self.mask_axes)

    @property
    def is_volume(self) -> bool:
        """Whether the planes are slices of one body, and not moments in time."""
        return self.mask_axes.endswith("ZYX") and self.mask_shape[-3] > 1

    @property
    def channels(self) -> int:
        """The number of values that each pixel has."""
        return self.pixels.size // math.prod(self.mask_shape)

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The darkest and the brightest value, less a few outliers."""
        return robust_range(self.pixels[self._thinning(self.axes)])

    @cached_property
    def units(self) -> Units:
        """The unit of the values, settled once for the whole case."""
        if self.known_units:
            return self.known_units
        sample = self.picture(self._thinning(self.mask_axes))
        corners = tuple(slice(None, None, max(1, length - 1)) for length in self.mask_shape)
        units = Units.of(sample, self.picture(corners), self.modality)
        if self.channels > 1 or self.invert_for_display:
            return replace(units, name="unknown")
        return units

    @property
    def is_ct(self) -> bool:
        """Whether the values are CT numbers."""
        if self.channels > 1 or self.pixels.itemsize == 1:
            return False  # which spares each photograph the estimate of its units
        return self.units.name == "HU"

    def in_hounsfield(self) -> Scan:
        """Give the scan in Hounsfield units: exactly for a CT, and by estimate for the rest."""
        units = self.units
        if (units.water, units.per_hounsfield) == (0, 1):
            return self
        pixels = units.to_hounsfield(self.picture())
        return replace(
            self,
            pixels=pixels,
            axes=(self.mask_axes + "S")[: pixels.ndim],
            channel=None,
            invert_for_display=False,
            window=None,
            known_units=Units(units.name),
        )

    def as_volumes(self, mask: np.ndarray) -> np.ndarray:
        """View a mask so that its last three axes are the geometry's slices, rows and columns."""
        if self.geometry:
            has_slices = self.geometry.slices > 1 and mask.shape[-3:-2] == (self.geometry.slices,)
        else:
            has_slices = self.mask_axes[-3:] in ("ZYX", "FYX")
        return mask if has_slices else np.expand_dims(mask, -3)

    def planes(self) -> Iterator[Index]:
        """Yield each 2D plane's index in the mask. A picture has one plane, with the index ()."""
        return np.ndindex(self.mask_shape[:-2])

    def values(self, index: Region = ()) -> np.ndarray:
        """Read a plane or a region, in the file's own values.

        Parameters
        ----------
        index : tuple of int or slice
            An index into the mask, such as ``(k,)`` for a slice or ``(k, rows, columns)`` for a
            part of it.

        Returns
        -------
        ndarray
            The shape that ``mask[index]`` has, with a last axis of 3 for colour. Of several
            channels it has the chosen one, or else their mean.
        """
        if "C" in self.axes:
            channels = np.moveaxis(self.pixels, self.axes.index("C"), -1)[index]
            return channels.mean(-1) if self.channel is None else channels[..., self.channel]
        if "S" in self.axes and self.channel is not None:
            return self.pixels[index][..., self.channel]
        return self.pixels[index]

    def picture(self, index: Region = ()) -> np.ndarray:
        """Read a plane or a region as `values` does, but with what is shown bright being high."""
        values = self.values(index)
        return -values.astype(np.float32) if self.invert_for_display else values

    def read_as(self, axes: str | None = None, channel: int | None = None) -> Scan:
        """Give the same pixels other meanings for their axes, or choose one channel.

        Parameters
        ----------
        axes : str, optional
            A letter for each axis, in the order of the file's array.
        channel : int, optional
            The channel or colour that a model sees, counted from 0.

        Returns
        -------
        Scan
        """
        scan = self._with_axes(axes) if axes and axes != self.axes else self
        if channel is not None and not 0 <= channel < scan.channels:
            raise ImageError(f"There is no channel {channel}: they are 0 to {scan.channels - 1}.")
        return scan if channel == scan.channel else replace(scan, channel=channel)

    def possible_axes(self) -> list[str]:
        """List the readings that `read_as` may be asked for, the present one first."""
        if self.kind not in ("array", "tiff") or self.pixels.ndim == 2:
            return [self.axes]
        stacked = {3: ["ZYX", "CYX"], 4: ["TZYX", "ZCYX", "CZYX"], 5: ["TZCYX", "TCZYX"]}
        if self.axes.endswith("S"):
            others = ["YXZ"] if self.pixels.ndim == 3 else []
        elif self.stored_axes:
            others = [self.stored_axes.replace("Z", "T").replace("C", "Z")]
            others.append(stacked[self.pixels.ndim][0])
        else:
            others = stacked[self.pixels.ndim].copy()
            if self.pixels.shape[:-2] == (3,):
                others.append("SYX")
        return list(dict.fromkeys([self.axes, *others]))

    def _with_axes(self, axes: str) -> Scan:
        stored = self.pixels.transpose([self.axes.index(a) for a in self.stored_axes or self.axes])
        pixels, named = arranged(stored, axes)
        renamed = all(axes.find(axis) == self.axes.find(axis) for axis in "YX")
        if not renamed and self.kind in ("dicom", "nifti", "nrrd"):
            raise ImageError(
                f"This file says which axes are its rows and columns: they are {self.axes}, and "
                "only those before YX can be given another meaning."
            )
        spacing = self.spacing_mm
        if spacing and not (renamed and axes.find("Z") == self.axes.find("Z")):
            spacing = spacing[-2:]
        geometry = self.geometry if renamed else None
        return replace(
            self, pixels=pixels, axes=named, spacing_mm=spacing, geometry=geometry, stored_axes=""
        )

    def _thinning(self, axes: str) -> Region:
        """Give an index over some axes that keeps just enough pixels for statistics."""
        stride = sample_stride(*self.mask_shape[-2:])
        steps = []
        for axis in axes:
            length = self.pixels.shape[self.axes.index(axis)]
            steps.append(slice(None, None, stride if axis in "YX" else max(1, length // 8)))
        return tuple(steps)


def by_plane(
    scan: Scan, of_plane: Callable[[Index, OnProgress], np.ndarray], on_progress: OnProgress
) -> np.ndarray:
    """Build an array of the mask's shape from a function that gives each plane of it."""
    first, *rest = planes = list(scan.planes())
    found = of_plane(first, subrange(on_progress, 0, len(planes)))
    if not rest:
        return found.reshape(scan.mask_shape)
    whole = np.empty(scan.mask_shape, found.dtype)
    whole[first] = found
    for done, plane in enumerate(rest, start=1):
        whole[plane] = of_plane(plane, subrange(on_progress, done, len(planes)))
    return whole
