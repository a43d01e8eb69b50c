"""Fast checksums, to notice that something changed. They are no defence against forgery."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from imagecodecs import deflate_crc32  # ten times as fast as zlib's

_BLOCK_BYTES = 2**24


def array_checksum(array: np.ndarray) -> int:
    """Return the CRC-32 of an array's values."""
    return deflate_crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8))


def files_checksum(paths: Iterable[Path]) -> int:
    """Return the CRC-32 of some files' contents, one after another."""
    checksum = 0
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                checksum = deflate_crc32(block, checksum)
    return checksum
