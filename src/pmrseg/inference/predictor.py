"""From a scan to its mask."""

import math
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import batched, product

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.errors import UnfamiliarImage
from pmrseg.core.probabilities import labels_at, packed
from pmrseg.core.progress import OnProgress, each, ignore_progress
from pmrseg.imaging.scan import Index, Scan, by_plane
from pmrseg.inference.acceleration.cuda_graph import GraphReplay
from pmrseg.inference.acceleration.device import (
    CPU,
    fastest_dtype,
    free_bytes,
    give_up_gpu,
    is_out_of_memory,
)
from pmrseg.inference.acceleration.fusion import fused
from pmrseg.inference.preprocessing import frame, prepare, resize
from pmrseg.inference.tiling import Span, spans
from pmrseg.inference.tta import mean_logits
from pmrseg.models.card import ModelCard
from pmrseg.models.library import caution_for
from pmrseg.nets import Network

_TILE_PX = 1024
_MARGIN_STRIDES = 2
_MARGIN_PX = 64
IN_MARGINS = -20.0  # the logit of every class outside the frame
_MOST_TILES = 16
_BYTES_A_CHANNEL = 64  # for each pixel and each channel of the first layer, with room to spare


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
        self._network, self._stride = GraphReplay(fused(network)), network.stride
        self._most_tiles = self._tiles_at_once = _MOST_TILES
        self._gpu_turn = threading.Lock()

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
        if not instances:
            return self._by_plane(scan, labels_of, on_progress)
        from pmrseg.masks.instances import split_objects  # slow to import

        probabilities = self.probabilities(scan, on_progress)
        return split_objects(labels_at(probabilities), probabilities)

    def probabilities(self, scan: Scan, on_progress: OnProgress = ignore_progress) -> np.ndarray:
        """For each pixel, as `core.chances` packs them."""
        return self._by_plane(scan, lambda logits: packed(logits.numpy()), on_progress)

    def logits(self, picture: np.ndarray, on_progress: OnProgress = ignore_progress) -> Tensor:
        """(classes, H, W) for an (H, W) or (H, W, 3) picture. The background's logit is 0."""
        while True:
            try:
                with nullcontext() if self.device == CPU else self._gpu_turn:
                    return self._logits(picture, on_progress)
            except RuntimeError as error:
                if self.device == CPU or not is_out_of_memory(error):
                    raise
                if self._tiles_at_once > 1:
                    self._most_tiles = self._tiles_at_once = self._tiles_at_once // 2
                else:
                    self.device, self.dtype = give_up_gpu(), fastest_dtype(CPU)

    def _by_plane(
        self, scan: Scan, decide: Callable[[Tensor], np.ndarray], on_progress: OnProgress
    ) -> np.ndarray:
        def of_plane(plane: Index, on_progress: OnProgress) -> np.ndarray:
            return decide(self.logits(scan.picture(plane), on_progress))

        return by_plane(scan, of_plane, on_progress)

    @torch.inference_mode()
    def _logits(self, picture: np.ndarray, on_progress: OnProgress) -> Tensor:
        box = frame(picture, self.card.preprocessing)
        image = prepare(picture[box], self.card.preprocessing, self.device)
        found = resize(self._tiled(image, on_progress), picture[box].shape[:2]).cpu()
        if found.shape[1:] == picture.shape[:2]:
            return found
        logits = torch.full((len(found), *picture.shape[:2]), IN_MARGINS)
        logits[:, *box] = found
        return logits

    def _tiled(self, image: Tensor, on_progress: OnProgress) -> Tensor:
        logits = image.new_empty(len(self.card.classes), *image.shape[1:])
        for batch in each(self._batches(*image.shape[1:]), on_progress):
            tiles = torch.stack([image[:, rows.read, columns.read] for rows, columns in batch])
            tiles = tiles.to(self.dtype).expand(-1, 3, -1, -1)
            found = mean_logits(self._network, tiles, self.card.preprocessing.views)
            for (rows, columns), own in zip(batch, found, strict=True):
                logits[:, rows.write, columns.write] = own[:, rows.keep, columns.keep]
        return logits

    def _batches(self, height: int, width: int) -> list[Sequence[tuple[Span, ...]]]:
        """Tiles of one shape, as many at once as the device has room for."""
        margin, card = max(_MARGIN_PX, _MARGIN_STRIDES * self._stride), self.card
        by_shape = defaultdict(list)
        axes = (spans(length, self._stride, _TILE_PX, margin) for length in (height, width))
        for tile in product(*axes):
            by_shape[tuple(span.read.stop - span.read.start for span in tile)].append(tile)
        pixels = max(map(math.prod, by_shape)) * min(card.preprocessing.views, 4)
        room = free_bytes(self.device) // (pixels * card.network.width * _BYTES_A_CHANNEL)
        size = max(1, min(room, self._most_tiles, max(map(len, by_shape.values()))))
        self._tiles_at_once = size
        return [batch for own in by_shape.values() for batch in batched(own, size, strict=False)]


def labels_of(logits: Tensor) -> np.ndarray:
    if len(logits) == 1:  # many times faster than the general case
        return (logits[0].numpy() > 0).view(np.uint8)
    return labels_at(packed(logits.numpy()))
