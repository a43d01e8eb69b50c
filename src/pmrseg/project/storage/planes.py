"""An array that is compressed plane by plane, so that changing one plane costs only that plane."""

import functools
import io
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import imagecodecs
import numpy as np
import tifffile


@dataclass(frozen=True)
class PackedPlanes:
    """A compressed array of shape (..., H, W).

    Each strip is one (H, W) plane, compressed as a TIFF file holds it.
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    strips: tuple[bytes, ...]
    _values: dict[bytes, set[int]] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        """Compress an array of shape (..., H, W)."""
        planes = array.reshape(-1, *array.shape[-2:])
        return cls(array.shape, array.dtype, tuple(map(_pack_plane, planes)))

    @classmethod
    def zeros(
        cls,
        shape: tuple[int, ...],
    ) -> Self:
        """Return uint8 zeros."""
        empty = _empty_strip(math.prod(shape[-2:]))
        return cls(shape, np.dtype(np.uint8), (empty,) * math.prod(shape[:-2]))

    @classmethod
    def from_tiff(cls, content: bytes) -> Self:
        """Read what `to_tiff` wrote. Only `checksum` can tell whether the strips are whole."""
        with tifffile.TiffFile(io.BytesIO(content)) as file:
            series = file.series[0]
            strips = []
            for page in file.pages:
                start = page.dataoffsets[0]
                strips.append(content[start : start + page.databytecounts[0]])
            return cls(series.shape, series.dtype, tuple(strips))

    def to_tiff(self) -> bytes:
        content = io.BytesIO()
        tifffile.imwrite(
            content,
            iter(self.strips),
            shape=self.shape,
            dtype=self.dtype,
            photometric="minisblack",
            planarconfig="separate" if self.shape[-1] == 1 else None,
            compression="zlib",
            rowsperstrip=self.shape[-2],
        )
        return content.getvalue()

    @functools.cached_property
    def checksum(self) -> int:
        return zlib.crc32(b"".join([f"{self.shape} {self.dtype}".encode(), *self.strips]))

    def values(self) -> set[int]:
        """Return the values that occur, less 0. A strip is looked at only once."""
        for number, strip in enumerate(self.strips):
            if strip not in self._values:
                self._values[strip] = _values_in(self.plane(number))
        return set().union(*self._values.values()) - {0}

    def plane(self, number: int) -> np.ndarray:
        """Return one plane as a read-only (H, W) array."""
        content = imagecodecs.deflate_decode(
            self.strips[number], out=math.prod(self.shape[-2:]) * self.dtype.itemsize
        )
        return np.frombuffer(content, self.dtype).reshape(self.shape[-2:])

    def at(self, index: tuple[int, ...]) -> np.ndarray:
        """Return the plane that has this index, or the whole array for an empty index."""
        if not index:
            return self.array()
        return self.plane(int(np.ravel_multi_index(index, self.shape[:-2])))

    def array(self) -> np.ndarray:
        """Return all of it as a new array."""
        planes = np.empty((len(self.strips), *self.shape[-2:]), self.dtype)
        for number in range(len(planes)):
            planes[number] = self.plane(number)
        return planes.reshape(self.shape)

    def with_planes(self, changed: Mapping[int, np.ndarray]) -> PackedPlanes:
        """Return a copy in which some planes are replaced. Its type widens if they need that."""
        dtype = self.dtype
        for plane in changed.values():
            if not np.can_cast(plane.dtype, dtype):
                dtype = np.result_type(dtype, *map(np.min_scalar_type, (plane.min(), plane.max())))
        strips = list(self.strips)
        for number in changed if dtype == self.dtype else range(len(strips)):
            plane = changed[number] if number in changed else self.plane(number)
            strips[number] = _pack_plane(plane.astype(dtype, copy=False))
        known = self._values if dtype == self.dtype else {}
        values = {strip: known[strip] for strip in strips if strip in known}
        return PackedPlanes(self.shape, dtype, tuple(strips), values)

    def differs_from(self, other: Self, number: int, within: np.ndarray | bool = True) -> bool:
        """Return whether one plane has other values than `other`'s, within an (H, W) region."""
        if self.strips[number] == other.strips[number]:
            return False
        return bool(((self.plane(number) != other.plane(number)) & within).any())


def _values_in(plane: np.ndarray) -> set[int]:
    # A mask is long runs of one value, so it is enough to look at where each run starts.
    pixels = plane.ravel()
    starts = pixels[1:][pixels[1:] != pixels[:-1]]
    return {int(pixels[0]), *np.unique(starts).tolist()}


def _pack_plane(plane: np.ndarray) -> bytes:
    """Compress one (H, W) plane into a strip."""
    if not plane.any():
        return _empty_strip(plane.nbytes)
    return bytes(imagecodecs.deflate_encode(plane.tobytes(), level=1))


@functools.lru_cache(maxsize=8)
def _empty_strip(size: int) -> bytes:
    return bytes(imagecodecs.deflate_encode(bytes(size), level=1))
