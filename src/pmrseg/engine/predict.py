"""From a scan to its mask."""

import itertools

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.card import ModelCard
from pmrseg.core.progress import OnProgress, each, ignore_progress, part
from pmrseg.core.scan import Scan
from pmrseg.engine.device import fastest_dtype
from pmrseg.engine.prepare import prepare, resize
from pmrseg.engine.tiles import spans
from pmrseg.engine.tuning import tuned
from pmrseg.nets import Network
from pmrseg.nets.base import with_background

_TILE_PX = 1024
_MARGIN_STRIDES = 2
_MARGIN_PX = 64


class Model:
    """A network made ready to predict. `dtype` is by default the device's fastest."""

    def __init__(
        self,
        network: Network,
        card: ModelCard,
        device: torch.device,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.card, self.device = card, device
        self.dtype = dtype or fastest_dtype(device)
        self._network = tuned(network, device, self.dtype)

    def predict(
        self, image: Scan | np.ndarray, on_progress: OnProgress = ignore_progress
    ) -> np.ndarray:
        """uint8 labels on the image's own grid, 0 = background. Volumes go slice by slice."""
        scan = image if isinstance(image, Scan) else Scan.from_array(image)
        mask = np.empty(scan.mask_shape, np.uint8)
        planes = list(scan.planes())
        for done, plane in enumerate(planes):
            logits = self.logits(scan.picture(plane), part(on_progress, done, len(planes)))
            mask[plane] = labels_of(logits)
        return mask

    @torch.inference_mode()
    def logits(self, picture: np.ndarray, on_progress: OnProgress = ignore_progress) -> Tensor:
        """(classes, H, W) for an (H, W) or (H, W, 3) picture. The background's logit is 0."""
        image = prepare(picture, self.card.preprocessing)
        stride = self._network.stride
        margin = max(_MARGIN_PX, _MARGIN_STRIDES * stride)
        axes = (spans(length, stride, _TILE_PX, margin) for length in image.shape[1:])
        logits = torch.empty(len(self.card.classes), *image.shape[1:])
        for rows, columns in each(list(itertools.product(*axes)), on_progress):
            tile = image[None, :, rows.read, columns.read].expand(1, 3, -1, -1)
            tile = tile.to(self.device, self.dtype, memory_format=torch.channels_last, copy=True)
            logits[:, rows.write, columns.write] = self._network(tile)[
                0, :, rows.keep, columns.keep
            ]
        return resize(logits, picture.shape[:2])


def labels_of(logits: Tensor) -> np.ndarray:
    if len(logits) == 1:  # many times faster than the general case
        return (logits[0].numpy() > 0).view(np.uint8)
    return with_background(logits).max(0).indices.to(torch.uint8).numpy()
