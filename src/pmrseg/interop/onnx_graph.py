"""A model as one ONNX graph, from an image's own pixels to the probability of each label.

Other tools cannot call `inference.preprocessing.prepare`, so its steps are said again here. Tests
hold both to the same masks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from pmrseg.imaging import hounsfield, intensity, margins
from pmrseg.inference import preprocessing
from pmrseg.inference.predictor import SURE_BACKGROUND
from pmrseg.inference.tta import FLIP_AXES
from pmrseg.models.card import Preprocessing

OPSET = 18
_PLANE = [2, 3]
_FLOAT, _INT = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
_END = 2**62


class Graph:
    """`graph.Mul(name, 0.5)` adds a node, and gives its output's name. Numbers become constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        def add(*inputs: object, **attributes: Any) -> str:
            names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
            name = f"pmrseg_{len(self.nodes)}"
            outputs = [name, f"{name}_places"] if operator == "TopK" else [name]
            self.nodes.append(onnx.helper.make_node(operator, names, outputs, **attributes))
            return name

        return add

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        return self.Constant(value=onnx.numpy_helper.from_array(array))


def whole_model(
    g: Graph, settings: Preprocessing, stride: int, network: Callable[[str], str]
) -> str:
    """Add the nodes from "image", (1, 3, H, W), to its (1, 1 + classes, H, W) probabilities."""
    image, before = "image", g.Mul(_size(g, "image"), 0)
    if settings.framing != "whole":
        for _ in range(margins.NESTED_MARGINS):
            start, stop = _inside_margins(g, image)
            image, before = g.Slice(image, start, stop, _PLANE), g.Add(before, start)
    logits = _mean_logits(g, _prepared(g, image, settings), settings.tta_views, stride, network)
    logits = _resized(g, logits, _size(g, image))
    after = g.Sub(g.Sub(_size(g, "image"), before), _size(g, image))
    logits = g.Pad(logits, g.Concat(before, after, axis=0), SURE_BACKGROUND, _PLANE)
    return g.Softmax(g.Pad(logits, [1, 0], 0.0, [1]), axis=1)


def _size(g: Graph, image: str) -> str:
    return g.Shape(image, start=2)


def _float(g: Graph, values: str) -> str:
    return g.Cast(values, to=_FLOAT)


def _resized(g: Graph, image: str, size: object) -> str:
    # As in torch, pixels beyond the edge have no weight in an average.
    return g.Resize(image, "", "", size, mode="linear", antialias=1, exclude_outside=1, axes=_PLANE)


def _stride(g: Graph, image: str) -> str:
    share = g.Div(_float(g, g.ReduceProd(_size(g, image))), float(intensity.SAMPLE_PIXELS))
    return g.Max(g.Cast(g.Sqrt(share), to=_INT), [1])


def _every(g: Graph, image: str, step: str, axes: list[int]) -> str:
    return g.Slice(image, [0] * len(axes), [_END] * len(axes), axes, g.Expand(step, [len(axes)]))


def _quantiles(g: Graph, values: str, *shares: float) -> list[str]:
    count = g.Reshape(g.Size(values), [1])
    ordered, found = g.TopK(g.Reshape(values, [-1]), count, largest=0), []
    for share in shares:
        place = g.Mul(_float(g, g.Sub(count, 1)), share)
        below, above = (g.Gather(ordered, g.Cast(to(place), to=_INT)) for to in (g.Floor, g.Ceil))
        found.append(g.Add(below, g.Mul(g.Sub(above, below), g.Sub(place, g.Floor(place)))))
    return found


def _range(g: Graph, values: str) -> tuple[str, str]:
    """Give the darkest value, and how far the brightest is above it."""
    least, low, high, most = _quantiles(g, values, 0.0, *intensity.ROBUST_SHARES, 1.0)
    flat = g.Equal(low, high)
    low, high = g.Where(flat, least, low), g.Where(flat, most, high)
    return low, g.Where(g.Equal(low, high), 1.0, g.Sub(high, low))


def _ends(g: Graph, chosen: str) -> tuple[str, str]:
    """Give the span of a line's true places, or all of it if there is none."""
    line = g.Reshape(_float(g, chosen), [-1])
    return g.ArgMax(line), g.Add(g.ArgMax(line, select_last_index=1), 1)


def _inside_margins(g: Graph, image: str) -> tuple[str, str]:
    step = _stride(g, image)
    tolerance, ends = g.Mul(_range(g, _every(g, image, step, _PLANE))[1], margins.FLAT), []
    for along in reversed(_PLANE):
        lines = _every(g, image, step, [along])
        spread = g.Sub(g.ReduceMax(lines, [along]), g.ReduceMin(lines, [along]))
        ends.append(_ends(g, g.Greater(g.ReduceMax(spread, [1]), tolerance)))
    start, stop = (g.Concat(*pair, axis=0) for pair in zip(*ends, strict=True))
    return start, stop


