"""PMR Segment's library. Research software, not a certified medical device.

Names load on first use, so that importing this package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pmrseg.api import evaluate, finetune, load_model, train
    from pmrseg.core.errors import Cancelled, GpuFull, PmrsegError, Stopped, UnfamiliarImage
    from pmrseg.core.measure import measure
    from pmrseg.core.options import TrainingOptions
    from pmrseg.core.scan import Scan
    from pmrseg.engine.clicks import refine
    from pmrseg.engine.files import predict_files
    from pmrseg.engine.sharing import export, import_weights
    from pmrseg.formats.export import write_mask
    from pmrseg.formats.reading import read_image
    from pmrseg.store.library import list_models
    from pmrseg.store.study import measure_files

_HOMES = {
    "Cancelled": "core.errors",
    "GpuFull": "core.errors",
    "PmrsegError": "core.errors",
    "Scan": "core.scan",
    "Stopped": "core.errors",
    "TrainingOptions": "core.options",
    "UnfamiliarImage": "core.errors",
    "export": "engine.sharing",
    "import_weights": "engine.sharing",
    "list_models": "store.library",
    "measure": "core.measure",
    "measure_files": "store.study",
    "predict_files": "engine.files",
    "read_image": "formats.reading",
    "refine": "engine.clicks",
    "write_mask": "formats.export",
}

__all__ = [
    "Cancelled",
    "GpuFull",
    "PmrsegError",
    "Scan",
    "Stopped",
    "TrainingOptions",
    "UnfamiliarImage",
    "evaluate",
    "export",
    "finetune",
    "import_weights",
    "list_models",
    "load_model",
    "measure",
    "measure_files",
    "predict_files",
    "read_image",
    "refine",
    "train",
    "write_mask",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pmrseg' has no attribute '{name}'")
    return getattr(import_module(f"pmrseg.{_HOMES.get(name, 'api')}"), name)
