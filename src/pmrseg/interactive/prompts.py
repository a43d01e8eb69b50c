"""The click network's input: a close-up of the image, of the mask and of the clicks."""

from collections.abc import Sequence

import numpy as np

SIDE = 128
CHANNELS = 7
_SPOT_PX = 3.0
_LONGEST_REACH = SIDE * 0.4
_LINE = np.arange(SIDE, dtype=np.float32)

# A click's row and column in the close-up, and whether it is inside.
type Spot = tuple[float, float, bool]


def standardised(image: np.ndarray) -> np.ndarray:
    """(1 or 3, SIDE, SIDE) values of any range, as three channels around 0."""
    spread, centre = image.std((1, 2), keepdims=True), image.mean((1, 2), keepdims=True)
    # Sharing a little of the spread keeps an empty channel's noise from being blown up.
    spread = 0.8 * spread + 0.2 * spread.mean() + 1e-12
    return np.repeat(((image - centre) / spread).clip(-8, 8), 3 // len(image), axis=0)


def distance_from(spot: Spot) -> np.ndarray:
    return np.sqrt((_LINE[:, None] - spot[0]) ** 2 + (_LINE - spot[1]) ** 2)


def blot(spot: Spot) -> np.ndarray:
    """1 at the spot, and falling away within a few pixels."""
    return np.exp(-0.5 * np.minimum(distance_from(spot) / _SPOT_PX, 8) ** 2)


def prompt(image: np.ndarray, mask: np.ndarray, spots: Sequence[Spot]) -> np.ndarray:
    """A standardised image, the mask, the clicks outside and inside, and the newest one's reach.

    People click in the middle of an error, so its distance from the outline hints at its size.
    """
    planes = np.zeros((CHANNELS, SIDE, SIDE), np.float32)
    planes[:3], planes[3] = image, 2.0 * mask - 1
    for spot in spots:
        np.maximum(planes[4 + spot[2]], 4 * blot(spot), out=planes[4 + spot[2]])
    distance, inside = distance_from(spots[-1]), spots[-1][2]
    reach = distance.min(where=mask == inside, initial=SIDE)
    if reach < _LONGEST_REACH:
        planes[6] = (2 if inside else -2) * np.clip((reach - distance) / 4 + 0.5, 0, 1)
    return planes
