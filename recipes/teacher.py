"""Learning from a pretrained model: the network's middle also has to predict DINOv2's features.

That says much more about each picture than its mask does, and costs a step next to nothing, as the
features are computed once. Neither the teacher nor the imitating layer is in the saved model.
"""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pmrseg.core.checksum import array_checksum
from pmrseg.core.record import Record
from pmrseg.imaging.margins import inside_margins
from pmrseg.inference.acceleration.device import fastest_dtype
from pmrseg.inference.preprocessing import resize
from pmrseg.masks.example import Example
from pmrseg.nets import Network, PMRNet
from pmrseg.training.sampling import Batch
from pmrseg.training.spatial_augmentation import sample_crop

_MEAN, _DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
_STRIDE = 16  # of the map that imitates
_COMPONENTS = 64


class Teacher(Record):
    model: str = "facebook/dinov2-small"
    side_px: int
    weight: float

    def imitation(self, network: Network, examples: list[Example], cache: Path) -> nn.Module:
        return _Imitation(network, _main_components(self._features(examples, cache)), self.weight)

    def _features(self, examples: list[Example], cache: Path) -> Tensor:
        """Give (examples, cells, channels) features. Both networks learn from the same ones."""
        checksum = array_checksum(np.array([array_checksum(each.picture) for each in examples]))
        path = cache / f"{Path(self.model).name}-{self.side_px}-{checksum}.npy"
        if not path.exists():
            from transformers import AutoModel

            dtype = fastest_dtype(torch.device("cpu"))
            model = AutoModel.from_pretrained(self.model).eval().to(dtype)
            with torch.inference_mode():
                inputs = (self._input(each).to(dtype) for each in examples)
                found = [model(pixels).last_hidden_state[0, 1:] for pixels in inputs]
            cache.mkdir(parents=True, exist_ok=True)
            np.save(path, torch.stack(found).half().numpy())
        return torch.from_numpy(np.load(path)).float()

    def _input(self, example: Example) -> Tensor:
        picture = torch.tensor(example.picture[inside_margins(example.picture)]).permute(2, 0, 1)
        return ((resize(picture / 255, (self.side_px,) * 2) - _MEAN) / _DEVIATION)[None]


def _main_components(features: Tensor) -> Tensor:
    """Reduce features to their main components, half whitened, as (examples, C, side, side)."""
    # What a cell has in every picture is its position, which a moved crop cannot tell.
    features = features.sub_(features.mean(0))
    sample = features.flatten(0, 1)[::7]
    variances, axes = torch.linalg.eigh(sample.T @ sample)
    main = features @ (axes / variances.abs() ** 0.25)[:, -_COMPONENTS:]
    return (main / main.std()).mT.unflatten(2, (math.isqrt(main.shape[1]), -1)).half()


class _Imitation(nn.Module):
    def __init__(self, network: Network, features: Tensor, weight: float) -> None:
        super().__init__()
        self._features, self._weight = features, weight
        level = int(math.log2(_STRIDE / network.patch))
        if isinstance(network, PMRNet):
            block = network.nested[f"{level}_{network.layers - 1 - level}"]
        else:
            block = network.decoder[-1 - level]
        block.register_forward_hook(lambda _, __, maps: setattr(self, "_maps", maps))
        self.guess = nn.Conv2d(network.head.in_channels * 2**level, _COMPONENTS, 1)

    def forward(self, batch: Batch) -> Tensor:
        side = batch.images.shape[-1] // _STRIDE
        wanted = [
            sample_crop(transform, self._features[index], side)
            for index, transform in batch.origins
        ]
        guessed = self.guess(self._maps[..., :side, :side].float())
        return self._weight * F.mse_loss(guessed, torch.stack(wanted).to(guessed))
