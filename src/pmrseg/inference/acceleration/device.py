"""Choosing where a network runs, and in what precision."""

import os
import re
import sys
import warnings

import torch

from pmrseg.core.errors import DeviceError, GpuFull, cause
from pmrseg.inference.acceleration.self_check import self_check

CPU = torch.device("cpu")
_GPU_NAMES = {"cuda": "NVIDIA GPU", "mps": "Apple GPU"}
# Only torch's own CUDA allocator raises a type of its own. cuBLAS and cuDNN give status names.
_NO_MEMORY = re.compile("(allocate|out of|not enough) memory|_ALLOC_FAILED|_ALLOCATION_FAILED")

if sys.platform == "win32":
    # Some Windows virtual machines on Xeons claim AMX instructions that then end the process
    # (oneDNN issue 5689). oneDNN reads this limit before its first kernel.
    os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16")


def pick_device(name: str = "auto") -> torch.device:
    """Find "auto", "cpu", "cuda" or "mps". A GPU that fails its self-check gives the CPU."""
    if name not in ("auto", "cpu", *_GPU_NAMES):
        raise DeviceError(f"There is no device '{name}': choose auto, cpu, cuda or mps.")
    if name == "cpu":
        return CPU
    gpu = find_gpu(name)
    if gpu is None:
        if name == "auto":
            return CPU
        raise DeviceError(
            f"PyTorch finds no {_GPU_NAMES[name]} ({name}) on this computer: choose auto or cpu."
        )
    problem = why_gpu_is_unused(name)
    if problem:
        warnings.warn(problem, GpuFull, stacklevel=2)
        return CPU
    return gpu


def find_gpu(name: str = "auto") -> torch.device | None:
    """Give the GPU that torch sees, whether or not it works."""
    if name in ("auto", "cuda") and torch.cuda.is_available():
        return torch.device("cuda")
    if name in ("auto", "mps") and torch.backends.mps.is_available():
        return torch.device("mps")
    return None


def why_gpu_is_unused(name: str = "auto") -> str:
    """Give a sentence if torch sees a GPU that fails its self-check, and otherwise ""."""
    gpu = find_gpu(name)
    problem = "" if gpu is None else self_check(gpu, torch.float32)
    if not problem:
        return ""
    if "no kernel image" in problem:
        major, minor = torch.cuda.get_device_capability(gpu)
        supported = ", ".join(torch.cuda.get_arch_list())
        problem = f"it is of the generation sm_{major}{minor}, and this PyTorch is for {supported}"
    return f"The CPU does the work instead of the GPU, as {problem}."


def device_name(device: torch.device) -> str:
    """Name a device for the user."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return _GPU_NAMES.get(device.type, device.type.upper())


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Choose half precision where the hardware computes in it, and does so correctly.

    Emulated, it is slower than float32. Apple GPUs stay in float32, their best tested precision.
    """
    if device.type == "cpu":
        return torch.bfloat16 if _cpu_has_bfloat16() else torch.float32
    if device.type == "cuda":
        generation, _ = torch.cuda.get_device_capability(device)
        half = torch.bfloat16 if generation >= 8 else torch.float16
        if generation >= 7 and not self_check(device, half):
            return half
    return torch.float32


def free_bytes(device: torch.device) -> int:
    """Say how much memory a batch may take. On a CPU none, as batches gain it no speed."""
    if device.type == "cuda":
        held = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return 0


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error means that a device's memory is full."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return _NO_MEMORY.search(str(error)) is not None


def give_up_gpu(error: BaseException) -> torch.device:
    """Tell the user why the GPU could not go on, and give the CPU."""
    what = "ran out of memory" if is_out_of_memory(error) else f"failed ({cause(error)})"
    warnings.warn(f"The GPU {what}, so the CPU took over.", GpuFull, stacklevel=2)
    return CPU


def _cpu_has_bfloat16() -> bool:
    if not torch.cpu.get_capabilities().get("avx512_bf16", False):
        return False
    try:
        # Only this private call knows whether oneDNN was told to leave those instructions alone.
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    except AttributeError, RuntimeError, TypeError:
        return torch.backends.mkldnn.is_available()
