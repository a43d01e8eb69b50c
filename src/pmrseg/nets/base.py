"""The contract that every network keeps."""

from abc import ABC, abstractmethod

from torch import Tensor, nn
from torch.nn import functional as F


class Network(nn.Module, ABC):
    """Maps (N, 3, H, W) images of any size to (N, classes, H, W) logits.

    The background's logit is a fixed 0, so one class is a sigmoid and several are a softmax.
    """

    head: nn.Conv2d

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride  # how many pixels one cell of the coarsest map spans

    @abstractmethod
    def features(self, images: Tensor) -> Tensor:
        """The head's input, for images whose sides are multiples of the stride."""

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        padded = F.pad(images, (0, -width % self.stride, 0, -height % self.stride))
        logits = self.head(self.features(padded))
        return logits[..., :height, :width]


def with_background(logits: Tensor) -> Tensor:
    """(..., classes, H, W) logits with the background's 0 in front."""
    return F.pad(logits, (0, 0, 0, 0, 1, 0))
