"""What is too large to open. Readers check the header before they allocate anything."""

import math
from pathlib import Path

from pmrseg.core.errors import ImageError

MAX_PLANE_PIXELS = 150_000_000
MAX_BYTES = 4 * 2**30  # of a file, and of a case once it is decoded


def check_file(path: Path) -> None:
    if not path.is_file():  # reading a pipe would never end
        raise ImageError(f"{path.name} is gone, or is not an ordinary file.")
    _check_bytes(path, path.stat().st_size)


def check_claim(path: Path, height: int, width: int, *factors: int) -> None:
    """`factors` are the numbers of planes, channels and bytes that multiply one plane's size."""
    if int(height) * int(width) > MAX_PLANE_PIXELS:
        raise too_many_pixels(path)
    _check_bytes(path, math.prod(map(int, (height, width, *factors))))


def too_many_pixels(path: Path) -> ImageError:
    return ImageError(
        f"{path.name} is over the limit of {MAX_PLANE_PIXELS // 10**6} million pixels in one "
        "plane: crop it or shrink it."
    )


def _check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ImageError(
            f"{path.name} holds {size / 2**30:.1f} GB, over the limit of {MAX_BYTES // 2**30} GB "
            "for one case: split it."
        )
