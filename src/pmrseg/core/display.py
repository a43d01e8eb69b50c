"""How images and masks are shown, in the viewer and in overlay pictures."""

import numpy as np

from pmrseg.core.intensity import robust_range, sample_stride
from pmrseg.core.scan import Scan

# Label 1 comes first: cyan stands out on red or grey tissue, to colour-blind eyes too.
LABEL_COLOURS = (
    "#00e5ff", "#ffea00", "#e040fb", "#00e676", "#ff6e40", "#448aff",
    "#b2ff59", "#8c9eff", "#ff80ab", "#ffd180", "#a7ffeb", "#ea80fc",
)  # fmt: skip

CT_WINDOWS = {  # darkest and brightest, in Hounsfield units
    "Soft tissue": (-160.0, 240.0),
    "Lung": (-1350.0, 150.0),
    "Bone": (-500.0, 1300.0),
    "Brain": (0.0, 80.0),
    "Liver": (-15.0, 135.0),
}


def display_range(scan: Scan) -> tuple[float, float]:
    if scan.window:
        return scan.window
    if scan.modality == "CT" and "S" not in scan.axes:
        return CT_WINDOWS["Soft tissue"]
    if "S" in scan.axes and scan.pixels.dtype == np.uint8:
        return 0.0, 255.0
    stride = sample_stride(*scan.mask_shape[-2:])
    steps = [
        stride if axis in "YX" else max(1, length // 8)
        for axis, length in zip(scan.axes, scan.pixels.shape, strict=True)
    ]
    return robust_range(scan.pixels[tuple(slice(None, None, step) for step in steps)])
