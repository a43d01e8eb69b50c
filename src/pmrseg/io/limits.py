"""What is too large or too damaged to open. Readers check a header before they allocate."""

import errno
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pmrseg.core.errors import Cancelled, ImageError, PmrsegError, cause
from pmrseg.core.log import log_exception

MAX_PLANE_PIXELS = 150_000_000
MAX_BYTES = 4 * 2**30  # of a file, and of a case once it is decoded


@contextmanager
def damage_named(name: str, format: str) -> Iterator[None]:
    """Turn whatever a library raises while it reads a file into a sentence without its jargon."""
    try:
        yield
    except PmrsegError, Cancelled, NameError:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or (
            isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
        ):
            raise ImageError(f"{name} could not be read: {cause(error)}.") from error
        log_exception(error, logging.WARNING)  # it may also be a bug of ours
        raise ImageError(f"{name} is damaged or cut short, or is not valid {format}.") from error


def check_file(path: Path) -> None:
    """Refuse what is not an ordinary file, or is too large."""
    if not path.is_file():  # reading a pipe would never end
        raise ImageError(f"{path.name} is gone, or is not an ordinary file.")
    _check_bytes(path, path.stat().st_size)


def check_claim(path: Path, height: int, width: int, *factors: int) -> None:
    """Refuse a size that is too large. `factors` count the planes, channels and bytes."""
    if int(height) * int(width) > MAX_PLANE_PIXELS:
        raise too_many_pixels(path)
    _check_bytes(path, math.prod(map(int, (height, width, *factors))))


def too_many_pixels(path: Path) -> ImageError:
    """Make the error for a plane that is over the limit."""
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
