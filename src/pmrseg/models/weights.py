"""Saving a network to its model file, and loading it again."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save

from pmrseg.core.errors import ModelError, TrainingError, explained
from pmrseg.core.files import write_atomically
from pmrseg.models.card import FORMAT_VERSION, ModelCard
from pmrseg.models.library import ModelEntry
from pmrseg.models.model_file import CARD_KEY, CHECKSUM_KEY, check_integrity, checksum
from pmrseg.models.registry import build_network
from pmrseg.nets import Network


class _NoRandomWeights(torch.overrides.TorchFunctionMode):
    """Skips initialising weights. On the meta device that imports SymPy, in half a second."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (torch.nn.init.kaiming_uniform_, torch.nn.init.uniform_):
            return None
        return func(*args, **(kwargs or {}))


def as_stored(network: Network) -> dict[str, torch.Tensor]:
    """Copy a network's state to the CPU, in the precision of a model file.

    Kernels are float16, which halves the file. The norms' statistics need float32's range.
    """
    tensors = {}
    for name, value in network.state_dict().items():
        dtype = torch.float16 if value.ndim > 1 else value.dtype
        tensors[name] = value.to("cpu", dtype, copy=True).contiguous()
    return tensors


def save_network(path: Path, network: Network, card: ModelCard) -> ModelCard:
    """Write a model file with its checksum, and give the card as the file holds it."""
    tensors = as_stored(network)
    if not all(value.isfinite().all() for value in tensors.values()):
        raise TrainingError("Training left weights that are not numbers, so no model was saved.")
    versions = {"format_version": FORMAT_VERSION, "pmrseg_version": version("napari-pmrseg")}
    card = card.model_copy(update=versions)
    card_json = card.model_dump_json()
    metadata = {CARD_KEY: card_json, CHECKSUM_KEY: checksum(card_json, save(tensors))}
    write_atomically(path, save(tensors, metadata))
    return card


def load_network(model: ModelEntry, channels: int = 3) -> Network:
    """Load a model's network in float32 on the CPU, and in evaluation mode."""
    name = model.path.name
    with explained(ModelError, f"{name} could not be read as a model"):
        tensors = load(check_integrity(model.path))
    return network_from_state(model.card, tensors, name, channels)


def network_from_state(
    card: ModelCard, tensors: dict[str, torch.Tensor], name: str, channels: int = 3
) -> Network:
    """Build a card's network with these weights. `name` is their file's, for the errors."""
    # No memory is spent on the card's word until the weights are seen to fit it.
    with torch.device("meta"), _NoRandomWeights():
        network = build_network(card, channels)
    wanted = network.state_dict()
    if {k: v.shape for k, v in tensors.items()} != {k: v.shape for k, v in wanted.items()}:
        raise ModelError(f"{name} is damaged: its weights do not fit its network.")
    tensors = {key: value.to(wanted[key].dtype) for key, value in tensors.items()}
    if not all(value.isfinite().all() for value in tensors.values()):
        raise ModelError(f"{name} is damaged: some of its weights are not numbers.")
    network.load_state_dict(tensors, assign=True)
    return network.eval()
