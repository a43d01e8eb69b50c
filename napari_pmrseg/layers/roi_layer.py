"""The layer on which regions of interest are drawn, and on which the approved ones are shown."""

from typing import Any

import numpy as np
from napari.layers import Shapes

from napari_pmrseg.layers.case_layers import CaseLayers
from pmrseg.core.errors import PmrsegError
from pmrseg.core.roi import Roi
from pmrseg.session.review import Review

_DRAWN, _APPROVED = "#ffffff", "#00e676"
_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None]


class RoiLayer:
    """The shapes layer for regions of interest.

    The panel calls a region of interest a part.
    """

    def __init__(self, layers: CaseLayers, review: Review) -> None:
        self._layers, self._review = layers, review
        self._layer: Shapes | None = None
        self._shown: tuple[Roi, ...] = ()
        self._drawing = False
        review.shown.connect(self._forget)
        review.changed.connect(self._follow_record)

    @property
    def drawing(self) -> bool:
        """Whether the user is drawing regions that are not approved yet."""
        return self._drawing and self._layers.holds(self._layer)

    def draw(self) -> None:
        """Let the user draw regions."""
        self._layers.view.require_planes()
        layer = self._redraw()
        self._drawing, layer.editable, layer.current_edge_color = True, True, _DRAWN
        self._layers.select(layer)
        layer.mode = "add_rectangle"

    def approve(self) -> None:
        """Approve the regions that are on the layer."""
        if (case := self._review.open) and self._layer is not None:
            self._layer.mode = "pan_zoom"  # which finishes a polygon
            shapes = zip(self._layer.data, self._layer.shape_type, strict=True)
            case.approve_rois([_roi(*shape, case.mask.shape) for shape in shapes])
            self._drawing = False
            self._redraw()

    def _forget(self) -> None:
        self._layer, self._shown, self._drawing = None, (), False

    def _follow_record(self) -> None:
        case = self._review.open
        ready = case and self._layers.shows(case) and not self.drawing
        if ready and case and case.record.rois != self._shown:
            self._redraw()

    def _redraw(self) -> Shapes:
        case = self._review.open
        assert case
        if self._layer is None or not self._layers.holds(self._layer):
            self._layer = self._layers.add_over_mask(
                Shapes, ndim=case.mask.ndim, name="approved parts", face_color="transparent"
            )
        layer, self._shown, shape = self._layer, case.record.rois, case.mask.shape
        layer.data = []
        layer.current_edge_width = width = max(shape[-2:]) / 200
        for roi in self._shown:
            plane = np.unravel_index(roi.plane, shape[:-2]) if shape[:-2] else ()
            outline = np.array([(*plane, *corner) for corner in roi.corners])
            layer.add_polygons([outline], edge_color=_APPROVED, edge_width=width)
        layer.editable = False
        self._layers.select(self._layers.mask)
        return layer


def _roi(points: Any, kind: str, shape: tuple[int, ...]) -> Roi:
    if kind in ("line", "path"):
        raise PmrsegError(
            "A line encloses nothing: delete it, and draw a box, an oval or a polygon."
        )
    index, corners = tuple(points[0, :-2].round().astype(int)), points[:, -2:]
    if kind == "ellipse":  # given as its box
        across, down = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
        corners = corners.mean(0) + np.cos(_TURN) * across + np.sin(_TURN) * down
    plane = np.ravel_multi_index(index, shape[:-2], mode="clip") if index else 0
    return Roi(plane=int(plane), corners=corners.astype(float).round(1).tolist())
