"""From a scan to its mask."""

import itertools
import warnings

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.card import ModelCard
from pmrseg.core.chances import labels_at, packed
from pmrseg.core.errors import UnfamiliarImage
from pmrseg.core.progress import OnProgress, each, ignore_progress, part
from pmrseg.core.scan import Scan
from pmrseg.engine.device import fastest_dtype
from pmrseg.engine.mirrors import mean_logits
from pmrseg.engine.prepare import frame, prepare, resize
from pmrseg.engine.tiles import spans
from pmrseg.engine.tuning import tuned
from pmrseg.nets import Network
from pmrseg.store.library import caution_for

_TILE_PX = 1024
_MARGIN_STRIDES = 2
_MARGIN_PX = 64
_IN_MARGINS = -20.0  # the logit of every class outside the frame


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
        self,
        image: Scan | np.ndarray,
        on_progress: OnProgress = ignore_progress,
        *,
        instances: bool = False,
    ) -> np.ndarray:
        """Labels on the image's own grid, 0 = background. Volumes go slice by slice.

        They are uint8 classes or, with `instances`, a number for each object.
        Warns with `UnfamiliarImage` if the image is far from what the model learned from.
        """
        scan = image if isinstance(image, Scan) else Scan.from_array(image)
        if caution := caution_for(scan, self.card):
            warnings.warn(caution, UnfamiliarImage, stacklevel=2)
        return self.segment(scan, on_progress, instances)

    def segment(
        self, scan: Scan, on_progress: OnProgress = ignore_progress, instances: bool = False
    ) -> np.ndarray:
        """`predict`, for callers that show the caution in their own way."""
        chances = self.chances(scan, on_progress)
        if instances:
            from pmrseg.core.instances import split_objects  # slow to import

            return split_objects(labels_at(chances), chances)
        return labels_at(chances)

    def chances(self, scan: Scan, on_progress: OnProgress = ignore_progress) -> np.ndarray:
        """For each pixel, as `core.chances` packs them."""
        chances = np.empty(scan.mask_shape, np.uint8 if len(self.card.classes) == 1 else np.uint16)
        planes = list(scan.planes())
        for done, plane in enumerate(planes):
            logits = self.logits(scan.picture(plane), part(on_progress, done, len(planes)))
            chances[plane] = packed(logits.numpy())
        return chances

    @torch.inference_mode()
    def logits(self, picture: np.ndarray, on_progress: OnProgress = ignore_progress) -> Tensor:
        """(classes, H, W) for an (H, W) or (H, W, 3) picture. The background's logit is 0."""
        box = frame(picture, self.card.preprocessing)
        image = prepare(picture[box], self.card.preprocessing)
        found = resize(self._tiled(image, on_progress), picture[box].shape[:2])
        if found.shape[1:] == picture.shape[:2]:
            return found
        logits = torch.full((len(found), *picture.shape[:2]), _IN_MARGINS)
        logits[:, *box] = found
        return logits

    def _tiled(self, image: Tensor, on_progress: OnProgress) -> Tensor:
        stride = self._network.stride
        margin = max(_MARGIN_PX, _MARGIN_STRIDES * stride)
        axes = (spans(length, stride, _TILE_PX, margin) for length in image.shape[1:])
        logits = torch.empty(len(self.card.classes), *image.shape[1:])
        for rows, columns in each(list(itertools.product(*axes)), on_progress):
            tile = image[:, rows.read, columns.read].expand(3, -1, -1).to(self.device, self.dtype)
            found = mean_logits(self._network, tile, self.card.preprocessing.views)
            logits[:, rows.write, columns.write] = found[:, rows.keep, columns.keep]
        return logits


def labels_of(logits: Tensor) -> np.ndarray:
    return labels_at(packed(logits.numpy()))
