"""NIfTI. Volumes are shown as axial slices, anterior up, with the patient's right on the left."""

import gzip
import itertools
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations as turns
from nibabel.affines import apply_affine, voxel_sizes
from numpy.lib.recfunctions import structured_to_unstructured

from pmrseg.core.errors import ImageError
from pmrseg.imaging.axes import arranged
from pmrseg.imaging.geometry import Geometry, known_spacing
from pmrseg.imaging.scan import Scan
from pmrseg.io.limits import check_claim

_MM_PER_UNIT = {"mm": 1.0, "unknown": 1.0, "micron": 1e-3, "meter": 1e3}
_AS_STORED = turns.axcodes2ornt("RAS")


def read_nifti(path: Path) -> Scan:
    image: Any = nibabel.load(path, mmap=False)
    shape = _grid(image)
    if len(shape) > 4:
        raise ImageError(f"{path.name} has {len(shape)} axes, and at most 4 can be shown.")
    scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    dtype = np.dtype(np.float32) if scaled else image.get_data_dtype()
    check_claim(path, *shape, dtype.itemsize)

    turn = _turn_for_display(image)
    voxels = np.asarray(image.dataobj, dtype if scaled else None).reshape(shape)
    pixels = turns.apply_orientation(voxels, turn).T
    axes = "TZYX"[-pixels.ndim :]
    if pixels.shape[-3] == 1:
        pixels, axes = pixels.squeeze(-3), axes.replace("Z", "")
    if dtype.names:
        pixels, axes = structured_to_unstructured(pixels), axes + "S"

    unit = image.header.get_xyzt_units()[0]
    affine = image.affine @ turns.inv_ornt_aff(turn, shape)
    affine[:3] *= _MM_PER_UNIT[unit]
    sizes = voxel_sizes(affine)[::-1]
    # A script that does not know the geometry saves steps of 1, with no unit.
    calibrated = unit != "unknown" or not np.array_equal(sizes, [1, 1, 1])
    placed = _is_placed(image)
    return Scan(
        *arranged(np.ascontiguousarray(pixels), axes),
        spacing_mm=known_spacing(*sizes["Z" not in axes :]) if calibrated else None,
        geometry=Geometry(affine, pixels.shape[axes.find("Z")] if "Z" in axes else 1)
        if placed
        else None,
        directions=turns.aff2axcodes(affine)[:2] if placed and calibrated else None,
    )


def _grid(image: Any) -> tuple[int, ...]:
    """The stored shape, with three axes of space and no idle ones after them."""
    return (*image.shape, 1, 1)[:3] + tuple(length for length in image.shape[3:] if length > 1)


def _is_placed(image: Any) -> bool:
    return bool(image.header["sform_code"] or image.header["qform_code"])


def _turn_for_display(image: Any) -> np.ndarray:
    if not _is_placed(image):
        return np.asarray(_AS_STORED)
    stored = turns.io_orientation(image.affine)
    # A single sagittal or coronal slice is shown as that, not as many axial lines.
    flat = [int(stored[axis, 0]) for axis in range(3) if _grid(image)[axis] == 1]
    shown = ("PIL", "LIP", "LPS")[max(flat, default=2)]
    return np.asarray(turns.ornt_transform(stored, turns.axcodes2ornt(shown)))


def encode_nifti(labels: np.ndarray, scan: Scan, compress: bool = True) -> bytes:
    """The mask on the grid, and with the affine, of the scan's own file."""
    voxels = _voxels(labels, scan)
    if scan.kind == "nifti":
        source: Any = nibabel.load(scan.files[0])
        back = turns.ornt_transform(_AS_STORED, _turn_for_display(source))
        image = type(source)(turns.apply_orientation(voxels, back).reshape(source.shape), None)
        image.header["pixdim"] = source.header["pixdim"]
        image.header["xyzt_units"] = source.header["xyzt_units"]
        image.set_qform(*source.get_qform(coded=True))
        image.set_sform(*source.get_sform(coded=True))
    elif scan.affine is not None:
        image = nibabel.Nifti1Image(voxels, scan.affine)
        image.set_sform(scan.affine, "scanner")
        image.set_qform(scan.affine, "scanner")
        if not np.allclose(image.get_qform(), scan.affine, atol=1e-3):
            image.set_qform(None)  # it cannot express a tilted gantry
        image.header.set_xyzt_units("mm")
    else:
        image = nibabel.Nifti1Image(labels.T, None)
        image.header.set_zooms([mm or 1 for mm in scan.mask_spacing_mm[::-1]])
        if all(scan.mask_spacing_mm[-3:]):
            image.header.set_xyzt_units("mm")
    image.header.set_intent("label")
    content: bytes = image.to_bytes()
    return gzip.compress(content, compresslevel=1, mtime=0) if compress else content


def _voxels(labels: np.ndarray, scan: Scan) -> np.ndarray:
    """As (column, row, slice[, time])."""
    return (labels if {*"ZF"} & {*scan.axes} else np.expand_dims(labels, -3)).T


def turned_onto(mask: Scan, image: Scan) -> np.ndarray | None:
    """A placed mask in a placed image's axis order, or None if their grids are not the same."""
    assert mask.affine is not None and image.affine is not None
    voxels = _voxels(mask.pixels, mask)
    turn = turns.ornt_transform(*map(turns.io_orientation, (mask.affine, image.affine)))
    affine = mask.affine @ turns.inv_ornt_aff(turn, voxels.shape)
    turned: np.ndarray = turns.apply_orientation(voxels, turn)
    corners = np.array(list(itertools.product(*((0, length - 1) for length in turned.shape[:3]))))
    drift = apply_affine(np.linalg.inv(image.affine) @ affine, corners) - corners
    if np.abs(drift).max() > 0.5:
        return None
    return turned.T.squeeze(-3) if turned.shape[2] == 1 else turned.T
