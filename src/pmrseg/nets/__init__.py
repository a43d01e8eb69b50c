"""The two networks."""

from pmrseg.nets.base import Network
from pmrseg.nets.pmrnet import PMRNet
from pmrseg.nets.polyresnet import PolyResNet
from pmrseg.nets.registry import build_network

__all__ = ["Network", "PMRNet", "PolyResNet", "build_network"]
