"""The contract that every network keeps."""

from abc import ABC, abstractmethod

from torch import Tensor, nn
from torch.nn import functional as F

from pmrseg.nets.resampling import up


class Network(nn.Module, ABC):
    """Maps (N, channels, H, W) images of any size to (N, classes, H, W) logits.

    The background's logit is a fixed 0, so one class is a sigmoid and several are a softmax.
    With a `patch` above 1, each square of that many pixels a side is read as one pixel's channels.
    """

    head: nn.Conv2d

    def __init__(self, stride: int, patch: int, channels: int) -> None:
        super().__init__()
        self.patch, self.inputs = patch, channels * patch**2
        self.stride = stride * patch  # how many pixels one cell of the coarsest map spans

    @abstractmethod
    def features(self, images: Tensor) -> Tensor:
        """Compute the head's input, from an image whose sides are multiples of the stride."""

    def forward(self, images: Tensor) -> Tensor:
        """Give (N, classes, H, W) logits for (N, channels, H, W) images of any size."""
        height, width = images.shape[-2:]
        padded = F.pad(images, (0, -width % self.stride, 0, -height % self.stride))
        return self.logits(padded)[..., :height, :width]

    def logits(self, images: Tensor) -> Tensor:
        """Give the logits of images whose sides are multiples of the stride."""
        patches = F.pixel_unshuffle(images, self.patch) if self.patch > 1 else images
        return up(self.head(self.features(patches)), self.patch)


def with_background(logits: Tensor) -> Tensor:
    """Put the background's 0 in front of (..., classes, H, W) logits."""
    return F.pad(logits, (0, 0, 0, 0, 1, 0))
