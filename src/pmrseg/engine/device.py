"""Where a network runs, and in what precision."""

import re

import torch

from pmrseg.core.errors import DeviceError


def pick_device(name: str = "auto") -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if name == "auto":
        return torch.device(next(kind for kind, there in available.items() if there))
    if name not in available:
        raise DeviceError(f"There is no device '{name}': choose auto, cpu, cuda or mps.")
    if not available[name]:
        gpu = "NVIDIA GPU (cuda)" if name == "cuda" else "Apple GPU (mps)"
        raise DeviceError(f"PyTorch finds no {gpu} on this computer: choose auto or cpu.")
    return torch.device(name)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "cpu":
        # oneDNN alone also says yes where it would emulate; the flag alone misses its ISA cap.
        native = torch.cpu._is_avx512_bf16_supported() and (
            torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    else:
        native = False
    return torch.bfloat16 if native else torch.float32


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA's allocator raises a type of its own."""
    said = re.search("(allocate|out of|not enough) memory", str(error))
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(said)
