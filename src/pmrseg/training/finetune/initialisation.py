"""Where training starts: a new network, or a parent model that is made to fit the task."""

from collections.abc import Sequence

import torch
from torch import nn

from pmrseg.core.classes import Classes, class_names
from pmrseg.masks.example import Example
from pmrseg.models.card import ModelCard, PolyResNetSpec
from pmrseg.models.library import ModelEntry
from pmrseg.models.registry import build_network
from pmrseg.models.weights import load_network
from pmrseg.nets import Network
from pmrseg.training.finetune.adaptation import for_new_task, skill, with_their_colour


def new_network(card: ModelCard, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build_network(card)


def from_nothing(
    classes: Classes, count: int, sample: Sequence[Example], seed: int
) -> tuple[Network, ModelCard]:
    """`sample` is a few examples that have objects, if any do."""
    names = class_names(classes.names, count)
    card = ModelCard(network=PolyResNetSpec(), classes=names, colours=classes.colours)
    if sample:
        card = card.model_copy(
            update={"preprocessing": for_new_task(sample, 1, card.preprocessing)}
        )
    return new_network(card, seed), card


def child_of(
    parent: ModelEntry, classes: Classes, count: int, sample: Sequence[Example], least: float
) -> tuple[Network, ModelCard, float]:
    """The parent's weights, with an output for each class and an input that suits `sample`.

    The number is its skill at the task, from 0 to 1. Below `least`, this is taken for a new task.
    """
    network, old = load_network(parent), parent.card
    names = class_names(classes.names or old.classes, count)
    inherited = old.model_dump(exclude={"id", "scores", "training", "format_version"})
    own = {"parent": old.id, "classes": names, "colours": classes.colours or old.colours}
    card = ModelCard.model_validate(inherited | own)
    settings = with_their_colour(old.preprocessing, sample)
    known = skill(network, card, sample) if sample else 1
    if known < least:
        settings = for_new_task(sample, network.patch, settings)
        card = card.model_copy(update={"looks": (), "object_px": None})
    if names[: len(old.classes)] != old.classes:
        card = card.model_copy(update={"purpose": ", ".join(names)})
    _resize_head(network, len(names))
    known *= count <= len(old.classes)
    return network, card.model_copy(update={"preprocessing": settings}), known


def _resize_head(network: Network, classes: int) -> None:
    old, known = network.head, network.head.out_channels
    network.head = nn.Conv2d(old.in_channels, classes, 1)
    # A new class starts as a slightly less likely twin of the first.
    rows = [row if row < known else 0 for row in range(classes)]
    state = {name: value[rows] for name, value in old.state_dict().items()}
    state["bias"][known:] -= 0.1
    network.head.load_state_dict(state)
