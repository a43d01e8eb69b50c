"""A person's clicks, and simulated ones."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from pmrseg.core.errors import ImageError, explained


class Click(NamedTuple):
    """A click on one plane, in the picture's pixels."""

    row: int
    column: int
    label: int  # what the place should be: 0 for background

    @property
    def point(self) -> tuple[int, int]:
        """The click's row and column."""
        return self.row, self.column


def largest_error(mask: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Give each pixel's depth in the largest missed or extra region of an (H, W) boolean mask."""
    missed, count = scipy.ndimage.label(wanted & ~mask)
    extra, _ = scipy.ndimage.label(mask & ~wanted)
    regions = np.where(extra, extra + count, missed)
    depth = np.zeros(mask.shape, np.float32)
    if regions.any():
        largest = regions == np.bincount(regions.ravel())[1:].argmax() + 1
        (box,) = scipy.ndimage.find_objects(largest.view(np.uint8))
        depth[box] = scipy.ndimage.distance_transform_edt(np.pad(largest[box], 1))[1:-1, 1:-1]
    return depth


def simulated_click(mask: np.ndarray, wanted: np.ndarray) -> Click | None:
    """Click in the middle of the largest error, or give None if there is no error."""
    depth = largest_error(mask, wanted)
    row, column = divmod(int(depth.argmax()), mask.shape[1])
    return Click(row, column, int(wanted[row, column])) if depth.any() else None


def clicks_by_plane(
    clicks: Iterable[Sequence[float]], mask: np.ndarray
) -> dict[tuple[int, ...], list[Click]]:
    """Group the clicks by plane, keeping the newest one's and those that the mask disobeys."""
    planes: dict[tuple[int, ...], list[Click]] = {}
    newest_plane = None
    for click in clicks:
        *plane, row, column, label = _checked(click, mask)
        newest_plane = tuple(plane)
        planes.setdefault(newest_plane, []).append(Click(row, column, label))
    return {
        index: own
        for index, own in planes.items()
        if index == newest_plane or any(mask[index][click.point] != click.label for click in own)
    }


def _checked(click: Sequence[float], mask: np.ndarray) -> list[int]:
    with explained(ImageError, f"{click} is not a click"):
        numbers = [round(number) for number in click]
    limits = (*mask.shape, np.iinfo(mask.dtype).max + 1)
    inside = all(0 <= number < limit for number, limit in zip(numbers, limits, strict=False))
    if len(numbers) != len(limits) or not inside:
        raise ImageError(
            f"A click is a place in the mask, whose shape is {mask.shape}, and then a label: "
            f"{click} is not."
        )
    return numbers
