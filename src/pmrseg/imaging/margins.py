"""Finding the picture inside the flat margins that cameras and export tools put around it."""

import numpy as np

from pmrseg.imaging.intensity import robust_range, sample_stride

type Box = tuple[slice, slice]

FLAT = 0.02  # of the picture's range, which allows for JPEG's noise
_LINES_AT_ONCE = 32
NESTED_MARGINS = 3  # as in a white page around a black surround


def inside_margins(picture: np.ndarray) -> Box:
    """Find the rows and columns of an (H, W) or (H, W, 3) picture inside its flat margins."""
    rows, columns = slice(0, picture.shape[0]), slice(0, picture.shape[1])
    for _ in range(NESTED_MARGINS):
        part = np.atleast_3d(picture[rows, columns])
        stride = sample_stride(*part.shape[:2])
        low, high = robust_range(part[::stride, ::stride])
        inner = (
            _between_flat_lines(part[:, ::stride], rows, FLAT * (high - low)),
            _between_flat_lines(part[::stride].swapaxes(0, 1), columns, FLAT * (high - low)),
        )
        if inner == (rows, columns):
            break
        rows, columns = inner
    return rows, columns


def _between_flat_lines(lines: np.ndarray, span: slice, tolerance: float) -> slice:
    first = _first_varied(lines, tolerance)
    if first is None:
        return span
    return slice(span.start + first, span.stop - (_first_varied(lines[::-1], tolerance) or 0))


def _first_varied(lines: np.ndarray, tolerance: float) -> int | None:
    for start in range(0, len(lines), _LINES_AT_ONCE):
        values = np.ascontiguousarray(lines[start:][:_LINES_AT_ONCE].swapaxes(1, 2), np.float32)
        if (varied := np.ptp(np.nan_to_num(values), axis=2).max(1) > tolerance).any():
            return start + int(varied.argmax())
    return None
