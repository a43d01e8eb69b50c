"""Siemens mosaics, which hold the slices of a volume side by side in one picture."""

import math
import warnings
from typing import Any

import numpy as np
from pydicom import Dataset

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import LPS
from pmrseg.io.dicom.frames import Place
from pmrseg.io.dicom.header import numbers
from pmrseg.io.dicom.spacing import stated_gap, stated_spacing

with warnings.catch_warnings(action="ignore"):  # it calls itself experimental
    from nibabel.nicom import csareader


def tiles_across(count: int) -> int:
    """Give the number of tiles along each side of a mosaic of so many slices."""
    return math.ceil(math.sqrt(count))


def tiles(picture: np.ndarray, count: int) -> np.ndarray:
    """Cut an (H, W) mosaic into its (count, h, w) slices."""
    across = tiles_across(count)
    height, width = picture.shape[0] // across, picture.shape[1] // across
    grid = picture[: across * height, : across * width].reshape(across, height, across, width)
    return grid.swapaxes(1, 2).reshape(-1, height, width)[:count]


def slice_count(dataset: Dataset, picture: np.ndarray) -> int:
    """Read the number of slices or, if an anonymiser removed it, count the tiles that are used."""
    stated = _csa_value(dataset, "NumberOfImagesInMosaic")
    if not stated and "SIEMENS MR HEADER" in dataset.private_creators(0x0019):
        block = dataset.private_block(0x0019, "SIEMENS MR HEADER")
        stated = [block[0x0A].value] if 0x0A in block else []
    if stated and isinstance(stated[0], int) and 0 < stated[0] <= min(picture.shape) ** 2:
        return stated[0]
    matrix = numbers(dataset.get("AcquisitionMatrix"), 4)
    if matrix is not None and matrix.max() > 0 and max(picture.shape) % matrix.max() == 0:
        across = int(max(picture.shape) // matrix.max())
        used = np.flatnonzero(np.ptp(tiles(picture, across**2), axis=(1, 2)))
        return max(int(used.max(initial=0)) + 1, (across - 1) ** 2 + 1)
    raise ImageError(
        "This Siemens mosaic no longer says how many slices it holds: export it again with its "
        "private tags."
    )


def slice_places(dataset: Dataset, whole: Place, shape: tuple[int, ...]) -> list[Place] | None:
    """Place each slice. The file places the whole picture as if it were one huge slice."""
    spacing, gap = stated_spacing(dataset), abs(stated_gap(dataset))
    if spacing is None or not gap:
        return None
    count, height, width = shape
    margins = np.array([dataset.Rows - height, dataset.Columns - width]) / 2 * np.array(spacing)
    first = whole.origin + margins[1] * whole.axes[0] + margins[0] * whole.axes[1]
    step = gap * whole.axes[2]
    normal = numbers(_csa_value(dataset, "SliceNormalVector"), 3)
    if normal is not None and (normal * LPS) @ step < 0:
        step = -step
    return [Place(first + number * step, whole.axes) for number in range(count)]


def _csa_value(dataset: Dataset, name: str) -> Any:
    """Read a list of values from Siemens' private image header."""
    try:
        header = csareader.get_csa_header(dataset)
    except csareader.CSAError, ValueError, AssertionError:  # an anonymiser has blanked it
        return []
    return header["tags"].get(name, {}).get("items", []) if header else []
