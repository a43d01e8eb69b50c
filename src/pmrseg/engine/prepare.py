"""From a picture to the network's input, as its model's card says."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmrseg.core.card import Preprocessing
from pmrseg.core.intensity import (
    is_bright_field,
    lit_field,
    longer_side,
    robust_range,
    sample_stride,
)

# Training varies the scale by more than this, so resampling would only blur.
_SCALE_TOLERANCE = 0.06


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """(C, H, W) maps at another size, averaged where they shrink."""
    if maps.shape[1:] == size:
        return maps
    shrinks = size[0] < maps.shape[1]
    return F.interpolate(maps[None], size, mode="bilinear", antialias=shrinks)[0]


def prepare(picture: np.ndarray, settings: Preprocessing) -> Tensor:
    """(H, W) or (H, W, 3) pixels as (1 or 3, h, w) float32 at the working scale."""
    planes = _float_planes(picture)
    stride = sample_stride(*planes.shape[1:])
    if settings.dark_background and is_bright_field(
        planes[:, ::stride, ::stride].flatten(1).numpy()
    ):
        planes.neg_()
    if settings.colour == "grey":
        planes = planes.mean(0, keepdim=True)
    thinned = planes[:, ::stride, ::stride].numpy()
    if settings.field_px is None:
        values = thinned.reshape(len(thinned), -1).copy()
    else:
        field = lit_field(thinned.max(0))
        values = thinned[:, field]
        scale = settings.field_px / (longer_side(field) * stride)
        if abs(math.log(scale)) > _SCALE_TOLERANCE:
            planes = resize(planes, tuple(max(1, round(n * scale)) for n in planes.shape[1:]))
    return _normalise(planes, values, settings)


def _float_planes(picture: np.ndarray) -> Tensor:
    """A (C, H, W) copy in which missing values are as dark as the darkest pixel."""
    stored, stride = np.moveaxis(np.atleast_3d(picture), -1, 0), sample_stride(*picture.shape[:2])
    # Dividing by one of its own values gives the very same floats at any bit depth, and so the
    # very same mask.
    sample = stored[:, ::stride, ::stride].astype(np.result_type(picture, np.float32))
    peak = np.abs(sample[np.isfinite(sample)]).max(initial=0) or 1
    pixels = np.divide(stored, peak, out=np.empty(stored.shape, np.float32), dtype=sample.dtype)
    if picture.dtype.kind == "f" and not (known := np.isfinite(pixels)).all():
        pixels[~known] = pixels[known].min() if known.any() else 0
    return torch.from_numpy(pixels)


def _normalise(planes: Tensor, values: np.ndarray, settings: Preprocessing) -> Tensor:
    """Scale `planes` in place by the statistics of (C, n) `values` drawn from them."""
    low, high = robust_range(values)
    if settings.intensity == "standard":
        centre = torch.from_numpy(values.mean(1))[:, None, None]
        # The floor keeps an empty channel's noise from being blown up.
        spread = torch.from_numpy(values.std(1)).clamp(min=0.02 * (high - low))[:, None, None]
        return planes.sub_(centre).div_(spread).clamp_(-8, 8)
    planes = planes.sub_(low).div_(high - low)
    if settings.intensity == "range":
        return planes.clamp_(-1, 2)
    from skimage.exposure import equalize_adapthist  # slow to import, and seldom needed

    equalised = [equalize_adapthist(plane) for plane in planes.clamp_(0, 1).numpy()]
    return torch.from_numpy(np.stack(equalised)).float()
