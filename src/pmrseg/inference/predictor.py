"""A loaded model, which turns a scan into its mask."""

import math
import warnings
from collections.abc import Sequence
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.errors import UnfamiliarImage
from pmrseg.core.probabilities import labels_at, packed
from pmrseg.core.progress import OnProgress, Progress, each, ignore_progress
from pmrseg.imaging.scan import Scan
from pmrseg.imaging.stack_sample import is_blank
from pmrseg.inference.acceleration.device import free_bytes
from pmrseg.inference.acceleration.runner import NetworkRunner
from pmrseg.inference.normalisation import CaseStatistics, frame
from pmrseg.inference.planes import predict_planes
from pmrseg.inference.postprocessing import suppress_specks
from pmrseg.inference.preprocessing import prepare, resize
from pmrseg.inference.tiling import Tile, tiles_by_shape
from pmrseg.models.card import ModelCard
from pmrseg.models.library import caution_for
from pmrseg.nets import Network

SURE_BACKGROUND = -20.0  # the logit of every class where the network is not asked
_BYTES_A_CHANNEL = 64  # for each pixel and each channel of the first layer, with room to spare


class Model:
    """A network that is ready to predict. Get one from `pmrseg.load_model`.

    Attributes
    ----------
    card : ModelCard
        The model's classes, input and origin.
    device : torch.device
        Where it runs. This becomes the CPU if a GPU fails.
    """

    def __init__(
        self,
        network: Network,
        card: ModelCard,
        device: torch.device,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.card = card
        self.runner = NetworkRunner(network, device, dtype)

    @property
    def device(self) -> torch.device:
        return self.runner.device

    def predict(
        self,
        image: Scan | np.ndarray,
        on_progress: OnProgress = ignore_progress,
        *,
        instances: bool = False,
    ) -> np.ndarray:
        """Segment a picture, or a stack plane by plane.

        Parameters
        ----------
        image : Scan or ndarray
            An array is (H, W) or (H, W, 3), with any slices in front, of any numeric type.
        on_progress : callable, optional
            It is given a `Progress` now and then, and may raise `Cancelled`.
        instances : bool, optional
            Give each object a number of its own. The same pixels are marked either way.

        Returns
        -------
        ndarray
            Labels on the image's own grid, with 0 for the background. They are uint8 classes, or
            uint16 object numbers (uint32 for over 65,535 objects).

        Warns
        -----
        UnfamiliarImage
            If the image is far from those that the model learned from.
        """
        scan = image if isinstance(image, Scan) else Scan.from_array(image)
        caution = caution_for(scan, self.card)
        if caution:
            warnings.warn(caution, UnfamiliarImage, stacklevel=2)
        return self.segment(scan, on_progress, instances)

    def segment(
        self, scan: Scan, on_progress: OnProgress = ignore_progress, instances: bool = False
    ) -> np.ndarray:
        """Do as `predict` does, without its warning, for callers that show that themselves."""
        if not instances:
            return predict_planes(scan, self.card.preprocessing, self._labels, on_progress)
        from pmrseg.masks.instances import split_objects  # slow to import

        probabilities = self.probabilities(scan, on_progress)
        return split_objects(labels_at(probabilities), probabilities)

    def probabilities(self, scan: Scan, on_progress: OnProgress = ignore_progress) -> np.ndarray:
        """Give each pixel's probabilities, packed as `core.probabilities` describes."""
        settings = self.card.preprocessing
        return predict_planes(scan, settings, self.picture_probabilities, on_progress)

    def picture_probabilities(
        self, picture: np.ndarray, case: CaseStatistics | None, on_progress: OnProgress
    ) -> np.ndarray:
        """Give the packed (H, W) probabilities of one plane, for `planes.predict_planes`."""
        return packed(self.logits(picture, on_progress, case).numpy())

    def logits(
        self,
        picture: np.ndarray,
        on_progress: OnProgress = ignore_progress,
        case: CaseStatistics | None = None,
    ) -> Tensor:
        """Give the logits of one picture.

        Parameters
        ----------
        picture : (H, W) or (H, W, 3) ndarray
            The pixels, with high values bright.
        on_progress : callable, optional
            It is called before each batch of tiles.
        case : CaseStatistics, optional
            Those of the scan that the picture is from. Without them, CT must be in HU.

        Returns
        -------
        (classes, H, W) Tensor
            float32 on the CPU. The background's logit is 0.
        """
        shape = (len(self.card.classes), *picture.shape[:2])
        if case and case.contrast is not None and is_blank(picture, case.contrast):
            on_progress(Progress(0))
            return torch.full(shape, SURE_BACKGROUND)
        box = frame(picture, self.card.preprocessing)
        framed = self.runner.with_fallbacks(lambda: self._framed(picture[box], case, on_progress))
        if framed.shape == shape:
            return framed
        logits = torch.full(shape, SURE_BACKGROUND)
        logits[:, *box] = framed
        return logits

    def _labels(
        self, picture: np.ndarray, case: CaseStatistics | None, on_progress: OnProgress
    ) -> np.ndarray:
        return labels_of(self.logits(picture, on_progress, case))

    def _framed(
        self, picture: np.ndarray, case: CaseStatistics | None, on_progress: OnProgress
    ) -> Tensor:
        image = prepare(picture, self.card.preprocessing, self.device, case)
        logits = image.new_empty(len(self.card.classes), *image.shape[1:])
        for tiles in each(self._batches(*image.shape[1:]), on_progress):
            batch = torch.stack([image[:, rows.read, columns.read] for rows, columns in tiles])
            batch = batch.to(self.runner.dtype).expand(-1, 3, -1, -1)
            found = self.runner.forward(batch, self.card.preprocessing.tta_views)
            for (rows, columns), own in zip(tiles, found, strict=True):
                logits[:, rows.write, columns.write] = own[:, rows.keep, columns.keep]
        if self.card.drops_specks:
            logits = logits.cpu()
            suppress_specks(logits.numpy())
        return resize(logits, picture.shape[:2])

    def _batches(self, height: int, width: int) -> list[Sequence[Tile]]:
        """Group the tiles of one shape, as many at once as the device has room for."""
        groups = tiles_by_shape(height, width, self.runner.stride)
        pixels = max(map(math.prod, groups)) * min(self.card.preprocessing.tta_views, 4)
        room = free_bytes(self.device) // (pixels * self.card.network.width * _BYTES_A_CHANNEL)
        size = max(1, min(room, self.runner.largest_batch))
        return [batch for tiles in groups.values() for batch in batched(tiles, size, strict=False)]


def labels_of(logits: Tensor) -> np.ndarray:
    """Give each pixel's likeliest label, as (H, W) uint8, from (classes, H, W) logits."""
    if len(logits) == 1:  # many times faster than the general case
        return (logits[0].numpy() > 0).view(np.uint8)
    return labels_at(packed(logits.numpy()))
