"""CUDA graphs: for a small network, launching its hundred kernels takes longer than they run."""

import threading
from typing import NamedTuple

import torch
from torch import Tensor, nn

_LARGEST_PIXELS = 2**20  # beyond this the kernels take longer, and a graph only holds memory


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    images: Tensor  # each replay reads its input here
    logits: Tensor  # and writes its output here


class CudaGraphed(nn.Module):
    """Captures a pass once the same input comes twice in a row, and replays it from then on.

    If a capture fails, the network runs kernel by kernel for good, which gives the same logits.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self._network = network
        self._last_call: tuple[object, ...] = ()
        self._capture: _Capture | None = None
        self._can_capture = True

    def forward(self, images: Tensor) -> Tensor:
        # cuDNN and cuBLAS set themselves up once in each thread, and cannot during a capture.
        call = (_kind(images), threading.get_ident())
        warm, self._last_call = call == self._last_call, call
        if self._capture and _kind(self._capture.images) != _kind(images):
            capture = None
        else:
            capture = self._capture
        if capture is None and warm and self._is_worth_capturing(images):
            capture = self._capture = self._try_capture(images.clone())
        if capture is None:
            return self._network(images)
        capture.images.copy_(images)
        capture.graph.replay()
        return capture.logits.clone()

    def _is_worth_capturing(self, images: Tensor) -> bool:
        return self._can_capture and images.is_cuda and images[:, 0].numel() <= _LARGEST_PIXELS

    def _try_capture(self, images: Tensor) -> _Capture | None:
        try:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                logits = self._network(images)
        except RuntimeError:
            self._can_capture = False
            return None
        return _Capture(graph, images, logits)


def _kind(images: Tensor) -> tuple[object, ...]:
    return images.shape, images.dtype, images.device
