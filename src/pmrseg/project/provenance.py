"""Who decided each pixel of a mask. Whether a person approved it is a separate matter."""

from enum import IntEnum

import numpy as np


class Provenance(IntEnum):
    """The values of a uint8 array of the mask's shape. They are stored, so none may change.

    A prediction changes only MODEL's pixels, and a tool changes all but BRUSH's.
    """

    MODEL = 0  # or nobody yet
    TOOL = 1
    BRUSH = 2  # every pixel under a stroke, whether or not its label changed
    IMPORT = 3
    IGNORED = 4  # by an imported mask: it is background here, and is not trained on


def corrected(provenance: np.ndarray) -> np.ndarray:
    """Return where a person decided with a tool or the brush."""
    return np.asarray((provenance == Provenance.TOOL) | (provenance == Provenance.BRUSH))


def class_labels(mask: np.ndarray, instance_label: int) -> np.ndarray:
    """Return a mask's classes. Unless `instance_label` is 0, it counts that class's objects."""
    if not instance_label:
        return mask
    label = np.min_scalar_type(instance_label).type(instance_label)
    return np.asarray((mask != 0).view(np.uint8) * label)


def inferred_provenance(classes: np.ndarray, predicted: np.ndarray | None) -> np.ndarray:
    """Return the provenance of a mask that has none: whatever was not predicted was brushed."""
    differs = classes != (0 if predicted is None else predicted)
    return np.asarray(differs * np.uint8(Provenance.BRUSH))
