"""Click to fix: the network looks at ever better close-ups of an object, and redraws it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from pmrseg.interactive.clicks import Click
from pmrseg.interactive.crops import LEAST_PX, CloseUp, resized
from pmrseg.interactive.prompts import SIDE, Spot, blot, distance_from, prompt, standardised
from pmrseg.masks.morphology import host_of

# From a prompt, and whether to take the time for its best answer, to (SIDE, SIDE) logits.
type ClickNetwork = Callable[[np.ndarray, bool], np.ndarray]

_LOOKS = 5
_ZOOM = 2.0  # the most from one look to the next
_MARGIN = 1.0  # in logits: a clear outline hardly moves within this
_HABIT = 0.4  # in logits: where the network hardly disagrees, the finer old outline stays
_SURE = 3.0  # in logits, at a click
_REACH = 3  # how far from the object, in the close-up's pixels, its outline may settle
_CONTRARY = 0.3  # of an object: a click that adds may not take more away, nor the reverse
_RIM = 3  # in the close-up's pixels
_TOUCHING = np.ones((3, 3), bool)


@dataclass(frozen=True)
class _Look:
    view: CloseUp
    old: np.ndarray
    logits: np.ndarray  # that obey the clicks
    region: np.ndarray  # the clicked object, as it was or as it would be
    clarity: float  # of its new outline, from 0 to 1


@dataclass(frozen=True)
class Refiner:
    network: ClickNetwork
    picture: np.ndarray  # (H, W) or (H, W, 3)
    window: tuple[float, float] | None = None  # the range of values that matters

    def refined(self, mask: np.ndarray, clicks: Sequence[Click]) -> np.ndarray:
        """`mask` after the newest click, and after any earlier one that it does not yet obey."""
        mask = mask.copy()
        for count, click in enumerate(clicks, start=1):
            if count == len(clicks) or mask[click[:2]] != click.label:
                self._fix(mask, clicks[:count])
        return mask

    def _fix(self, mask: np.ndarray, clicks: Sequence[Click]) -> None:
        click, was = clicks[-1], int(mask[clicks[-1][:2]])
        label, host = _roles(mask, clicks)
        look_at = partial(self._look, mask, label, host, clicks)
        view = _best_view(look_at, _first_view(mask, label, click), label, click)
        look = look_at(view, True)
        # One map says both where to add and where to remove, so that only one is enlarged.
        score = resized(look.logits * _may_change(look, view.spot(click, label)), view.sides)
        part = mask[view.box]
        grown = (score > _HABIT) & ((part == was) | (part == host))
        np.putmask(part, (score < -_HABIT) & (part == label), host)
        np.putmask(part, grown, label)
        for each in clicks:
            if each is click or (view.holds(each) and each.label in (label, host)):
                mask[each[:2]] = each.label

    def _look(
        self,
        mask: np.ndarray,
        label: int,
        host: int,
        clicks: Sequence[Click],
        view: CloseUp,
        careful: bool,
    ) -> _Look:
        old = _marked(view, mask, label)
        spots = [view.spot(click, label) for click in clicks if view.holds(click)]
        image = view.of(self.picture, self._values)
        if host:
            image = _within(image, _marked(view, mask, host), old)
        logits = own = self.network(prompt(standardised(image), old, spots), careful)
        for spot in spots:
            sign, near = 1 if spot[2] else -1, blot(spot)
            logits = logits + sign * near * max(0, _SURE - sign * logits.flat[near.argmax()])
        perhaps = _nearest_object(old | (logits > -_MARGIN), spots[-1])
        clarity = (own[perhaps] > _MARGIN).sum() / max((own[perhaps] > -_MARGIN).sum(), 1)
        return _Look(view, old, logits, _nearest_object(old | (logits > 0), spots[-1]), clarity)

    def _values(self, pixels: np.ndarray) -> np.ndarray:
        values = pixels.astype(np.float32)
        if not (known := np.isfinite(values)).all():
            values[~known] = values[known].min() if known.any() else 0
        values = values.clip(*self.window) if self.window else values
        return values / (abs(values).max() or 1)


def toggle(mask: np.ndarray, row: int, column: int, label: int) -> Click:
    """A click that gives a place to a class, or takes it away if the class has it."""
    click = Click(row, column, label)
    return click._replace(label=_host(mask, label, click)) if mask[row, column] == label else click


def _host(mask: np.ndarray, label: int, click: Click) -> int:
    return host_of(_first_view(mask, label, click).thinned(mask), label)


def _roles(mask: np.ndarray, clicks: Sequence[Click]) -> tuple[int, int]:
    """The class whose outline moves, and the one that it takes from and gives way to."""
    click, was = clicks[-1], int(mask[clicks[-1][:2]])
    if was not in (0, click.label) and click.label in (0, _host(mask, was, click)):
        return was, click.label
    label = next((each.label for each in reversed(clicks) if each.label), 1)
    new_within = was not in (0, label) and not (mask == label).any()
    return label, was if new_within else _host(mask, label, click)


def _marked(view: CloseUp, mask: np.ndarray, label: int) -> np.ndarray:
    return view.of(mask, lambda labels: labels == label)[0] > 0.5


def _first_view(mask: np.ndarray, label: int, click: Click) -> CloseUp:
    """On the object that is nearest to the click, or else all of the picture."""
    shape, centre, side = np.array(mask.shape), np.add(click[:2], 0.5), LEAST_PX
    while True:
        view = CloseUp.at(shape, centre, side)
        spot = view.spot(click, label)
        if (region := _nearest_object(_marked(view, mask, label), spot)).any():
            better = view.around(region, spot)
            if view.whole or better.sides.max() <= side:
                return better
        elif view.whole:
            return view
        side *= 2


def _best_view(
    look_at: Callable[[CloseUp, bool], _Look], view: CloseUp, label: int, click: Click
) -> CloseUp:
    """An object's size is unknown at first, and its outline is clearest at the right scale."""
    looks: list[_Look] = []
    while not view.partial and len(looks) < _LOOKS:
        looks.append(look_at(view, False))
        view = view.around(looks[-1].region, view.spot(click, label), 1 / _ZOOM)
        if view.is_like(looks[-1].view):
            break
    return max(looks, key=lambda look: look.clarity).view if looks else view


