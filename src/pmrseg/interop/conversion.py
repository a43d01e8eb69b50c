"""Exporting models for other tools, and importing plain PyTorch weights."""

import logging
import math
import pickle
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pmrseg.core.classes import Classes, class_names
from pmrseg.core.errors import ModelError, explained
from pmrseg.core.files import PathLike, refuse_existing, write_atomically
from pmrseg.models.card import ModelCard, Preprocessing
from pmrseg.models.library import ModelEntry, find_model
from pmrseg.models.library_editing import export_model
from pmrseg.models.model_file import CARD_KEY, SUFFIX, check_name
from pmrseg.models.weights import load_network, network_from_state, save_network
from pmrseg.nets import Network

_LARGEST_BYTES = 2**30
_FIRST_KERNELS = {
    "pmrnet": "stem.first.conv.weight",
    "polyresnet": "encoder.0.left_first.conv.weight",
}


def export(
    model: PathLike, out: PathLike, *, object_size: float | None = None, overwrite: bool = False
) -> None:
    """Write a model for a colleague, or for other tools to run.

    Parameters
    ----------
    model : str or path
        A model's name, or its file.
    out : path
        Its ending chooses the format: .onnx, .zip for a bioimage.io package, or .safetensors.
    object_size : float, optional
        How many pixels wide a typical object is, to be built into an ONNX file or a package.
    overwrite : bool, optional
        Replace `out` if it exists.
    """
    entry, out = find_model(model).for_objects_of(object_size), Path(out)
    refuse_existing(out, overwrite)
    ending = out.suffix.lower()
    if ending == SUFFIX:
        export_model(entry, out)
    elif ending == ".onnx":
        write_atomically(out, as_onnx(entry))
    elif ending == ".zip":
        onnx = as_onnx(entry)
        from pmrseg.interop.bioimageio import package

        write_atomically(out, package(entry, onnx))
    else:
        raise ModelError(f"{out.name} should end in .onnx, .zip (for bioimage.io) or {SUFFIX}.")


class _Unpadded(nn.Module):
    """A network without its own padding, which the graph around it does for any size."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, prepared: Tensor) -> Tensor:
        return self.network.logits(prepared)


def as_onnx(entry: ModelEntry) -> bytes:
    """Give the content of a model's ONNX file, with its preprocessing built in."""
    settings = entry.card.preprocessing
    if settings.intensity == "clahe" or (settings.tta_views == 8 and settings.framing != "square"):
        raise ModelError(f"{entry.name} prepares its images in a way that is not exported to ONNX.")
    with explained(ModelError, "ONNX export needs the 'export' extra"):
        import onnx
        import onnxscript  # noqa: F401 - for torch

        from pmrseg.interop.onnx_graph import OPSET, Graph, whole_model
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists what it did not need
    network, free = load_network(entry), torch.export.Dim.DYNAMIC
    program: Any = torch.onnx.export(
        _Unpadded(network).eval(),
        (torch.zeros(settings.tta_views, 3, 2 * network.stride, 3 * network.stride),),
        dynamic_shapes=({2: free, 3: free},),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    )
    inner, graph = program.model_proto.graph, Graph()

    def call(prepared: str) -> str:
        graph.nodes += [
            onnx.helper.make_node("Identity", [prepared], [inner.input[0].name]),
            *inner.node,
        ]
        return str(inner.output[0].name)

    found = whole_model(graph, settings, network.stride, call)
    graph.nodes.append(onnx.helper.make_node("Identity", [found], ["probabilities"]))
    for node in graph.nodes:
        del node.metadata_props[:]  # torch notes the paths of the files that made it
    for weight in inner.initializer:
        del weight.metadata_props[:]
    image, probabilities = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, channels, "H", "W"])
        for name, channels in (("image", 3), ("probabilities", 1 + len(entry.card.classes)))
    )
    whole = onnx.helper.make_graph(
        graph.nodes, "pmrseg", [image], [probabilities], inner.initializer
    )
    model = onnx.helper.make_model(
        whole, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", OPSET)]
    )
    onnx.helper.set_model_props(model, {CARD_KEY: entry.card.model_dump_json()})
    return bytes(model.SerializeToString())


def import_weights(
    weights: PathLike,
    out: PathLike,
    *,
    classes: Sequence[str] = (),
    preprocessing: Preprocessing | None = None,
    overwrite: bool = False,
) -> ModelEntry:
    """Make a model file of a state dict of `PMRNet` or `PolyResNet`. No code in it is run.

    Parameters
    ----------
    weights : path
        A file of at most 1 GB, from `torch.save(network.state_dict(), ...)`.
    out : path
        The model file to write, ending in .safetensors.
    classes : sequence of str, optional
        The names of the network's outputs.
    preprocessing : Preprocessing, optional
        How its training images were prepared, which a state dict does not say.
    overwrite : bool, optional
        Replace `out` if it exists.

    Returns
    -------
    ModelEntry
        The new file's `path` and `card`.
    """
    path, out = Path(weights), check_name(Path(out))
    refuse_existing(out, overwrite)
    state = _state_dict(path)
    with explained(ModelError, f"{path.name} holds no network that PMR Segment can run"):
        count = len(state["head.weight"])
        names = class_names(Classes.named(classes).names, count)
        fields = {
            "network": _settings(state),
            "classes": names,
            "preprocessing": preprocessing or {},
        }
        card = ModelCard.model_validate(fields)
    if len(names) > count:
        raise ModelError(f"{path.name} has {count} outputs, so it takes no {len(names)} names.")
    return ModelEntry(out, save_network(out, network_from_state(card, state, path.name), card))


def _state_dict(path: Path) -> dict[str, Tensor]:
    with explained(ModelError, f"{path.name} could not be read"), path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ModelError(f"{path.name} was not written by torch.save, or by one before 1.6.")
        if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > _LARGEST_BYTES:
            raise ModelError(f"{path.name} is over the limit of 1 GB.")
        try:
            state = torch.load(path, "cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise ModelError(
                f"{path.name} holds Python objects, which could run code: save only "
                "network.state_dict()."
            ) from None
    if not (isinstance(state, dict) and all(isinstance(each, Tensor) for each in state.values())):
        raise ModelError(f"{path.name} holds more than tensors: save only network.state_dict().")
    if "head.weight" not in state or state.keys().isdisjoint(_FIRST_KERNELS.values()):
        raise ModelError(
            f"{path.name} is not of pmrseg.nets.PMRNet or PolyResNet: its layers have other names."
        )
    return state


def _settings(state: dict[str, Tensor]) -> dict[str, object]:
    """Read a network's kind and size from the names and shapes of its weights."""

    def count(prefix: str) -> int:
        matches = (re.match(rf"{prefix}\.(\d+)", key) for key in state)
        return len({match[1] for match in matches if match})

    kind = next(kind for kind, key in _FIRST_KERNELS.items() if key in state)
    patch = math.isqrt(state[_FIRST_KERNELS[kind]].shape[1] // 3)
    shared = {"kind": kind, "width": state["head.weight"].shape[1], "patch": patch}
    if kind == "polyresnet":
        return shared | {"layers": count("encoder")}
    return shared | {"layers": count("plain_encoder") + 1, "branches": count("stem.first.norms")}
