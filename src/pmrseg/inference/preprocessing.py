"""From a picture to the network's input, as its model's card says."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmrseg.core.errors import ImageError
from pmrseg.imaging.hounsfield import AIR, as_hounsfield
from pmrseg.imaging.intensity import (
    is_bright_field,
    lit_field,
    longer_side,
    robust_range,
    sample_stride,
)
from pmrseg.imaging.margins import Box, inside_margins
from pmrseg.inference.acceleration.device import CPU
from pmrseg.io.limits import MAX_PLANE_PIXELS
from pmrseg.models.card import Preprocessing

# Training varies the scale by more than this, so resampling would only blur.
SCALE_TOLERANCE = 0.06
_SAMPLES = 4  # each way, for a pixel of the network's: averaging more only takes time


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """(C, H, W) maps at another size, averaged where they shrink."""
    if maps.shape[1:] == size:
        return maps
    shrinks = size[0] < maps.shape[1] or size[1] < maps.shape[2]
    return F.interpolate(maps[None], size, mode="bilinear", antialias=shrinks)[0]


def frame(picture: np.ndarray, settings: Preprocessing) -> Box:
    """The part of a picture that the network is shown. The rest is background."""
    return np.s_[:, :] if settings.framing == "whole" else inside_margins(picture)


def prepare(picture: np.ndarray, settings: Preprocessing, device: torch.device = CPU) -> Tensor:
    """Framed (H, W) or (H, W, 3) pixels as (1 or 3, h, w) float32 at the working scale."""
    if settings.field_px and settings.framing == "square":
        down, across = (max(1, n // (_SAMPLES * settings.field_px)) for n in picture.shape[:2])
        picture = picture[down // 2 :: down, across // 2 :: across]
    if settings.intensity == "hounsfield":
        # Air is 0, as is whatever lies off the image, and water is 2.
        planes = torch.from_numpy(as_hounsfield(picture))[None].div_(-AIR / 2).add_(2)
        return _at_working_scale(planes.to(device), max(planes.shape[1:]), settings)
    planes = _float_planes(picture)
    stride = sample_stride(*planes.shape[1:])
    if settings.negative or (
        settings.dark_background
        and is_bright_field(planes[:, ::stride, ::stride].flatten(1).numpy())
    ):
        planes.neg_()
    if settings.colour == "grey":
        planes = planes.mean(0, keepdim=True)
    thinned = planes[:, ::stride, ::stride].contiguous().numpy()
    field = lit_field(thinned.max(0)) if settings.field_px else np.ones(thinned.shape[1:], bool)
    values = thinned.reshape(len(thinned), -1).compress(field.ravel(), axis=1)
    planes = _at_working_scale(planes.to(device), longer_side(field) * stride, settings)
    return _normalise(planes, values, settings)


def _at_working_scale(planes: Tensor, field_side: int, settings: Preprocessing) -> Tensor:
    if settings.field_px and settings.framing == "square":
        return resize(planes, (settings.field_px, settings.field_px))
    scale = settings.field_px / field_side if settings.field_px else settings.zoom
    if abs(math.log(scale)) <= SCALE_TOLERANCE:
        return planes
    size = tuple(max(1, round(n * scale)) for n in planes.shape[1:])
    if math.prod(size) > MAX_PLANE_PIXELS:
        raise ImageError(
            f"At the model's scale this image is over the limit of {MAX_PLANE_PIXELS // 10**6} "
            "million pixels: crop it, or give a larger object size."
        )
    return resize(planes, size)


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
    centre = torch.from_numpy(values.mean(1)).to(planes)[:, None, None]
    if settings.intensity == "relative":
        return planes.sub_(centre).div_(centre.abs().clamp(min=0.05) / 3).clamp_(-8, 8)
    if settings.intensity == "standard":
        # The floor keeps an empty channel's noise from being blown up.
        spread = (
            torch.from_numpy(values.std(1)).to(planes).clamp(min=0.02 * (high - low))[:, None, None]
        )
        return planes.sub_(centre).div_(spread).clamp_(-8, 8)
    planes = planes.sub_(low).div_(high - low)
    if settings.intensity == "range":
        return planes.clamp_(-1, 2)
    from skimage.exposure import equalize_adapthist  # slow to import, and seldom needed

    equalised = [equalize_adapthist(plane) for plane in planes.clamp_(0, 1).cpu().numpy()]
    return torch.from_numpy(np.stack(equalised)).to(planes)
