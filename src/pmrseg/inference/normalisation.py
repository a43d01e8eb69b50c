"""The statistics by which a picture's intensities are normalised.

Nothing here imports torch, so the viewer can measure a stack and send the result with each plane.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from pmrseg.core.record import Record
from pmrseg.imaging.intensity import is_bright_field, lit_field, robust_range, sample_stride
from pmrseg.imaging.margins import Box, inside_margins
from pmrseg.imaging.scan import Scan
from pmrseg.imaging.stack_sample import StackSample
from pmrseg.imaging.units import Units
from pmrseg.models.card import Preprocessing


class IntensityStatistics(Record):
    """How to bring stored values to a common scale, and what they are like on that scale."""

    peak: float  # stored values are divided by this
    negative: bool  # whether their sign is then reversed
    low: float
    high: float
    means: tuple[float, ...]  # of each channel
    deviations: tuple[float, ...]


class CaseStatistics(Record):
    """What one plane needs to know about the case that it belongs to."""

    units: Units = Units()
    contrast: float | None = None  # of a stack, in its own values; a plane with far less is blank
    intensity: IntensityStatistics | None = None  # None if each plane is normalised by its own

    @classmethod
    def of(cls, scan: Scan, settings: Preprocessing) -> Self:
        """Measure a scan as a model's card asks."""
        units = scan.units if settings.units == "HU" else Units()
        return cls.of_sample(StackSample.of(scan), units, settings)

    @classmethod
    def of_sample(cls, stack: StackSample | None, units: Units, settings: Preprocessing) -> Self:
        """Do the same from a stack's sample. A single picture has none."""
        if stack is None:
            return cls(units=units)
        if settings.statistics == "plane" or settings.units == "HU":
            return cls(units=units, contrast=stack.contrast)
        framed = [picture[frame(picture, settings)] for picture in stack.pictures]
        intensity = intensity_statistics(framed, settings)
        return cls(units=units, contrast=stack.contrast, intensity=intensity)


def frame(picture: np.ndarray, settings: Preprocessing) -> Box:
    """Find the part of a picture that the network is shown. The rest is background."""
    return np.s_[:, :] if settings.framing == "whole" else inside_margins(picture)


def thinned(picture: np.ndarray) -> np.ndarray:
    """Keep just enough of a picture's pixels for its statistics."""
    stride = sample_stride(*picture.shape[:2])
    return picture[::stride, ::stride]


def intensity_statistics(
    samples: Sequence[np.ndarray], settings: Preprocessing
) -> IntensityStatistics:
    """Pool the statistics of some thinned (H, W) or (H, W, 3) pictures."""
    # Dividing by one of its own values gives the very same floats at any bit depth, and so the
    # very same mask.
    peak = max(_largest_magnitude(sample) for sample in samples) or 1.0
    scaled = [float_channels(sample, peak) for sample in samples]
    negative = settings.negative
    if settings.dark_background and not negative:
        negative = is_bright_field(np.hstack([each.reshape(len(each), -1) for each in scaled]))
    in_fields = []
    for channels in scaled:
        channels = as_model_channels(channels, negative, settings)
        own = channels.reshape(len(channels), -1)
        if settings.field_px:
            own = own.compress(lit_field(channels.max(0)).ravel(), axis=1)
        in_fields.append(own)
    values = np.hstack(in_fields)
    low, high = robust_range(values)
    return IntensityStatistics(
        peak=peak,
        negative=negative,
        low=low,
        high=high,
        means=tuple(values.mean(1).tolist()),
        deviations=tuple(values.std(1).tolist()),
    )


def float_channels(picture: np.ndarray, peak: float) -> np.ndarray:
    """Divide a picture by `peak` into (C, H, W) float32. Missing values become the darkest."""
    stored = np.moveaxis(np.atleast_3d(picture), -1, 0)
    channels = np.empty(stored.shape, np.float32)
    np.divide(stored, peak, out=channels, dtype=np.result_type(picture, np.float32))
    if picture.dtype.kind == "f":
        known = np.isfinite(channels)
        if not known.all():
            channels[~known] = channels[known].min() if known.any() else 0
    return channels


def as_model_channels(channels: np.ndarray, negative: bool, settings: Preprocessing) -> np.ndarray:
    """Give (C, H, W) values the model's polarity and colour. The array may be changed in place."""
    if negative:
        np.negative(channels, out=channels)
    if settings.colour == "grey" and len(channels) > 1:
        return channels.mean(0, keepdims=True)
    return channels


def _largest_magnitude(sample: np.ndarray) -> float:
    values = sample.astype(np.result_type(sample, np.float32))
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))
