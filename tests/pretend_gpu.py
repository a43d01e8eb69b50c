"""A GPU for computers that have none: its tensors hold real values, which the CPU computes.

It takes the branches that a GPU takes, and is as strict as one about mixed devices, NumPy and
float64. It has no kernels, autocast or graphs of its own, and is no evidence of speed.
"""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")  # the only other device that every build of torch knows
_CPU, _ATEN = torch.device("cpu"), torch.ops.aten


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("An Apple GPU has no float64.")
        tensor = cls._make_wrapper_subclass(
            cls,
            values.shape,
            values.stride(),
            values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        with PretendGpu():
            return operator(*args, **(kwargs or {}))


class PretendGpu(TorchDispatchMode):
    """Within this context, `DEVICE` works. `fault(name, tensors, result)` may spoil a result."""

    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault
        self.used = set()  # the operators' names
        self.channels_last = set()  # of those that were given such maps

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = operator.overloadpacket.__name__
        if name in ("to", "contiguous"):  # inference mode leaves these for a backend to unfold
            with self:
                return operator.decompose(*args, **kwargs)
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        on_gpu = [each for each in tensors if isinstance(each, GpuTensor)]
        target = kwargs.get("device") or (DEVICE if on_gpu else _CPU)
        if not on_gpu and target != DEVICE:
            return operator(*args, **kwargs)

        strays = [each for each in tensors if type(each) is not GpuTensor and each.ndim]
        if on_gpu and name != "copy_" and any(each.numel() for each in strays):
            raise AssertionError(f"{name} was given tensors on two devices.")
        self.used.add(name)
        if any(_is_channels_last(each) for each in on_gpu):
            self.channels_last.add(name)
        args, kwargs = tree_map_only(GpuTensor, lambda each: each.held, (args, kwargs))
        if "device" in kwargs:
            kwargs["device"] = _CPU
        result = operator(*args, **kwargs)
        if self.fault:
            result = self.fault(name, tensors, result)
        return _moved_to_gpu(result, operator, tensors) if target == DEVICE else result

    @contextmanager
    def paused(self):
        """Give "meta" its usual meaning, which loading a model needs."""
        with _disable_current_modes():
            yield


def _moved_to_gpu(result, operator, given):
    originals = {id(getattr(each, "held", each)): each for each in given}

    def wrap(values):
        if operator._schema.is_mutable and id(values) in originals:
            return originals[id(values)]
        frozen = given[0].is_inference() if operator.is_view else values.is_inference()
        with torch.inference_mode(frozen):
            return GpuTensor(values)

    return tree_map_only(torch.Tensor, wrap, result)


def _is_channels_last(maps):
    return (
        maps.ndim == 4
        and not maps.is_contiguous()
        and maps.is_contiguous(memory_format=torch.channels_last)
    )
