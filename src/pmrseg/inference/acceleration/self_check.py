"""The test that a GPU must pass before it is used: a small pass that has to match the CPU's."""

import copy
import functools
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from pmrseg.core.errors import cause
from pmrseg.inference.acceleration.fusion import fused
from pmrseg.inference.acceleration.layout import memory_format
from pmrseg.nets import Network, PMRNet, PolyResNet

# The largest error that rounding explains, as a share of the right answer's norm. NVIDIA GPUs
# round float32 convolutions to 10 bits.
_FLOAT32_TOLERANCE = 0.1
_HALF_TOLERANCE = 0.4


@functools.cache
def self_check(device: torch.device, dtype: torch.dtype) -> str:
    """Say what a device gets wrong in this precision, or give "" if it matches the CPU."""
    tolerance = _FLOAT32_TOLERANCE if dtype == torch.float32 else _HALF_TOLERANCE
    with torch.inference_mode(False), torch.enable_grad():
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            networks = (PMRNet(layers=2, branches=2, width=8), PolyResNet(layers=2, width=8))
            images = torch.randn(2, 3, 32, 32)
        for network in networks:
            wanted = _results(network, images, torch.device("cpu"), torch.float32)
            try:
                found = _results(network, images, device, dtype)
            except Exception as error:  # drivers and backends raise every kind
                return f"it failed a small test ({cause(error)})"
            for name, right in wanted.items():
                # Written this way round, a NaN fails too.
                if not (found[name] - right).norm() <= tolerance * right.norm():
                    return f"its {name} differ from the CPU's in a small test"
    return ""


def mixed_precision_logits(
    network: nn.Module, images: Tensor, device: torch.device, dtype: torch.dtype
) -> Tensor:
    """Run a training step's forward pass in mixed precision, and give float32 logits."""
    with nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype):
        logits = network(images.to(device, memory_format=memory_format(device)))
    return logits.float().contiguous()


def _results(
    network: Network, images: Tensor, device: torch.device, dtype: torch.dtype
) -> dict[str, Tensor]:
    """Predict and take a training step's gradients, in the ways that the real work does."""
    layout = memory_format(device)
    with torch.no_grad():
        predictions = fused(network)(images.to(device, dtype, memory_format=layout))
    network = copy.deepcopy(network).train()
    network.to(device, memory_format=layout)  # type: ignore[call-overload]
    logits = mixed_precision_logits(network, images, device, dtype)
    (logits - images[:, :1].to(device)).square().mean().backward()
    gradients = [
        each.grad.cpu().flatten() for each in network.parameters() if each.grad is not None
    ]
    return {
        "predictions": predictions.float().cpu(),
        "training outputs": logits.detach().cpu(),
        "gradients": torch.cat(gradients),
    }
