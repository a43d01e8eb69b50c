"""Letters at the edges of the image that name the patient's sides."""

from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Layer, Points

from pmrseg.imaging.display import orientation_markers
from pmrseg.imaging.scan import Scan

# Where each letter stands, as fractions of the way down and across the plane.
_PLACES = {"left": (0.5, 0.03), "right": (0.5, 0.97), "top": (0.03, 0.5), "bottom": (0.97, 0.5)}


class SideMarkers:
    """The letters that name the patient's sides.

    As a layer, the letters turn and flip with the image. They follow the plane on screen.
    """

    def __init__(self, viewer: Viewer, scan: Scan, placing: dict[str, Any]) -> None:
        self._viewer, self._scan = viewer, scan
        self.layer: Layer = Points(
            np.zeros((4, len(scan.mask_shape))),
            name="patient's sides",
            face_color="transparent",
            border_color="transparent",
            text={"string": [""] * 4, "color": "orange", "size": 14},
            **placing,
        )
        self._letters = [""] * 4

    def update(self) -> None:
        """Put the letters on the plane that the viewer shows. In 3D there are none."""
        dims, shape = self._viewer.dims, np.array(self._scan.mask_shape)
        shown = [axis - dims.ndim + len(shape) for axis in dims.displayed]
        middle = np.round(self.layer.world_to_data(dims.point)).clip(0, shape - 1)
        points, letters = np.tile(middle, (4, 1)), [""] * 4
        if len(shown) == 2 and min(shown) >= 0:
            points[:, shown] = np.array([*_PLACES.values()]) * (shape[shown] - 1)
            sides = orientation_markers(self._scan, (shown[0], shown[1]))
            letters = [sides.get(edge, "") for edge in _PLACES]
        if not np.array_equal(points, self.layer.data):
            self.layer.data = points
        if letters != self._letters:
            self.layer.text.string = self._letters = letters
