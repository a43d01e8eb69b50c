"""Where training starts: a new network, or a parent model that is made to fit the task."""

from collections.abc import Sequence

import torch
from torch import nn

from pmrseg.core.classes import Classes, class_names
from pmrseg.masks.example import Example
from pmrseg.models.card import ModelCard, PolyResNetSpec
from pmrseg.models.class_matching import match_classes, match_or_keep_order
from pmrseg.models.library import ModelEntry
from pmrseg.models.registry import build_network
from pmrseg.models.weights import load_network
from pmrseg.nets import Network
from pmrseg.training.finetune.adaptation import for_new_task, initial_dice, with_their_colour


def new_network(card: ModelCard, seed: int) -> Network:
    """Build a card's network with seeded random weights."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build_network(card)


def from_scratch(
    classes: Classes, highest_label: int, sample: Sequence[Example], seed: int
) -> tuple[Network, ModelCard]:
    """Make an untrained model. `sample` is a few examples that have objects, if any do."""
    names = class_names(classes.names, highest_label)
    card = ModelCard(network=PolyResNetSpec(), classes=names, colours=classes.colours)
    if sample:
        settings = for_new_task(sample, 1, card.preprocessing)
        card = card.model_copy(update={"preprocessing": settings})
    return new_network(card, seed), card


def from_parent(
    parent: ModelEntry,
    classes: Classes,
    highest_label: int,
    sample: Sequence[Example],
    least_dice: float,
) -> tuple[Network, ModelCard, float]:
    """Give a parent's weights an output for each class, and an input that suits `sample`.

    The number is the parent's Dice on the sample, or 0 if the masks have a class that it lacks.
    Below `least_dice`, its scale and units are not kept.
    """
    network, old = load_network(parent), parent.card
    names = class_names(classes.names or old.classes, highest_label)
    rows = match_or_keep_order(old.classes, names)
    shares_a_name = any(row is not None for row in match_classes(old.classes, names))
    _rebuild_head(network, rows)

    inherited = old.model_dump(exclude={"id", "scores", "training", "format_version"})
    own = {"parent": old.id, "classes": names, "colours": classes.colours}
    if not classes.colours and names[: len(old.classes)] == old.classes:
        own["colours"] = old.colours
    card = ModelCard.model_validate(inherited | own)
    if None in match_classes(names, old.classes):
        card = card.model_copy(update={"purpose": ", ".join(names), "drops_specks": False})

    # Where names say which classes it knows, it is not judged on the others.
    known = [label for label, row in enumerate(rows, start=1) if row is not None]
    named = shares_a_name and bool(classes.names)
    dice = initial_dice(network, card, sample, known if named else None) if sample else 1
    settings = with_their_colour(old.preprocessing, sample)
    if dice < least_dice:
        settings = for_new_task(sample, network.patch, settings)
        card = card.model_copy(update={"domains": (), "object_px": None, "drops_specks": False})
    if None in rows[:highest_label]:
        dice = 0
    return network, card.model_copy(update={"preprocessing": settings}), dice


def _rebuild_head(network: Network, rows: Sequence[int | None]) -> None:
    """Give each class the head's row of that index. None stands for a new class."""
    old = network.head
    network.head = nn.Conv2d(old.in_channels, len(rows), 1)
    # A new class starts as a slightly less likely twin of the first that is kept.
    twin = next(row for row in rows if row is not None)
    sources = [twin if row is None else row for row in rows]
    state = {name: value[sources] for name, value in old.state_dict().items()}
    for index, row in enumerate(rows):
        if row is None:
            state["bias"][index] -= 0.1
    network.head.load_state_dict(state)
