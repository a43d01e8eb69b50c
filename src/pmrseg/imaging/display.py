"""How images and masks are shown, in the viewer and in overlay pictures."""

import numpy as np

from pmrseg.imaging.scan import Index, Scan

CT_WINDOWS = {  # darkest and brightest, in Hounsfield units
    "Soft tissue": (-160.0, 240.0),
    "Lung": (-1350.0, 150.0),
    "Bone": (-500.0, 1300.0),
    "Brain": (0.0, 80.0),
    "Liver": (-15.0, 135.0),
}


def is_ct(scan: Scan) -> bool:
    """NIfTI and TIFF do not say, but only CT reaches from air to soft tissue with these values."""
    if scan.channels > 1 or scan.modality:
        return scan.channels == 1 and scan.modality == "CT"
    low, high = scan.value_range
    return -3100 < low < -900 and 30 < high < 3100


def display_range(scan: Scan) -> tuple[float, float]:
    if scan.window:
        return scan.window
    if is_ct(scan):
        return CT_WINDOWS["Soft tissue"]
    return (0.0, 255.0) if "S" in scan.axes and scan.pixels.dtype == np.uint8 else scan.value_range


def seen_range(scan: Scan, window: tuple[float, float]) -> tuple[float, float]:
    """A range of the file's values, in those of `scan.picture`."""
    return (-window[1], -window[0]) if scan.invert_for_display else window


def shown(scan: Scan, plane: Index, step: int = 1) -> np.ndarray:
    """(H, W, 3) uint8 of every `step`th pixel, as the viewer shows a plane at first."""
    low, high = seen_range(scan, display_range(scan))
    values = np.nan_to_num(scan.picture(plane)[::step, ::step].astype(np.float32))
    shade = np.atleast_3d((values - low) * (255 / (high - low))).clip(0, 255)
    return np.broadcast_to(shade, (*values.shape[:2], 3)).astype(np.uint8, order="C")


def ct_window(scan: Scan, chosen: tuple[float, float] | None) -> tuple[float, float] | None:
    """The values of `scan.picture` that matter. Beside air and bone, soft tissue is all alike."""
    window = chosen or (display_range(scan) if is_ct(scan) else None)
    return window and seen_range(scan, window)
