"""The two networks."""

from pmrseg.nets.base import Network
from pmrseg.nets.pmrnet import PMRNet
from pmrseg.nets.polyresnet import PolyResNet

__all__ = ["Network", "PMRNet", "PolyResNet"]
