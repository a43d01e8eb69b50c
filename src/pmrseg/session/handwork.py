"""Telling brush work from what models and tools made, through undo and redo too."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

type Box = tuple[slice, ...]


@dataclass(frozen=True)
class Step:
    """One undoable change of a box of the mask."""

    box: Box
    values: np.ndarray
    moved: Callable[[bool], None]  # to call once it is done or redone (True), or undone (False)


class Handwork:
    """The brush decided wherever the mask differs from the classes that it was last `given`."""

    def __init__(self, given: np.ndarray) -> None:
        self.given = given.astype(np.uint8)

    def giving(
        self, box: Box, before: np.ndarray, after: np.ndarray, given: np.ndarray
    ) -> Callable[[bool], None]:
        """A function that notes a change of classes in a box, or takes the note back."""
        own, changed = self.given[box], before != after
        # Packed, as these last as long as the viewer's history.
        places = np.packbits(changed)
        old, new = own[changed], given[changed].astype(np.uint8)

        def note(done: bool) -> None:
            where = np.unpackbits(places, count=own.size).reshape(own.shape).view(bool)
            own[where] = new if done else old

        return note
