"""Every private part of napari that we use. A new napari that moves one fails here first."""

import re
from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QMainWindow

import napari_pmrseg
from napari_pmrseg.layers import private_api
from pmrseg.project.provenance import Provenance


def test_the_window_the_canvas_and_the_history(user, cells):
    assert isinstance(private_api.main_window(user.viewer), QMainWindow)
    assert hasattr(private_api.canvas(user.viewer), "makeCurrent")
    user.open(cells / "images")
    layer, live = user.mask, user.review.open.live
    layer.brush_size = 1
    layer.data_setitem((np.array([5]), np.array([5])), 2)
    with layer.block_history():
        assert private_api.is_mid_stroke(layer)
        layer.paint((9, 9), 0)
        layer.paint_polygon([(20, 20), (20, 30), (30, 30)], 1)
    assert not private_api.is_mid_stroke(layer)
    assert live.provenance[9, 9] == Provenance.BRUSH and layer.data[22, 28] == 1

    layer.preserve_labels, layer.brush_size = True, 9
    layer.paint((5, 5), 3)
    assert (layer.data[5, 5], layer.data[5, 6]) == (2, 3)
    layer.preserve_labels = False
    layer.fill((22, 28), 4)
    assert layer.data[20, 25] == 4
    painted = layer.data.copy()

    for _ in range(3):
        layer.undo()
    assert layer.data.sum() == 2 and live.provenance[9, 9] == Provenance.MODEL
    layer.undo()
    assert not layer.data.any()
    for _ in range(4):
        layer.redo()
    private_api.clear_history(layer)
    layer.undo()
    np.testing.assert_array_equal(layer.data, painted)


def test_no_other_module_reaches_into_another_objects_private_parts():
    for path in Path(napari_pmrseg.__file__).parent.rglob("*.py"):
        if path.name != "private_api.py":
            assert not re.findall(r"(?<!self)\._[a-z]\w+", path.read_text("utf-8")), path
