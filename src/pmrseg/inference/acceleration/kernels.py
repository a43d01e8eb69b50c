"""Convolutions for prediction, which do what torch's would with fewer passes over memory."""

from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor
from torch.nn import functional as F

from pmrseg.inference.acceleration.layout import memory_format
from pmrseg.nets.blocks import join
from pmrseg.nets.resampling import paired, rows_doubled, unpaired, up

# How much three low-resolution pixels give to each of the four that a pair's kernels read.
_DOUBLING = torch.tensor([[0.75, 0.25, 0], [0.25, 0.75, 0], [0, 0.75, 0.25], [0, 0.25, 0.75]])
# At an edge, doubling repeats the pixel and the convolution pads with zeros: the difference.
_EDGE_CORRECTION = torch.tensor([[-0.25], [0.25], [0], [0]])
_AVX512_LANES = 16
_SMALL_INPUT = 2**19  # values
# What a private operator raises once torch has removed it, or changed its arguments.
_PRIVATE_CALL_ERRORS = (AttributeError, RuntimeError, TypeError)


class Convolution:
    """Convolves some maps as if they were joined, after doubling the size of those to upsample.

    Joining wide maps costs as much as convolving them, so each meets its own slice of the kernel.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, relu: bool, groups: int = 1) -> None:
        self.weight, self.bias, self._relu, self._groups = weight, bias, relu, groups
        self._terms: dict[tuple[object, ...], list[_Term]] = {}

    def __call__(self, *maps: Tensor, upsample: Sequence[Tensor] = ()) -> Tensor:
        size = sum(each.numel() for each in maps) + 4 * sum(each.numel() for each in upsample)
        if size < _SMALL_INPUT or not [*maps, *upsample][0].is_cpu:
            # Here each further call would cost more than joining does.
            maps, upsample = (join(*maps, *map(up, upsample)),), ()
        inputs = [*maps, *upsample]
        first = inputs[0]
        kind = (len(maps), len(upsample), first.shape[-1] % 2, first.device, first.dtype)
        if kind not in self._terms:
            weights = self.weight.split([each.shape[1] // self._groups for each in inputs], dim=1)
            self._terms[kind] = [
                _Term(weight, self.bias if index == 0 else None, like, index >= len(maps))
                for index, (weight, like) in enumerate(zip(weights, inputs, strict=True))
            ]
        terms, total = self._terms[kind], None
        for index in range(len(inputs) - 1, 0, -1):
            total = terms[index](inputs[index], total, relu=False)
        return terms[0](first, total, self._relu)


class _Term:
    """What one of its input maps adds to a convolution."""

    def __init__(self, weight: Tensor, bias: Tensor | None, like: Tensor, upsamples: bool) -> None:
        half, grouped = weight.shape[-1] // 2, like.shape[1] > weight.shape[1]
        wide = like.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX512"
        # Few outputs leave vector lanes idle, unless two pixels' are computed at once.
        narrow = wide and len(weight) < _AVX512_LANES and not grouped and like.shape[-1] % 2 == 0
        self._upsamples, self._in_pairs = upsamples, upsamples or narrow
        if self._in_pairs:
            weight, bias = _for_pairs(weight), None if bias is None else bias.repeat(2)
        if upsamples:  # doubling the width is linear, so it is folded into the kernel
            edges = (_EDGE_CORRECTION, _EDGE_CORRECTION.flip(0))
            self._edges = [_Kernel(weight @ edge, None, like, (1, 0)) for edge in edges]
            weight = weight @ _DOUBLING
        step = 2 if narrow and not upsamples else 1
        self._kernel = _Kernel(weight, bias, like, (half, half), step)

    def __call__(self, maps: Tensor, total: Tensor | None, relu: bool) -> Tensor:
        if not self._in_pairs:
            return self._kernel(maps, total, relu)
        total = None if total is None else paired(total)
        if not self._upsamples:
            return unpaired(self._kernel(maps, total, relu))
        maps = rows_doubled(maps)
        total = self._kernel(maps, total, relu=False)
        for edge, column in zip(self._edges, (slice(1), slice(-1, None)), strict=True):
            line = maps[..., column].contiguous(memory_format=torch.channels_last)
            total[..., column] += edge(line, None, relu=False)
        return unpaired(total.relu_() if relu else total)


class _Kernel:
    """One convolution that may add to a running total and end in a ReLU.

    oneDNN does all three in one pass, through private operators. Without them, torch's public
    functions give the same result.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        like: Tensor,
        padding: Sequence[int],
        step: int = 1,
    ) -> None:
        self._weight = weight.contiguous(memory_format=memory_format(like.device)).to(like)
        self._bias = None if bias is None else bias.to(like)
        # Padding, stride, dilation and groups, in oneDNN's order.
        self._geometry = (list(padding), [1, step], [1, 1], like.shape[1] // weight.shape[1])
        self._onednn_weight: Tensor | None = None
        if like.is_cpu and like.dtype != torch.float16 and torch.backends.mkldnn.is_available():
            with suppress(*_PRIVATE_CALL_ERRORS):
                reorder = torch.ops.mkldnn._reorder_convolution_weight
                self._onednn_weight = reorder(self._weight, *self._geometry, list(like.shape))

    def __call__(self, maps: Tensor, total: Tensor | None, relu: bool) -> Tensor:
        if self._onednn_weight is not None:
            try:
                return self._in_one_pass(maps, total, relu)
            except _PRIVATE_CALL_ERRORS:
                self._onednn_weight = None
        padding, stride, _, groups = self._geometry
        result = F.conv2d(maps, self._weight, self._bias, stride, padding, groups=groups)
        if total is not None:
            result = total.add_(result)
        return result.relu_() if relu else result

    def _in_one_pass(self, maps: Tensor, total: Tensor | None, relu: bool) -> Tensor:
        operands = (maps, self._onednn_weight, self._bias, *self._geometry)
        if total is None:
            convolve = torch.ops.mkldnn._convolution_pointwise.default
            return convolve(*operands, "relu" if relu else "none", [], None)
        convolve_onto = torch.ops.mkldnn._convolution_pointwise_.binary
        return convolve_onto(total, *operands, "add", None, "relu" if relu else None, [], None)


def _for_pairs(weight: Tensor) -> Tensor:
    """Widen a kernel by one pixel, so that it gives the outputs of two neighbours at once."""
    return torch.cat([F.pad(weight, (0, 1)), F.pad(weight, (1, 0))])
