"""Every use of napari's private parts, so that a new napari needs changes in this module alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Labels
from napari.layers.labels.labels import _MaskedPaintAtom
from qtpy.QtWidgets import QWidget

from pmrseg.session.live_mask import Box, LiveMask, Step


class _StepAtom(_MaskedPaintAtom):  # type: ignore[misc]
    """One of our steps, in the form that a layer's undo history holds."""

    live: LiveMask
    step: Step


def main_window(viewer: Viewer) -> QWidget:
    """Return the viewer's window."""
    window: QWidget = viewer.window._qt_window
    return window


def canvas(viewer: Viewer) -> Any:
    """Return the OpenGL widget on which the viewer draws."""
    return viewer.window._qt_viewer.canvas.native


def is_mid_stroke(layer: Labels) -> bool:
    """Return whether the mouse button is still down for a stroke."""
    return bool(layer._block_history)


def clear_history(layer: Labels) -> None:
    """Leave nothing to undo or to redo."""
    layer._reset_history()


def add_to_history(layer: Labels, live: LiveMask, step: Step) -> None:
    """Let the layer's undo and redo reach a step that has been made."""
    atom = _StepAtom(step.box, None, np.empty(0, live.labels.dtype), 0)
    atom.live, atom.step = live, step
    layer._save_history(atom)


def route_edits(layer: Labels, live_mask: Callable[[], LiveMask | None]) -> None:
    """Make the layer's brush, bucket, polygon, undo and redo act through the open case's mask.

    napari reports only the pixels that a stroke changed, but a stroke decides all under it.
    """
    paint_natively, replay_natively = layer._apply_mask_to_data, layer._replay_masked_atom

    def paint(region: np.ndarray, mask: np.ndarray, label: int, box: Box) -> np.ndarray | None:
        live = live_mask()
        if live is None or live.labels is not layer.data:
            painted: np.ndarray | None = paint_natively(region, mask, label, box)
            return painted
        if layer.preserve_labels:
            replaceable = layer._get_preserve_labels_source_label(label)
            mask = mask & ((region == replaceable) | (region == label))
        changed = np.asarray(mask & (region != label))
        if step := live.paint(box, mask, label):
            add_to_history(layer, live, step)
        region[changed] = label  # it may be a copy, which napari then writes back
        return changed if changed.any() else None

    def replay(atom: _MaskedPaintAtom, undoing: bool) -> None:
        if isinstance(atom, _StepAtom):
            atom.live.swap(atom.step)
        else:
            replay_natively(atom, undoing)

    layer._apply_mask_to_data, layer._replay_masked_atom = paint, replay
