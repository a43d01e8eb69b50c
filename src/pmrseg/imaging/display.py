"""How images and masks are shown, in the viewer and in overlay pictures."""

import numpy as np

from pmrseg.imaging.geometry import OPPOSITE
from pmrseg.imaging.scan import Index, Scan

CT_WINDOWS = {  # darkest and brightest, in Hounsfield units
    "Soft tissue": (-160.0, 240.0),
    "Lung": (-1350.0, 150.0),
    "Bone": (-500.0, 1300.0),
    "Brain": (0.0, 80.0),
    "Liver": (-15.0, 135.0),
}


def display_range(scan: Scan) -> tuple[float, float]:
    """Choose the darkest and the brightest value to show at first."""
    if scan.window:
        return scan.window
    if scan.is_ct:
        return scan.units.from_hounsfield(CT_WINDOWS["Soft tissue"])
    return (0.0, 255.0) if "S" in scan.axes and scan.pixels.dtype == np.uint8 else scan.value_range


def seen_range(scan: Scan, window: tuple[float, float]) -> tuple[float, float]:
    """Convert a range of the file's values to those of `scan.picture`."""
    return (-window[1], -window[0]) if scan.invert_for_display else window


def shown(scan: Scan, plane: Index, step: int = 1) -> np.ndarray:
    """Draw every `step`th pixel of a plane as (H, W, 3) uint8, as the viewer shows it at first."""
    low, high = seen_range(scan, display_range(scan))
    thinned = slice(None, None, step)
    values = np.nan_to_num(scan.picture((*plane, thinned, thinned)).astype(np.float32))
    shade = np.atleast_3d((values - low) * (255 / (high - low))).clip(0, 255)
    return np.broadcast_to(shade, (*values.shape[:2], 3)).astype(np.uint8, order="C")


def orientation_markers(scan: Scan, shown_axes: tuple[int, int] = (-2, -1)) -> dict[str, str]:
    """Name the side of the patient at the "top", "bottom", "left" and "right" of a view.

    `shown_axes` are the mask's axes that run down and across it. An edge that is not known is left
    out.
    """
    markers: dict[str, str] = {}
    for axis, (start, end) in zip(shown_axes, (("top", "bottom"), ("left", "right")), strict=True):
        side = scan.mask_directions[axis]
        if side:
            markers |= {start: OPPOSITE[side], end: side}
    return markers


def ct_window(scan: Scan, chosen: tuple[float, float] | None) -> tuple[float, float] | None:
    """Give the range of `scan.picture` that matters in a CT, or the range that the user chose.

    Beside air and bone, soft tissue would look all alike.
    """
    if chosen is None and not scan.is_ct:
        return None
    return seen_range(scan, chosen or display_range(scan))
