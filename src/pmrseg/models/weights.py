"""A network to and from its model file."""

from pathlib import Path

import torch
from safetensors.torch import load, save

from pmrseg.core.errors import ModelError, TrainingError, explained
from pmrseg.core.files import write_atomically
from pmrseg.models.card import ModelCard
from pmrseg.models.library import ModelEntry
from pmrseg.models.model_file import CARD_KEY
from pmrseg.models.registry import build_network
from pmrseg.nets import Network


def as_stored(network: Network) -> dict[str, torch.Tensor]:
    """Kernels as float16, which halves the file. The norms' statistics need float32's range."""
    return {
        name: (value.half() if value.ndim > 1 else value).cpu().contiguous()
        for name, value in network.state_dict().items()
    }


def save_network(path: Path, network: Network, card: ModelCard) -> None:
    tensors = as_stored(network)
    if not all(value.isfinite().all() for value in tensors.values()):
        raise TrainingError("Training left weights that are not numbers, so no model was saved.")
    write_atomically(path, save(tensors, {CARD_KEY: card.model_dump_json()}))


def load_network(model: ModelEntry, channels: int = 3) -> Network:
    """In float32 on the CPU, and in evaluation mode."""
    name = model.path.name
    with explained(ModelError, f"{name} could not be read as a model"):
        tensors = load(model.path.read_bytes())
    return filled_network(model.card, tensors, name, channels)


def filled_network(
    card: ModelCard, tensors: dict[str, torch.Tensor], name: str, channels: int = 3
) -> Network:
    # No memory is spent on the card's word until the weights are seen to fit it.
    with torch.device("meta"):
        network = build_network(card, channels)
    wanted = network.state_dict()
    if {k: v.shape for k, v in tensors.items()} != {k: v.shape for k, v in wanted.items()}:
        raise ModelError(f"{name} is damaged: its weights do not fit its network.")
    tensors = {key: value.to(wanted[key].dtype) for key, value in tensors.items()}
    if not all(value.isfinite().all() for value in tensors.values()):
        raise ModelError(f"{name} is damaged: some of its weights are not numbers.")
    network.load_state_dict(tensors, assign=True)
    return network.eval()
