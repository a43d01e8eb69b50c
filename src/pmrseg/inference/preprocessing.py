"""Turning a picture into the network's input, as its model's card says."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pmrseg.core.errors import ImageError
from pmrseg.imaging.hounsfield import AIR, clipped_ct
from pmrseg.imaging.intensity import lit_field, longer_side, sample_stride
from pmrseg.inference.acceleration.device import CPU
from pmrseg.inference.normalisation import (
    CaseStatistics,
    IntensityStatistics,
    as_model_channels,
    float_channels,
    intensity_statistics,
    thinned,
)
from pmrseg.io.limits import MAX_PLANE_PIXELS
from pmrseg.models.card import Preprocessing

# Training varies the scale by more than this, so resampling would only blur.
SCALE_TOLERANCE = 0.06
_SAMPLES = 4  # each way, for a pixel of the network's: averaging more only takes time


def resize(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """Bring (C, H, W) maps to another size, averaging where they shrink."""
    if maps.shape[1:] == size:
        return maps
    shrinks = size[0] < maps.shape[1] or size[1] < maps.shape[2]
    return F.interpolate(maps[None], size, mode="bilinear", antialias=shrinks)[0]


def prepare(
    picture: np.ndarray,
    settings: Preprocessing,
    device: torch.device = CPU,
    case: CaseStatistics | None = None,
) -> Tensor:
    """Turn framed (H, W) or (H, W, 3) pixels into (1 or 3, h, w) float32 at the working scale.

    `case` describes the scan that the picture is from. Without it, CT must be in Hounsfield units.
    """
    if settings.field_px and settings.framing == "square":
        down, across = (max(1, n // (_SAMPLES * settings.field_px)) for n in picture.shape[:2])
        picture = picture[down // 2 :: down, across // 2 :: across]
    field_side = max(picture.shape[:2])
    if settings.intensity == "hounsfield":
        hounsfield = case.units.to_hounsfield(picture) if case else picture
        # Air is 0, as is whatever lies off the image, and water is 2.
        image = torch.from_numpy(clipped_ct(hounsfield))[None].div_(-AIR / 2).add_(2)
        return _at_working_scale(image.to(device), field_side, settings)

    if case and case.intensity:
        statistics = case.intensity
    else:
        statistics = intensity_statistics([thinned(picture)], settings)
    channels = float_channels(picture, statistics.peak)
    channels = as_model_channels(channels, statistics.negative, settings)
    if settings.field_px and settings.framing != "square":
        stride = sample_stride(*picture.shape[:2])
        field_side = longer_side(lit_field(channels[:, ::stride, ::stride].max(0))) * stride
    image = _at_working_scale(torch.from_numpy(channels).to(device), field_side, settings)
    return _normalise(image, statistics, settings)


def _at_working_scale(image: Tensor, field_side: int, settings: Preprocessing) -> Tensor:
    if settings.field_px and settings.framing == "square":
        return resize(image, (settings.field_px, settings.field_px))
    scale = settings.field_px / field_side if settings.field_px else settings.zoom
    if abs(math.log(scale)) <= SCALE_TOLERANCE:
        return image
    size = tuple(max(1, round(n * scale)) for n in image.shape[1:])
    if math.prod(size) > MAX_PLANE_PIXELS:
        raise ImageError(
            f"At the model's scale this image is over the limit of {MAX_PLANE_PIXELS // 10**6} "
            "million pixels: crop it, or give a larger object size."
        )
    return resize(image, size)


def _normalise(image: Tensor, statistics: IntensityStatistics, settings: Preprocessing) -> Tensor:
    """Shift and scale a (C, H, W) image in place."""
    span = statistics.high - statistics.low
    means = torch.tensor(statistics.means).to(image)[:, None, None]
    if settings.intensity == "relative":
        return image.sub_(means).div_(means.abs().clamp(min=0.05) / 3).clamp_(-8, 8)
    if settings.intensity == "standard":
        # The floor keeps an empty channel's noise from being blown up.
        deviations = torch.tensor(statistics.deviations).to(image).clamp(min=0.02 * span)
        return image.sub_(means).div_(deviations[:, None, None]).clamp_(-8, 8)
    image = image.sub_(statistics.low).div_(span)
    if settings.intensity == "range":
        return image.clamp_(-1, 2)
    from skimage.exposure import equalize_adapthist  # slow to import, and seldom needed

    equalised = [equalize_adapthist(channel) for channel in image.clamp_(0, 1).cpu().numpy()]
    return torch.from_numpy(np.stack(equalised)).to(image)
