"""What the skin and polyp sets lack: pictures with no lesion, and pictures that one fills."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from pmrseg.masks.example import Example

_LEAST_SIDE = 0.25  # of the picture's


def close_ups(example: Example, rng: np.random.Generator) -> Iterator[Example]:
    """Add both kinds of crop. They are enlarged alike, so that blur does not tell them apart."""
    yield example
    marked, boxes = example.labels > 0, []
    if rng.random() < 0.25:
        boxes.append(lesion_free(marked, rng))
    if rng.random() < 0.25 and marked.any():
        boxes.append(_around(marked, rng))
    for box in boxes:
        if box:
            yield Example(example.picture[box], example.labels[box], 0.4 * example.weight)


def lesion_free(marked: np.ndarray, rng: np.random.Generator) -> tuple[slice, ...] | None:
    """Find the largest of some random boxes that keep clear of the lesion."""
    near = ndimage.binary_dilation(marked, iterations=max(marked.shape) // 30)
    for side in np.linspace(0.8, _LEAST_SIDE, 150):
        lengths = np.minimum(side * rng.uniform(0.85, 1.2, 2) * marked.shape, marked.shape)
        starts = rng.uniform(0, 1, 2) * (marked.shape - lengths)
        box = tuple(slice(int(a), int(a + n)) for a, n in zip(starts, lengths, strict=True))
        if not near[box].any():
            return box
    return None


def _around(marked: np.ndarray, rng: np.random.Generator) -> tuple[slice, ...] | None:
    """Draw a box that the lesion nearly fills, unless that would be too small."""
    (spans,), box = ndimage.find_objects(marked.view(np.uint8)), []
    for span, length in zip(spans, marked.shape, strict=True):
        before, after = rng.uniform(-0.05, 0.35, 2) * (span.stop - span.start)
        box.append(slice(max(0, int(span.start - before)), min(length, int(span.stop + after))))
    if min(np.divide(marked[*box].shape, marked.shape)) <= _LEAST_SIDE:
        return None
    return tuple(box)
