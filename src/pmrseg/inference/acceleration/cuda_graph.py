"""CUDA graphs: for a small network, launching its hundred kernels takes longer than they run."""

import torch
from torch import Tensor, nn

_LARGEST_PIXELS = 2**20  # beyond this the kernels take longer, and a graph only holds memory


class GraphReplay(nn.Module):
    """Records a pass once the same shape comes twice in a row, and replays it from then on."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self._network = network
        self._last_shape = torch.Size()
        self._recorded: tuple[torch.cuda.CUDAGraph, Tensor, Tensor] | None = None

    def forward(self, images: Tensor) -> Tensor:
        repeated, self._last_shape = images.shape == self._last_shape, images.shape
        if not (self._recorded and self._recorded[1].shape == images.shape):
            if not (repeated and images.is_cuda and images[:, 0].numel() <= _LARGEST_PIXELS):
                return self._network(images)
            self._recorded = self._record(images.clone())
        graph, given, found = self._recorded
        given.copy_(images)
        graph.replay()
        return found.clone()

    def _record(self, given: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            found = self._network(given)
        return graph, given, found
