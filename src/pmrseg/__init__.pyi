from .api import evaluate, finetune, load_model, train
from .core.errors import Cancelled, GpuFull, PmrsegError, Stopped, UnfamiliarImage
from .imaging.scan import Scan
from .inference.batch.predict_files import predict_files
from .interactive.network import refine
from .interop.conversion import export, import_weights
from .io.export import write_mask
from .io.masks.interpretation import MaskOptions
from .io.masks.survey import read_mask
from .io.reading import read_image
from .measurement.comparison import compare
from .measurement.measurements import measure
from .models.library import list_models
from .project.study import measure_files
from .training.options import TrainingOptions

__all__ = [
    "Cancelled",
    "GpuFull",
    "MaskOptions",
    "PmrsegError",
    "Scan",
    "Stopped",
    "TrainingOptions",
    "UnfamiliarImage",
    "compare",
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
    "read_mask",
    "refine",
    "train",
    "write_mask",
]
