"""Voxels in the order of a NIfTI or NRRD file, and the turn between that order and a scan's.

A volume is shown as axial slices, anterior up, with the patient's right on the left. Stored voxels
have the axes (i, j, k) or (i, j, k, time), and an affine maps (i, j, k) to RAS millimetres.
"""

from dataclasses import replace

import numpy as np
from nibabel import orientations

from pmrseg.imaging.axes import arranged
from pmrseg.imaging.geometry import Geometry, is_usable, known_spacing
from pmrseg.imaging.scan import Scan

_NO_TURN = orientations.axcodes2ornt("RAS")
_UNUSABLE = "The file's position and voxel size make no sense, so sizes are counted in pixels."
_TILTED = (
    "The slices are tilted. Programs built on ITK, such as SimpleITK, stack them squarely, and the "
    "mask fits the image as they show it."
)
_UNEVEN = (
    "This format cannot hold uneven gaps between slices, so the file states their mean. The mask "
    "fits its image slice for slice, but DICOM-SEG or RTSTRUCT would keep each position."
)


def scan_of_voxels(
    voxels: np.ndarray, affine: np.ndarray, *, placed: bool, has_unit: bool, last_axis: str = ""
) -> Scan:
    """Turn stored voxels into a scan.

    Parameters
    ----------
    voxels : ndarray
        The axes are (i, j, k), perhaps time, and then `last_axis` if there is one.
    affine : (4, 4) ndarray
        From (i, j, k) to RAS millimetres. Unless the file is `placed`, only its steps count.
    has_unit : bool
        Whether the file names the unit of its steps.
    last_axis : {"", "S", "C"}
        The letter of a last axis of colours or channels.
    """
    usable = is_usable(affine)
    turn = _turn_for_display(affine, voxels.shape) if placed and usable else _NO_TURN
    pixels = orientations.apply_orientation(voxels, turn).T
    axes = last_axis + "TZYX"[len(last_axis) - pixels.ndim :]
    slices = pixels.shape[-3]
    if slices == 1:
        pixels, axes = pixels.squeeze(-3), axes.replace("Z", "")
    pixels, axes = arranged(pixels, axes)
    scan = Scan(np.ascontiguousarray(pixels), axes, stored_turn=turn)
    if not usable:
        return replace(scan, warnings=(_UNUSABLE,))

    geometry = Geometry(affine @ orientations.inv_ornt_aff(turn, voxels.shape), slices)
    # A script that does not know the geometry saves steps of 1, with no unit.
    if not has_unit and geometry.voxel_size == (1, 1, 1):
        return replace(scan, geometry=geometry if placed else None)
    if placed:
        return scan.placed(geometry)
    sizes = geometry.voxel_size if slices > 1 else geometry.voxel_size[1:]
    return replace(scan, spacing_mm=known_spacing(*sizes))


def _turn_for_display(affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    stored = orientations.io_orientation(affine)
    # A single sagittal or coronal slice is shown as that, not as many axial lines.
    flat = [int(stored[axis, 0]) for axis in range(3) if shape[axis] == 1]
    shown = ("PIL", "LIP", "LPS")[max(flat, default=2)]
    return np.asarray(orientations.ornt_transform(stored, orientations.axcodes2ornt(shown)))


def stored_voxels(labels: np.ndarray, scan: Scan) -> np.ndarray:
    """Put a mask in the order of the scan's file, or else as (column, row, slice[, time])."""
    voxels = scan.as_volumes(labels).T
    if scan.stored_turn is None:
        return voxels
    return np.asarray(orientations.apply_orientation(voxels, _turn_back(scan.stored_turn)))


def stored_geometry(scan: Scan) -> Geometry | None:
    """Give the place of the array that `stored_voxels` makes."""
    if scan.geometry is None or scan.stored_turn is None:
        return scan.geometry
    back = _turn_back(scan.stored_turn)
    shape = (*scan.mask_shape[:-3:-1], scan.geometry.slices)
    affine = scan.geometry.affine @ orientations.inv_ornt_aff(back, shape)
    return Geometry(affine, shape[int(np.argmax(back[:, 0]))])


def _turn_back(turn: np.ndarray) -> np.ndarray:
    return np.asarray(orientations.ornt_transform(_NO_TURN, turn))


def remarks_on_affine(scan: Scan) -> list[str]:
    """Say what a NIfTI or an NRRD file cannot state about a series' geometry."""
    if scan.geometry is None or scan.kind != "dicom":
        return []
    remarks = []
    if scan.geometry.is_tilted:
        remarks.append(_TILTED)
    if scan.geometry.uneven_origins is not None:
        remarks.append(_UNEVEN)
    return remarks
