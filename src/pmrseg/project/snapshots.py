"""An image that is only in memory gets a file, so that its mask has somewhere to live."""

import hashlib
import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.core.files import write_atomically
from pmrseg.core.settings import home
from pmrseg.imaging.scan import Scan
from pmrseg.io.listing import list_cases
from pmrseg.io.reading import read_case


def case_for(scan: Scan, name: str, origin: Sequence[Path]) -> Case:
    """Return the files that the pixels came from if they hold exactly those, or else a copy."""
    listed = list_cases(filter(Path.is_file, origin)).cases
    if listed and _holds(listed[0], scan):
        return listed[0]

    pixels = np.ascontiguousarray(scan.pixels)
    digest = hashlib.sha256(f"{pixels.shape} {pixels.dtype} {scan.axes}".encode())
    digest.update(pixels.data)
    path = home() / "layers" / f"{digest.hexdigest()[:24]}.tif"
    if not path.exists():
        content = io.BytesIO()
        colour = "rgb" if "S" in scan.axes else "minisblack"
        tifffile.imwrite(content, pixels, photometric=colour, metadata={"axes": scan.axes})
        write_atomically(path, content.getvalue())
    return Case((path,), name, re.sub(r"[^\w -]+", "_", name)[:100] or "layer", path.name)


def _holds(case: Case, scan: Scan) -> bool:
    try:
        own = read_case(case)
    except ImageError:
        return False
    same_grid = own.mask_shape == scan.mask_shape
    return same_grid and np.array_equal(own.pixels, scan.pixels, equal_nan=True)
