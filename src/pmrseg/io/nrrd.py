"""NRRD images. 3D Slicer's segmentations, which are NRRD too, are in `masks.formats`."""

import bz2
import gzip
import io
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import nrrd
import numpy as np

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import LPS, mm_per_unit, unit
from pmrseg.imaging.scan import Scan
from pmrseg.io.limits import check_claim, check_file
from pmrseg.io.voxels import scan_of_voxels

type Header = dict[str, Any]

_MAX_HEADER_BYTES = 2**26
_DECOMPRESSORS: dict[str, Any] = {
    "gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open,
}  # fmt: skip
_SPACE_KINDS = ("domain", "space", "???", "none")
_COLOUR_KINDS = ("rgb-color", "rgba-color", "3-color", "4-color")


def read_nrrd(path: Path) -> Scan:
    """Read an NRRD file, or a detached header with the data file beside it."""
    with path.open("rb") as file:
        header = _parse_header(file)
        voxels = _read_voxels(header, file, path)
    spatial = _spatial_axes(header)
    others = [axis for axis in range(voxels.ndim) if axis not in spatial]
    if len(spatial) < 2 or len(others) > 1:
        raise ImageError(f"{path.name} is not a picture, a volume or a series of volumes.")
    voxels = voxels.transpose(spatial + others)
    if len(spatial) == 2:
        voxels = np.expand_dims(voxels, 2)
    last_axis = ""
    if others and voxels.shape[3] == 1:
        voxels = voxels[..., 0]
    elif others:
        last_axis = _letter_of(header, others[0], voxels)
    affine, placed = _affine(header, spatial)
    # Programs that know nothing of a picture's place still name a space, with steps of 1.
    has_unit = "space units" in header or "units" in header or bool(affine[:3, 3].any())
    scan = scan_of_voxels(voxels, affine, placed=placed, has_unit=has_unit, last_axis=last_axis)
    if not mm_per_unit(_unit_name(header, spatial)):  # such as "pixel"
        return replace(scan, spacing_mm=None)
    return scan


def read_nrrd_header(path: Path) -> Header:
    """Read a file's fields and its key-value pairs."""
    with path.open("rb") as file:
        return _parse_header(file)


def _parse_header(file: BinaryIO) -> Header:
    # pynrrd would drop the letters that are not ASCII from a segment's name.
    lines: list[str] = []
    while True:
        line = file.readline(_MAX_HEADER_BYTES - file.tell())
        if not line.strip():
            return dict(nrrd.read_header(lines))
        lines.append(line.decode(errors="replace"))


def _read_voxels(header: Header, file: BinaryIO, path: Path) -> np.ndarray:
    """Read no more bytes than the header claims, whatever the compressed data would grow to."""
    layout = {key: header[key] for key in ("type", "endian") if key in header}
    one_voxel = {"endian": "little", "encoding": "raw", "dimension": 1, "sizes": np.ones(1, int)}
    dtype = nrrd.read_data(one_voxel | layout, io.BytesIO(bytes(8))).dtype
    sizes = [int(size) for size in header["sizes"]]
    if min(sizes) < 1:
        raise ImageError(f"{path.name} holds no pixels.")
    check_claim(path, *sorted([*sizes, 1], reverse=True), dtype.itemsize)

    fields = {key.replace(" ", ""): value for key, value in header.items()}
    if "datafile" in fields:
        with _data_file(path, fields["datafile"]).open("rb") as data:
            return _decode(fields, data, dtype, sizes)
    return _decode(fields, file, dtype, sizes)


def _data_file(header_path: Path, name: str) -> Path:
    path = header_path.parent / name
    if path.parent != header_path.parent or not path.is_file():
        raise ImageError(f"{header_path.name} needs its pixels in one file beside it, as {name}.")
    check_file(path)
    return path


