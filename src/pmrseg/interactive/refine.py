"""What a click does: the network zooms in on the clicked object, and redraws its outline.

A click moves the border between two labels. One is the object's. The other is the *enclosing*
label, which is the background unless the object lies within another class, as a cup in its disc.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from pmrseg.interactive.clicks import Click
from pmrseg.interactive.crops import LEAST_PX, Crop, resized
from pmrseg.interactive.prompts import (
    SIDE,
    CropClick,
    distance_from,
    gaussian_at,
    prompt,
    standardised,
)
from pmrseg.masks.morphology import enclosing_label

# It takes a prompt and whether to use test-time augmentation, and gives (SIDE, SIDE) logits.
type ClickNetwork = Callable[[np.ndarray, bool], np.ndarray]

_MOST_CROPS = 5
_MOST_ZOOM = 2.0  # from one crop to the next
_STABILITY_LOGIT = 1.0  # a stable outline hardly moves when its threshold moves this far
_HYSTERESIS_LOGIT = 0.4  # where the network disagrees by less, the finer old outline stays
_CLICK_LOGIT = 3.0  # the least that a clicked pixel gets, in the click's direction
_REACH_PX = 3  # how far from the object its outline may settle, in the crop's pixels
_MOST_CONTRARY = 0.3  # the share of an object that a positive click may remove, or the reverse
_RIM_PX = 3  # in the crop's pixels
_TOUCHING = np.ones((3, 3), bool)


@dataclass(frozen=True)
class CropPrediction:
    """The network's answer for one crop. Its arrays are (SIDE, SIDE)."""

    crop: Crop
    old_mask: np.ndarray
    logits: np.ndarray  # they obey the clicks
    region: np.ndarray  # the clicked object, as it was and as it would be
    stability: float  # of the new outline, from 0 to 1


@dataclass(frozen=True)
class Refiner:
    """Applies clicks to the masks of one picture."""

    network: ClickNetwork
    picture: np.ndarray  # (H, W) or (H, W, 3)
    window: tuple[float, float] | None = None  # the range of values that matters

    def refined(self, mask: np.ndarray, clicks: Sequence[Click]) -> np.ndarray:
        """Copy an (H, W) mask, and apply the newest click and any others that it does not obey."""
        mask = mask.copy()
        for count, click in enumerate(clicks, start=1):
            if count == len(clicks) or mask[click.point] != click.label:
                self._apply_newest(mask, clicks[:count])
        return mask

    def _apply_newest(self, mask: np.ndarray, clicks: Sequence[Click]) -> None:
        click = clicks[-1]
        old_label = int(mask[click.point])
        label, enclosing = _border_labels(mask, clicks)
        predict = partial(self._predict, mask, label, enclosing, clicks)
        crop = _best_crop(predict, _first_crop(mask, label, click), label, click)
        prediction = predict(crop, tta=True)
        may_change = _may_change(prediction, crop.locate(click, label))
        # One map says both where to add and where to remove, so that only one is enlarged.
        logits = resized(prediction.logits * may_change, crop.sides)
        part = mask[crop.box]
        added = (logits > _HYSTERESIS_LOGIT) & ((part == old_label) | (part == enclosing))
        np.putmask(part, (logits < -_HYSTERESIS_LOGIT) & (part == label), enclosing)
        np.putmask(part, added, label)
        for each in clicks:
            if each is click or (crop.holds(each) and each.label in (label, enclosing)):
                mask[each.point] = each.label

    def _predict(
        self,
        mask: np.ndarray,
        label: int,
        enclosing: int,
        clicks: Sequence[Click],
        crop: Crop,
        tta: bool = False,
    ) -> CropPrediction:
        old_mask = _marked(crop, mask, label)
        crop_clicks = [crop.locate(click, label) for click in clicks if crop.holds(click)]
        image = crop.extract(self.picture, self._scaled)
        if enclosing:
            image = _without_outer_edge(image, _marked(crop, mask, enclosing), old_mask)
        raw_logits = self.network(prompt(standardised(image), old_mask, crop_clicks), tta)
        logits, newest = _obeying(raw_logits, crop_clicks), crop_clicks[-1]
        # Stability is the object's area at a high threshold, over its area at a low one.
        nearby = raw_logits[_nearest_object(old_mask | (logits > -_STABILITY_LOGIT), newest)]
        stability = (nearby > _STABILITY_LOGIT).sum() / max((nearby > -_STABILITY_LOGIT).sum(), 1)
        region = _nearest_object(old_mask | (logits > 0), newest)
        return CropPrediction(crop, old_mask, logits, region, stability)

    def _scaled(self, pixels: np.ndarray) -> np.ndarray:
        values = pixels.astype(np.float32)
        known = np.isfinite(values)
        if not known.all():
            values[~known] = values[known].min() if known.any() else 0
        if self.window:
            values = values.clip(*self.window)
        return values / (abs(values).max() or 1)


