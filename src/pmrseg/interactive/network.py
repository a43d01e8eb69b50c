"""The bundled network behind click to fix."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from pmrseg.imaging.display import ct_window
from pmrseg.imaging.scan import Scan
from pmrseg.inference.acceleration.device import pick_device
from pmrseg.inference.acceleration.runner import NetworkRunner
from pmrseg.interactive.clicks import clicks_by_plane
from pmrseg.interactive.prompts import CHANNELS
from pmrseg.interactive.refine import ClickNetwork, Refiner
from pmrseg.masks.labels import check_mask
from pmrseg.models.library import CLICK_MODEL, find_model
from pmrseg.models.weights import load_network


@functools.cache
def click_model(device: str) -> ClickNetwork:
    """Load the click network on "auto", "cpu", "cuda" or "mps", once for each."""
    runner = NetworkRunner(load_network(find_model(CLICK_MODEL), CHANNELS), pick_device(device))

    def logits(prompt: np.ndarray, tta: bool) -> np.ndarray:
        return runner(torch.from_numpy(prompt[None]), tta_views=4 if tta else 1)[0, 0].numpy()

    return logits


def refine(
    image: Scan | np.ndarray,
    mask: np.ndarray,
    clicks: Iterable[Sequence[float]],
    *,
    window: tuple[float, float] | None = None,
    device: str = "auto",
) -> np.ndarray:
    """Redraw the outline of the object that is nearest to the newest click.

    Parameters
    ----------
    image : Scan or ndarray
        An array is (H, W) or (H, W, 3), with any slices in front.
    mask : ndarray of int
        The classes of the image's pixels, with 0 for the background. It is not changed.
    clicks : iterable of sequence
        All the clicks so far, newest last, as (row, column, label) or (slice, row, column, label).
        A click's label is what that place should be, so 0 removes.
    window : (float, float), optional
        The lowest and the highest value that matter. For CT the default is the file's own window,
        or else that of soft tissue.
    device : {"auto", "cpu", "cuda", "mps"}, optional
        Where the network runs.

    Returns
    -------
    ndarray
        The new mask, in the shape of `mask`.
    """
    scan = image if isinstance(image, Scan) else Scan.from_array(image)
    mask = np.asarray(mask)
    check_mask(mask, scan.mask_shape)
    refined = mask.astype(np.promote_types(mask.dtype, np.uint8))
    for plane, own in clicks_by_plane(clicks, refined).items():
        refiner = Refiner(click_model(device), scan.picture(plane), ct_window(scan, window))
        refined[plane] = refiner.refined(refined[plane], own)
    return refined