def _decode(fields: Header, file: BinaryIO, dtype: np.dtype, sizes: list[int]) -> np.ndarray:
    for _ in range(fields.get("lineskip", 0)):
        if not file.readline():
            break
    encoding, length = fields["encoding"].lower(), math.prod(sizes) * dtype.itemsize
    if encoding in ("ascii", "text", "txt"):
        return np.array(file.read().split(), float).astype(dtype).reshape(sizes, order="F")
    stream = file if encoding == "raw" else _DECOMPRESSORS[encoding](file)
    skip = fields.get("byteskip", 0)
    if skip >= 0:
        stream.seek(skip, io.SEEK_CUR)
    elif encoding == "raw":
        stream.seek(-length, io.SEEK_END)
    content = bytearray(stream.read(length))
    return np.frombuffer(content, dtype).reshape(sizes, order="F")


def _spatial_axes(header: Header) -> list[int]:
    axes = range(len(header["sizes"]))
    if "kinds" in header:
        return [axis for axis in axes if header["kinds"][axis].lower() in _SPACE_KINDS][:3]
    if "space directions" in header:
        return [axis for axis in axes if _direction(header, axis) is not None][:3]
    return list(axes[:3])


def _direction(header: Header, axis: int) -> np.ndarray | None:
    direction = header["space directions"][axis]
    return None if direction is None or np.isnan(direction).any() else np.asarray(direction)


def _letter_of(header: Header, axis: int, voxels: np.ndarray) -> str:
    """Say whether an axis is colour, channels, or one that is stepped through like time."""
    kind = header["kinds"][axis].lower() if "kinds" in header else ""
    is_bytes = voxels.dtype == np.uint8 and voxels.shape[3] in (3, 4)
    if kind in _COLOUR_KINDS or (kind == "vector" and is_bytes):
        return "S"
    return "C" if kind == "vector" else ""


def _unit_name(header: Header, spatial: list[int]) -> str:
    """Give the unit of the steps and the origin, which is mm unless the file names another."""
    if "space units" in header:
        return header["space units"][0] or "mm"
    if "units" in header:
        return header["units"][spatial[0]] or "mm"
    return "mm"


def _affine(header: Header, spatial: list[int]) -> tuple[np.ndarray, bool]:
    """Give the affine in RAS millimetres, and say whether it is a place in the patient."""
    affine = np.eye(4)
    for column, axis in enumerate(spatial):
        if "space directions" in header:
            affine[:3, column] = _in_three_axes(_direction(header, axis))
        elif "spacings" in header and np.isfinite(header["spacings"][axis]):
            affine[column, column] = header["spacings"][axis]
    affine[:3, 3] = _in_three_axes(header.get("space origin"))
    affine[:3] *= mm_per_unit(_unit_name(header, spatial)) or 1
    normal = np.cross(affine[:3, 0], affine[:3, 1])
    if len(spatial) == 2 and normal.any():
        affine[:3, 2] = unit(normal)

    space = header.get("space", "").upper()
    sides = "".join(word[:1] for word in space.split("-"))[:3] if "-" in space else space[:3]
    if sides not in ("RAS", "LAS", "LPS") or "space directions" not in header:
        return affine, False
    affine[:3] *= np.array([[1 if side in "RAS" else -1] for side in sides])
    return affine, True


def _in_three_axes(vector: np.ndarray | None) -> np.ndarray:
    return np.zeros(3) if vector is None else np.append(vector, [0, 0])[:3]


def encode_nrrd(voxels: np.ndarray, affine: np.ndarray, pairs: Mapping[str, str]) -> bytes:
    """Encode unsigned (i, j, k[, time]) voxels with their RAS affine and some key-value pairs."""
    *directions, origin = (nrrd.format_vector(column * LPS + 0.0) for column in affine[:3].T)
    kinds = ["domain"] * 3
    if voxels.ndim == 4:
        directions.append("none")
        kinds.append("list")
    # pynrrd writes only ASCII, and names are UTF-8.
    lines = [
        "NRRD0004",
        f"type: {voxels.dtype.name}",
        f"dimension: {voxels.ndim}",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, voxels.shape))}",
        f"space directions: {' '.join(directions)}",
        f"kinds: {' '.join(kinds)}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
    ]
    lines += [f"{key}:={value}" for key, value in pairs.items()]
    content = voxels.astype(voxels.dtype.newbyteorder("<"), copy=False).tobytes("F")
    header = "\n".join(lines).encode(errors="replace")
    return header + b"\n\n" + gzip.compress(content, compresslevel=1, mtime=0)
