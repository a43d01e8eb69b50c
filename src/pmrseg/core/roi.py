"""A region of interest (ROI), which the panel calls a part."""

import numpy as np
from PIL import Image, ImageDraw
from pydantic import Field

from pmrseg.core.record import Record


class Roi(Record):
    """A polygon that was drawn on one plane."""

    plane: int  # from 0, in storage order
    corners: tuple[tuple[float, float], ...] = Field(min_length=3)  # a polygon's (row, column)

    def inside(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return which pixels of an (H, W) plane the polygon covers."""
        image = Image.new("L", (shape[1], shape[0]))
        ImageDraw.Draw(image).polygon([(round(x), round(y)) for y, x in self.corners], fill=1)
        return np.asarray(image).view(bool)
