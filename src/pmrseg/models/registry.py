"""The networks that a model card can name. A new network is listed here and in card.py."""

from collections.abc import Callable

from pmrseg.models.card import ModelCard
from pmrseg.nets.base import Network
from pmrseg.nets.pmrnet import PMRNet
from pmrseg.nets.polyresnet import PolyResNet

NETWORKS: dict[str, Callable[..., Network]] = {"pmrnet": PMRNet, "polyresnet": PolyResNet}


def build_network(card: ModelCard, channels: int = 3) -> Network:
    """Build a card's network, with fresh weights."""
    settings = card.network.model_dump(exclude={"kind"})
    return NETWORKS[card.network.kind](**settings, classes=len(card.classes), channels=channels)
