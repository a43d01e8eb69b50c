"""Where training starts: a new network, or a parent model that is made to fit the task."""

import torch
from torch import nn

from pmrseg.core.card import ModelCard
from pmrseg.engine.weights import load_network
from pmrseg.nets import Network, build_network
from pmrseg.store.library import ModelEntry


def class_names(known: tuple[str, ...], count: int) -> tuple[str, ...]:
    return (*known, *(f"class {number}" for number in range(len(known) + 1, count + 1)))


def new_network(card: ModelCard, seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build_network(card)


def child_of(parent: ModelEntry, classes: int) -> tuple[Network, ModelCard]:
    """The parent's weights, with an output added for each class that it does not know."""
    network, known = load_network(parent), parent.card.classes
    inherited = parent.card.model_dump(exclude={"id", "scores", "training", "format_version"})
    names = class_names(known, classes)
    card = ModelCard.model_validate(inherited | {"parent": parent.card.id, "classes": names})
    if (added := len(names) - len(known)) > 0:
        old, network.head = network.head, nn.Conv2d(network.head.in_channels, len(names), 1)
        # A new class starts as a slightly less likely twin of the first.
        rows = [*range(len(known)), *[0] * added]
        state = {name: value[rows] for name, value in old.state_dict().items()}
        state["bias"][len(known) :] -= 0.1
        network.head.load_state_dict(state)
    return network, card
