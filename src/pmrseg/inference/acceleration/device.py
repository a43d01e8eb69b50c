"""Where a network runs, and in what precision."""

import re
import warnings

import torch

from pmrseg.core.errors import DeviceError, GpuFull

CPU = torch.device("cpu")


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


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware computes in it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        return {7: torch.float16}.get(
            generation, torch.bfloat16 if generation > 7 else torch.float32
        )
    if device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        # oneDNN alone also says yes where it would emulate; the flag alone misses its ISA cap.
        native = torch.cpu.get_capabilities().get("avx512_bf16", False) and (
            torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    return torch.bfloat16 if native else torch.float32


def free_bytes(device: torch.device) -> int:
    """What a batch may take. On a CPU nothing, as batches gain it no speed."""
    if device.type == "cuda":
        held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return 0


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA's allocator raises a type of its own."""
    said = re.search("(allocate|out of|not enough) memory", str(error))
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(said)


def give_up_gpu() -> torch.device:
    warnings.warn("The GPU ran out of memory, so the CPU took over.", GpuFull, stacklevel=2)
    return CPU