def _is_bright_field(g: Graph, values: str) -> str:
    brightness = g.ReduceMean(values, [1])
    (low, span), (median, top) = _range(g, brightness), _quantiles(g, brightness, 0.5, 0.98)
    middle = g.Div(g.Sub(median, low), span)
    colour = g.Sub(g.ReduceMax(values, [1]), g.ReduceMin(values, [1]))
    in_gaps = _mean(g, colour, _float(g, g.GreaterOrEqual(brightness, top)))
    stained = g.Greater(g.ReduceMean(colour), g.Max(in_gaps, g.Mul(span, 0.05)))
    return g.Or(g.GreaterOrEqual(middle, 0.5), g.And(g.Greater(middle, 0.25), stained))


def _mean(g: Graph, values: str, weights: str) -> str:
    return g.Div(g.ReduceSum(g.Mul(values, weights), _PLANE), g.ReduceSum(weights, _PLANE))


def _lit_field(g: Graph, values: str) -> str:
    brightness = g.ReduceMax(values, [1])
    low, span = _range(g, brightness)
    lit = _float(g, g.Greater(brightness, g.Add(low, g.Mul(span, intensity.LIT))))
    return g.Where(g.Greater(g.ReduceMean(lit), 0.05), lit, 1.0)


def _longer_side(g: Graph, field: str) -> str:
    counts = (g.ReduceSum(field, [axis]) for axis in _PLANE)
    ends = (_ends(g, g.GreaterOrEqual(n, g.Mul(g.ReduceMax(n), 0.1))) for n in counts)
    return g.Max(*(g.Sub(stop, start) for start, stop in ends))


def _at_working_scale(g: Graph, image: str, field_side: str, settings: Preprocessing) -> str:
    if settings.field_px and settings.framing == "square":
        return _resized(g, image, [settings.field_px] * 2)
    if settings.field_px:
        scale = g.Div(float(settings.field_px), _float(g, field_side))
    else:
        scale = g.Identity(float(settings.zoom))
    scale = g.Where(g.Greater(g.Abs(g.Log(scale)), preprocessing.SCALE_TOLERANCE), scale, 1.0)
    size = g.Cast(g.Round(g.Mul(_float(g, _size(g, image)), scale)), to=_INT)
    return _resized(g, image, g.Max(size, [1]))


def _prepared(g: Graph, image: str, settings: Preprocessing) -> str:
    if settings.intensity == "hounsfield":
        image = g.Clip(g.ReduceMean(image, [1]), hounsfield.AIR, hounsfield.DENSEST)
        image = g.Add(g.Div(image, -hounsfield.AIR / 2), 2.0)
        return _at_working_scale(g, image, g.ReduceMax(_size(g, image)), settings)
    step = _stride(g, image)
    image = g.Div(image, g.Max(g.ReduceMax(g.Abs(_every(g, image, step, _PLANE))), 1e-30))
    if settings.negative:
        image = g.Neg(image)
    elif settings.dark_background:
        image = g.Where(_is_bright_field(g, _every(g, image, step, _PLANE)), g.Neg(image), image)
    if settings.colour == "grey":
        image = g.ReduceMean(image, [1])
    values = _every(g, image, step, _PLANE)
    if settings.field_px:
        field = _lit_field(g, values)
    else:
        field = g.Expand(1.0, g.Shape(g.ReduceMax(values, [1])))
    image = _at_working_scale(g, image, g.Mul(_longer_side(g, field), step), settings)
    in_field = g.Reshape(g.Expand(g.Greater(field, 0.0), g.Shape(values)), [-1])
    (low, span), centre = _range(g, g.Compress(values, in_field)), _mean(g, values, field)
    if settings.intensity == "range":
        return g.Clip(g.Div(g.Sub(image, low), span), -1.0, 2.0)
    if settings.intensity == "relative":
        unit = g.Div(g.Max(g.Abs(centre), 0.05), 3.0)
    else:
        deviation = g.Sqrt(_mean(g, g.Pow(g.Sub(values, centre), 2.0), field))
        unit = g.Max(deviation, g.Mul(span, 0.02))
    return g.Clip(g.Div(g.Sub(image, centre), unit), -8.0, 8.0)


def _mean_logits(
    g: Graph, image: str, views: int, stride: int, network: Callable[[str], str]
) -> str:
    def flipped(maps: str, view: int) -> str:
        axes = FLIP_AXES[view % 4]
        if not axes:
            return maps
        return g.Slice(maps, [-1] * len(axes), [-_END] * len(axes), axes, [-1] * len(axes))

    def turned(maps: str, view: int) -> str:
        return g.Transpose(maps, perm=[0, 1, 3, 2]) if view >= 4 else maps

    # Only square models have eight views, so they all fit in one batch.
    batch = g.Concat(*(flipped(turned(image, view), view) for view in range(views)), axis=0)
    size = _size(g, batch)
    room = g.Concat([0, 0], g.Mod(g.Neg(size), stride), axis=0)
    logits = network(g.Pad(g.Expand(batch, [1, 3, 1, 1]), room, 0.0, _PLANE))
    logits = g.Slice(logits, [0, 0], size, _PLANE)
    return g.Mean(*(turned(flipped(g.Gather(logits, [view]), view), view) for view in range(views)))
