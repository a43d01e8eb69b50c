"""Masks through napari's own File → Save."""

from typing import Any

import numpy as np

from napari_pmrseg.layers.layer_data import CASE_KEY, CLASSES_KEY
from pmrseg.imaging.scan import Scan
from pmrseg.io.export import write_mask


def write_labels(path: str, data: Any, options: dict[str, Any]) -> list[str]:
    """napari's dialog has already asked before replacing a file."""
    labels = np.asarray(data[0] if options.get("multiscale") else data)
    case = options["metadata"].get(CASE_KEY, lambda: None)()
    scan = case.scan if case else Scan.from_array(labels, "FTZYX"[-labels.ndim :])
    classes = case.record.class_names(options["metadata"][CLASSES_KEY]()) if case else ()
    reviewed = bool(case and case.has_human_work())
    write_mask(
        path,
        labels,
        scan,
        classes=classes,
        instances=bool(case and case.live.baseline.numbered),
        reviewed=reviewed,
        overwrite=True,
    )
    return [path]