def toggle(mask: np.ndarray, row: int, column: int, label: int) -> Click:
    """Make the click that gives a place to a class, or takes it away if the class has it."""
    click = Click(row, column, label)
    if mask[row, column] == label:
        return Click(row, column, _enclosing_near(mask, label, click))
    return click


def _enclosing_near(mask: np.ndarray, label: int, click: Click) -> int:
    return enclosing_label(_first_crop(mask, label, click).thinned(mask), label)


def _border_labels(mask: np.ndarray, clicks: Sequence[Click]) -> tuple[int, int]:
    """Give the label of the object whose outline moves, and the enclosing label."""
    click = clicks[-1]
    old_label = int(mask[click.point])
    changes_a_class = old_label not in (0, click.label)
    if changes_a_class and click.label in (0, _enclosing_near(mask, old_label, click)):
        return old_label, click.label  # the click takes away
    label = next((each.label for each in reversed(clicks) if each.label), 1)
    if old_label not in (0, label) and not (mask == label).any():
        return label, old_label  # a class's first object lies within the class that was clicked
    return label, _enclosing_near(mask, label, click)


def _marked(crop: Crop, mask: np.ndarray, label: int) -> np.ndarray:
    return crop.extract(mask, lambda labels: labels == label)[0] > 0.5


def _first_crop(mask: np.ndarray, label: int, click: Click) -> Crop:
    """Crop the object that is nearest to the click, or all of the picture if there is none."""
    shape, centre, side = np.array(mask.shape), np.add(click.point, 0.5), LEAST_PX
    while True:
        crop = Crop.at(shape, centre, side)
        crop_click = crop.locate(click, label)
        region = _nearest_object(_marked(crop, mask, label), crop_click)
        if region.any():
            fitted = crop.around(region, crop_click)
            if crop.is_whole or fitted.sides.max() <= side:
                return fitted
        elif crop.is_whole:
            return crop
        side *= 2


def _best_crop(
    predict: Callable[[Crop], CropPrediction], crop: Crop, label: int, click: Click
) -> Crop:
    """Fit each crop to the object that the last one found, and choose the most stable.

    An object's size is unknown at first, and its outline is most stable at the right scale.
    """
    predictions: list[CropPrediction] = []
    while not crop.is_partial and len(predictions) < _MOST_CROPS:
        last = predict(crop)
        predictions.append(last)
        crop = crop.around(last.region, crop.locate(click, label), 1 / _MOST_ZOOM)
        if crop.is_like(last.crop):
            break
    if not predictions:
        return crop
    return max(predictions, key=lambda prediction: prediction.stability).crop


def _obeying(logits: np.ndarray, clicks: Sequence[CropClick]) -> np.ndarray:
    """Push the logits around each click, until the clicked pixel is surely as it asks."""
    for click in clicks:
        sign, weights = 1 if click.is_positive else -1, gaussian_at(click)
        shortfall = max(0, _CLICK_LOGIT - sign * logits.flat[weights.argmax()])
        logits = logits + sign * weights * shortfall
    return logits


def _without_outer_edge(image: np.ndarray, enclosing: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Fill all that lies outside the enclosing class with the colour of its rim.

    Otherwise the network would take that class's edge, as it is the clearest in the crop.
    """
    depth = scipy.ndimage.distance_transform_edt(enclosing | inner)
    rim = enclosing & (depth > _RIM_PX) & (depth <= 3 * _RIM_PX)
    if depth.all() or not rim.any():
        return image
    colour = np.median(image[:, rim], axis=1)[:, None, None]
    return colour + (image - colour) * np.clip(depth / _RIM_PX - 0.5, 0, 1)


def _nearest_object(marked: np.ndarray, click: CropClick) -> np.ndarray:
    objects, _ = scipy.ndimage.label(marked, _TOUCHING)
    nearest = objects.flat[np.where(marked, distance_from(click), 2 * SIDE).argmin()]
    return marked & (objects == nearest)


def _may_change(prediction: CropPrediction, click: CropClick) -> np.ndarray:
    """Mark the pixels that a click may change: its object and a margin, clear of other objects.

    Only the clicked error may change on a vessel, or if much of the object would go the other way.
    """
    region, was_as_asked = prediction.region, prediction.old_mask == click.is_positive
    is_contrary = (prediction.logits > 0) != click.is_positive
    contrary_area = (region & is_contrary & was_as_asked).sum()
    if prediction.crop.is_partial or contrary_area > _MOST_CONTRARY * region.sum():
        region, barred = _nearest_object(~was_as_asked & ~is_contrary, click), is_contrary
    else:
        barred = scipy.ndimage.binary_dilation(prediction.old_mask & ~region, _TOUCHING)
    return region | scipy.ndimage.binary_dilation(region, _TOUCHING, _REACH_PX, ~barred)
