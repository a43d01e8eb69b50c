"""Convolutions for prediction, which do what torch's would with fewer passes over memory."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from pmrseg.nets.blocks import join
from pmrseg.nets.resampling import paired, rows_doubled, unpaired, up

# How much three low-resolution pixels give to each of the four that a pair's kernels read.
_DOUBLING = torch.tensor([[0.75, 0.25, 0], [0.25, 0.75, 0], [0, 0.75, 0.25], [0, 0.25, 0.75]])
# At an end, doubling repeats the pixel and the convolution pads with zeros. This is the difference.
_AT_THE_START = torch.tensor([[-0.25], [0.25], [0], [0]])
_AVX512_LANES = 16
_SMALL = 2**19  # values


def _for_pairs(weight: Tensor) -> Tensor:
    """A kernel that is one pixel wider, and gives both outputs of a pair."""
    return torch.cat([F.pad(weight, (0, 1)), F.pad(weight, (1, 0))])


class _Kernel:
    """One convolution, with a sum and a ReLU in the same pass where oneDNN is at hand."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        like: Tensor,
        padding: Sequence[int],
        step: int = 1,
    ) -> None:
        self._weight = weight.to(like, memory_format=torch.channels_last)
        self._bias = None if bias is None else bias.to(like)
        self._layout = (list(padding), [1, step], [1, 1], like.shape[1] // weight.shape[1])
        self._fused = (
            like.is_cpu and like.dtype != torch.float16 and torch.backends.mkldnn.is_available()
        )
        if self._fused:
            packing = torch.ops.mkldnn._reorder_convolution_weight
            self._weight = packing(self._weight, *self._layout, list(like.shape))

    def __call__(self, maps: Tensor, onto: Tensor | None, relu: bool) -> Tensor:
        padding, stride, _, groups = self._layout
        if not self._fused:
            found = F.conv2d(maps, self._weight, self._bias, stride, padding, groups=groups)
            found = found if onto is None else onto.add_(found)
            return found.relu_() if relu else found
        operands = (maps, self._weight, self._bias, *self._layout)
        if onto is None:
            then = "relu" if relu else "none"
            return torch.ops.mkldnn._convolution_pointwise.default(*operands, then, [], None)
        adding = torch.ops.mkldnn._convolution_pointwise_.binary
        return adding(onto, *operands, "add", None, "relu" if relu else None, [], None)


class _Part:
    """The share of a convolution that reads one of its input maps."""

    def __init__(self, weight: Tensor, bias: Tensor | None, like: Tensor, rises: bool) -> None:
        half, grouped = weight.shape[-1] // 2, like.shape[1] > weight.shape[1]
        wide = like.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX512"
        # Few outputs leave vector lanes idle, unless two pixels' are computed at once.
        narrow = wide and len(weight) < _AVX512_LANES and not grouped and like.shape[-1] % 2 == 0
        self._rises, self._pairs = rises, rises or narrow
        if self._pairs:
            weight, bias = _for_pairs(weight), None if bias is None else bias.repeat(2)
        if rises:  # doubling the width is linear, so it is folded into the kernel
            ends = (_AT_THE_START, _AT_THE_START.flip(0))
            self._ends = [_Kernel(weight @ end, None, like, (1, 0)) for end in ends]
            weight = weight @ _DOUBLING
        self._kernel = _Kernel(weight, bias, like, (half, half), 2 if narrow and not rises else 1)

    def __call__(self, maps: Tensor, onto: Tensor | None, relu: bool) -> Tensor:
        if not self._pairs:
            return self._kernel(maps, onto, relu)
        onto = None if onto is None else paired(onto)
        if not self._rises:
            return unpaired(self._kernel(maps, onto, relu))
        maps = rows_doubled(maps)
        found = self._kernel(maps, onto, relu=False)
        for end, column in zip(self._ends, (slice(1), slice(-1, None)), strict=True):
            found[..., column] += end(
                maps[..., column].contiguous(memory_format=torch.channels_last), None, False
            )
        return unpaired(found.relu_() if relu else found)


class Convolution:
    """Of some maps as if they were joined, the `rising` ones being doubled in size first.

    Joining wide maps costs as much as convolving them, so each meets its own part of the kernel.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, relu: bool, groups: int = 1) -> None:
        self.weight, self.bias, self._relu, self._groups = weight, bias, relu, groups
        self._parts: dict[tuple[object, ...], list[_Part]] = {}

    def __call__(self, *maps: Tensor, rising: Sequence[Tensor] = ()) -> Tensor:
        size = sum(each.numel() for each in maps) + 4 * sum(each.numel() for each in rising)
        first = [*maps, *rising][0]
        if size < _SMALL or not first.is_cpu:  # there, each further call costs more than joining
            maps, rising = (first := join(*maps, *map(up, rising)),), ()
        inputs, total = [*maps, *rising], None
        kind = (len(maps), len(rising), first.shape[-1] % 2, first.device, first.dtype)
        if kind not in self._parts:
            weights = self.weight.split([each.shape[1] // self._groups for each in inputs], dim=1)
            self._parts[kind] = [
                _Part(weight, None if index else self.bias, like, rises=index >= len(maps))
                for index, (weight, like) in enumerate(zip(weights, inputs, strict=True))
            ]
        for index in reversed(range(len(inputs))):
            total = self._parts[kind][index](inputs[index], total, self._relu and not index)
        assert total is not None
        return total