def _within(image: np.ndarray, host: np.ndarray, own: np.ndarray) -> np.ndarray:
    """As if the host went on for ever. Otherwise its own outline is the clearest, and is taken."""
    depth = scipy.ndimage.distance_transform_edt(host | own)
    if (depth == 0).any() and (rim := host & (depth > _RIM) & (depth <= 3 * _RIM)).any():
        colour = np.median(image[:, rim], axis=1)[:, None, None]
        return colour + (image - colour) * np.clip(depth / _RIM - 0.5, 0, 1)
    return image


def _nearest_object(marked: np.ndarray, spot: Spot) -> np.ndarray:
    objects, _ = scipy.ndimage.label(marked, _TOUCHING)
    nearest = objects.flat[np.where(marked, distance_from(spot), 2 * SIDE).argmin()]
    return marked & (objects == nearest)


def _may_change(look: _Look, spot: Spot) -> np.ndarray:
    """The object and its verge, less that of any other. Of a vessel, only the clicked error."""
    region, against = look.region, (look.logits > 0) != spot[2]
    contrary = (region & against & (look.old == spot[2])).sum() > _CONTRARY * region.sum()
    if look.view.partial or contrary:
        region, barred = _nearest_object((look.old != spot[2]) & ~against, spot), against
    else:
        barred = scipy.ndimage.binary_dilation(look.old & ~region, _TOUCHING)
    return region | scipy.ndimage.binary_dilation(region, _TOUCHING, _REACH, ~barred)
