"""Running a trained network on a device, with a way out of each failure of a GPU."""

import threading
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor

from pmrseg.core.errors import ModelError
from pmrseg.inference.acceleration.cuda_graph import CudaGraphed
from pmrseg.inference.acceleration.device import CPU, fastest_dtype, give_up_gpu, is_out_of_memory
from pmrseg.inference.acceleration.fusion import fused
from pmrseg.inference.tta import mean_logits
from pmrseg.nets import Network

_LARGEST_BATCH = 16


class NetworkRunner:
    """A fused network with its device and precision, which change when they fail.

    A full GPU gets smaller batches. Logits that are not numbers are computed again in float32.
    When that does not help, or for any other failure, the CPU takes over with a `GpuFull` warning.
    """

    def __init__(
        self, network: Network, device: torch.device, dtype: torch.dtype | None = None
    ) -> None:
        self.device = device
        self.dtype = dtype or fastest_dtype(device)
        self.stride = network.stride
        self.largest_batch = _LARGEST_BATCH
        self._network = CudaGraphed(fused(network))
        self._last_batch = 1
        self._gpu_lock = threading.RLock()

    def __call__(self, images: Tensor, tta_views: int = 1) -> Tensor:
        """Give float32 (N, classes, H, W) logits on the CPU for (N, C, H, W) images."""

        def compute() -> Tensor:
            batches = images.split(self.largest_batch)
            return torch.cat([self.forward(batch, tta_views) for batch in batches])

        return self.with_fallbacks(compute)

    def forward(self, images: Tensor, tta_views: int) -> Tensor:
        """Give float32 logits on the device. Call it within `with_fallbacks`."""
        self._last_batch = len(images)
        return mean_logits(self._network, images.to(self.device, self.dtype), tta_views)

    @torch.inference_mode()
    def with_fallbacks(self, compute: Callable[[], Tensor]) -> Tensor:
        """Call `compute` until it gives finite logits, and bring them to the CPU.

        It must read `device` and `largest_batch` anew each time.
        """
        with nullcontext() if self.device == CPU else self._gpu_lock:
            while True:
                device, dtype = self.device, self.dtype
                try:
                    logits = compute().cpu()
                except RuntimeError as error:
                    if device == CPU:
                        raise
                    self._recover_from(error)
                    continue
                if np.isfinite(logits.numpy()).all():
                    return logits
                if dtype != torch.float32:
                    self.dtype = torch.float32
                elif device != CPU:
                    self._recover_from(FloatingPointError("its results were not numbers"))
                else:
                    raise ModelError("The model's results on this image are not numbers.")

    def _recover_from(self, error: Exception) -> None:
        if is_out_of_memory(error) and self._last_batch > 1:
            self.largest_batch = self._last_batch = self._last_batch // 2
        else:
            self.device, self.dtype = give_up_gpu(error), fastest_dtype(CPU)
