"""NIfTI images, and masks as NIfTI."""

import gzip
import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import Geometry, is_usable
from pmrseg.imaging.scan import Scan
from pmrseg.io.limits import check_claim
from pmrseg.io.voxels import scan_of_voxels, stored_geometry, stored_voxels

_MM_PER_UNIT = {1: 1e3, 2: 1.0, 3: 1e-3}  # by the header's codes for metres, mm and microns


def read_nifti(path: Path) -> Scan:
    """Read a NIfTI-1 or NIfTI-2 file of up to four axes."""
    image: Any = nibabel.load(path, mmap=False)
    shape = (*image.shape, 1, 1)[:3] + tuple(length for length in image.shape[3:] if length > 1)
    if len(shape) > 4:
        raise ImageError(f"{path.name} has {len(shape)} axes, and at most 4 can be shown.")
    scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    dtype = np.dtype(np.float32) if scaled else image.get_data_dtype()
    check_claim(path, *shape, dtype.itemsize)

    voxels = np.asarray(image.dataobj, dtype if scaled else None).reshape(shape)
    if dtype.names:
        voxels = structured_to_unstructured(voxels)
    unit = int(image.header["xyzt_units"]) % 8
    affine = image.affine.copy()
    affine[:3] *= _MM_PER_UNIT.get(unit, 1.0)
    return scan_of_voxels(
        voxels,
        affine,
        placed=bool(image.header["sform_code"] or image.header["qform_code"]),
        has_unit=unit in _MM_PER_UNIT,
        last_axis="S" if dtype.names else "",
    )


def nifti_comments(path: Path) -> list[bytes]:
    """Read the extensions of a file's header."""
    image: Any = nibabel.load(path)
    return [extension.content.rstrip(b"\0") for extension in image.header.extensions]


def encode_nifti(labels: np.ndarray, scan: Scan, comment: str, compress: bool) -> bytes:
    """Encode a mask on the grid, and with the affine, of the scan's own file."""
    geometry = stored_geometry(scan)
    if scan.kind == "nifti" and scan.files:
        image = _like_source(stored_voxels(labels, scan), nibabel.load(scan.files[0]))
    elif geometry:
        image = nibabel.Nifti1Image(stored_voxels(labels, scan), geometry.affine)
        image.set_sform(geometry.affine, "scanner")
        # ITK cannot use a tilted sform, and then takes the qform.
        image.set_qform(geometry.untilted_affine, "scanner", update_affine=False)
        if scan.spacing_mm:
            image.header.set_xyzt_units("mm")
    else:
        image = nibabel.Nifti1Image(labels.T, None)
        image.header.set_zooms([mm or 1 for mm in scan.mask_spacing_mm[::-1]])
        if all(scan.mask_spacing_mm[-3:]):
            image.header.set_xyzt_units("mm")
    image.header.set_intent("label")
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", comment.encode()))
    content: bytes = image.to_bytes()
    return gzip.compress(content, compresslevel=1, mtime=0) if compress else content


def _like_source(voxels: np.ndarray, source: Any) -> Any:
    if voxels.size == math.prod(source.shape):
        voxels = voxels.reshape(source.shape)
    image = type(source)(voxels, None)
    image.header["xyzt_units"] = source.header["xyzt_units"]
    image.header["pixdim"] = source.header["pixdim"]
    if not is_usable(source.affine):
        return image
    image.set_qform(*source.get_qform(coded=True))
    image.set_sform(*source.get_sform(coded=True))
    geometry = Geometry(source.affine, 1)
    if geometry.is_tilted and not source.header["qform_code"]:
        image.set_qform(geometry.untilted_affine, "scanner", update_affine=False)
    return image
