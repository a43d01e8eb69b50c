"""Masks through napari's own File → Save."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_pmrseg.layers.layer_data import CASE_KEY
from pmrseg.imaging.scan import Scan
from pmrseg.io.export import write_mask


def write_labels(path: str, data: Any, options: dict[str, Any]) -> list[str]:
    """Write a labels layer. napari's dialog has already asked before replacing a file."""
    labels = np.asarray(data[0] if options.get("multiscale") else data)
    if CASE_KEY in options["metadata"]:
        case = options["metadata"][CASE_KEY]()
        case.finished_mask(labels).write(Path(path), overwrite=True)
    else:
        write_mask(path, labels, Scan.from_array(labels, "FTZYX"[-labels.ndim :]), overwrite=True)
    return [path]
