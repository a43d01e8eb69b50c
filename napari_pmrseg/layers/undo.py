"""Our own changes of a mask, as steps of its layer's undo history."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Labels

from pmrseg.session.handwork import Step


class _Atom(tuple[Any, ...]):
    """What napari keeps of a change: where, before and after."""

    moved: Callable[[bool], None]


def perform(layer: Labels, step: Step) -> None:
    # The public data_setitem keeps coordinates for each pixel: gigabytes for a volume.
    atom = _Atom((step.box, np.array(layer.data[step.box]), step.values))
    layer.data[step.box], atom.moved = step.values, step.moved
    step.moved(True)
    layer._save_history(atom)
    layer.refresh()


def report_moves(layer: Labels) -> None:
    """napari has no event for undo or redo."""

    def reporting(move: Callable[[], None], done: bool) -> Callable[[], None]:
        def wrapped() -> None:
            history = layer._redo_history if done else layer._undo_history
            atoms = history[-1] if history else ()
            move()
            for atom in atoms:
                if isinstance(atom, _Atom):
                    atom.moved(done)

        return wrapped

    layer.undo, layer.redo = reporting(layer.undo, False), reporting(layer.redo, True)
