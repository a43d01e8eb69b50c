"""Removing specks from a network's logits, for the models whose card asks for it."""

import numpy as np
import scipy

# The least sum of logits over an object's pixels, at the working scale. A sure object of ten
# pixels reaches it, and so does a faint one of a hundred. It was chosen on DSB2018's training set.
_LEAST_EVIDENCE = 40
_JUST_BACKGROUND = -0.01


def suppress_specks(logits: np.ndarray) -> None:
    """Turn the objects that are both tiny and faint into background, in (classes, H, W) logits.

    They end just under the threshold. So the panel shows them as unsure, a lower threshold brings
    them back, and every mask that is made from these logits agrees about them.
    """
    best = logits.max(0)
    marked = best > 0
    objects = scipy.ndimage.label(marked, np.ones((3, 3), bool))[0][marked]
    is_speck = np.bincount(objects, best[marked]) < _LEAST_EVIDENCE
    rows, columns = (axis[is_speck[objects]] for axis in np.nonzero(marked))
    logits[:, rows, columns] = np.minimum(logits[:, rows, columns], _JUST_BACKGROUND)
