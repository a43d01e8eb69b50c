"""The click network's input: a crop of the image and of the mask, and maps of the clicks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SIDE = 128  # of a crop, in pixels
CHANNELS = 7
_MASK, _NEGATIVE_CLICKS, _POSITIVE_CLICKS, _REACH = range(3, CHANNELS)  # after the image's three
_CLICK_SIGMA_PX = 3.0
_LONGEST_REACH_PX = SIDE * 0.4
_COORDINATES = np.arange(SIDE, dtype=np.float32)


class CropClick(NamedTuple):
    """A click in a crop's own pixels."""

    row: float
    column: float
    is_positive: bool  # it says that the place belongs to the object


def standardised(image: np.ndarray) -> np.ndarray:
    """Turn a (1 or 3, SIDE, SIDE) image of any range into three channels with mean 0."""
    deviations, means = image.std((1, 2), keepdims=True), image.mean((1, 2), keepdims=True)
    # Sharing a little of the deviation keeps an empty channel's noise from being blown up.
    deviations = 0.8 * deviations + 0.2 * deviations.mean() + 1e-12
    return np.repeat(((image - means) / deviations).clip(-8, 8), 3 // len(image), axis=0)


def distance_from(click: CropClick) -> np.ndarray:
    """Give each pixel's distance from a click, as (SIDE, SIDE)."""
    return np.sqrt((_COORDINATES[:, None] - click.row) ** 2 + (_COORDINATES - click.column) ** 2)


def gaussian_at(click: CropClick) -> np.ndarray:
    """Give a (SIDE, SIDE) map that is 1 at a click, and falls to 0 within a few pixels."""
    return np.exp(-0.5 * np.minimum(distance_from(click) / _CLICK_SIGMA_PX, 8) ** 2)


def prompt(image: np.ndarray, mask: np.ndarray, clicks: Sequence[CropClick]) -> np.ndarray:
    """Stack a standardised image, its boolean mask and the clicks as (CHANNELS, SIDE, SIDE).

    The last channel is a disc that reaches from the newest click to the mask's outline. People
    click in the middle of an error, so that distance hints at the error's size.
    """
    channels = np.zeros((CHANNELS, SIDE, SIDE), np.float32)
    channels[:_MASK], channels[_MASK] = image, 2.0 * mask - 1
    for click in clicks:
        channel = channels[_POSITIVE_CLICKS if click.is_positive else _NEGATIVE_CLICKS]
        np.maximum(channel, 4 * gaussian_at(click), out=channel)
    newest = clicks[-1]
    distance = distance_from(newest)
    reach = distance.min(where=mask == newest.is_positive, initial=SIDE)
    if reach < _LONGEST_REACH_PX:
        disc = np.clip((reach - distance) / 4 + 0.5, 0, 1)
        channels[_REACH] = 2 * disc if newest.is_positive else -2 * disc
    return channels
