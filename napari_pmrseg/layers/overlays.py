"""Ways to look at the mask that leave it as it is."""

from typing import Any, Literal

import numpy as np
from napari.layers import Labels
from napari.utils import CyclicLabelColormap

from napari_pmrseg.layers.case_layers import CaseLayers
from napari_pmrseg.layers.layer_data import LASTING_KEY
from pmrseg.core.probabilities import unsure_places
from pmrseg.imaging.scan import Index
from pmrseg.jobs.job import JobKind
from pmrseg.masks.morphology import object_at
from pmrseg.session.editing import uncertainty
from pmrseg.session.models.prediction import Predicting
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review

type Overlay = Literal["unsure", "changes"]

LEGENDS = {
    "unsure": "Violet: the model is unsure.",
    "changes": "Green was added, red was removed.",
}
_COLOURS = {"unsure": ["#6a3dff"], "changes": ["#00e676", "#ff1744"], "picked": ["#ffffff"]}
_OPACITY = {"unsure": 0.55, "changes": 0.85, "preview": 0.6}
_PLACE_ZOOM = 3


class Overlays:
    """One layer over the mask, which only ever holds the plane on screen."""

    def __init__(self, layers: CaseLayers, review: Review, predicting: Predicting) -> None:
        self.overlay: Overlay | None = None
        self.preview: float | None = None  # a threshold that is being dragged
        self.picked: Index | None = None  # a pixel of the object to point out
        self.peeking = False
        self._layers, self._review, self._predicting = layers, review, predicting
        self._layer: Labels | None = None
        self._drawn: tuple[object, ...] = ()
        self._opacity: float | None = None  # the mask's, while that is out of the way
        self._places: list[Index] = []
        self._place = 0
        review.shown.connect(self._forget)

    def toggle(self, overlay: Overlay) -> None:
        """Show an overlay, or hide it if it is shown."""
        self.overlay = None if overlay == self.overlay else overlay
        self.picked = None

    def toggle_outline(self) -> None:
        """Switch between a filled mask and its outline."""
        if (mask := self._layers.mask) is not None:
            mask.contour = 0 if mask.contour else self._layers.line_px()

    def go_to_unsure(self) -> None:
        """Zoom in on the next place where the model is unsure."""
        case = self._review.require_open()
        if self._place >= len(self._places):
            self._places, self._place = unsure_places(uncertainty.undecided_and_unsure(case)), 0
        if not self._places:
            self._review.tell(Notice("The model is sure of all that you have not decided."))
            return
        self.overlay, self.picked, self._place = "unsure", None, self._place + 1
        self._layers.view.look_at(self._places[self._place - 1], _PLACE_ZOOM)
        self._review.tell(Notice(f"Unsure place {self._place} of {len(self._places)}."))

    def tick(self) -> None:
        """Draw the overlay anew, if anything that it shows has changed."""
        case, mask = self._review.open, self._layers.mask
        if case is None or mask is None:
            return
        self._veil(mask, self.peeking or self.preview is not None)
        kind = None if self.peeking else self._kind(case)
        plane = self._layers.view.plane() if kind else ()
        state = (kind, plane, case.live.revision, case.record.approved, self.preview, self.picked)
        if state != self._drawn:
            self._drawn = state
            if kind:
                self._draw(self._labels(kind, case, plane), kind, mask)
            elif self._layer is not None:
                self._layer.visible = False

    def _kind(self, case: OpenCase) -> str | None:
        if self.preview is not None or self.picked:
            return "picked" if self.preview is None else "preview"
        if self._review.jobs.is_running(JobKind.PREDICT) and self._predicting.first_slice:
            return "preview"
        known = self.overlay != "unsure" or uncertainty.has_probabilities(case)
        return self.overlay if known else None

    def _labels(self, kind: str, case: OpenCase, plane: Index) -> np.ndarray:
        if self.preview is not None:
            return uncertainty.at_threshold(case, plane, self.preview)
        if kind == "preview" and (first := self._predicting.first_slice):
            return first[1] if first[0] == plane else np.zeros_like(first[1])
        if point := self.picked:
            if point[:-2] != plane or not case.mask[point]:
                return np.zeros(case.mask.shape[-2:], bool)
            return object_at(case.mask[plane], point[-2:])
        if kind == "unsure":
            return uncertainty.undecided_and_unsure(case, plane)
        return uncertainty.changes(case, plane)

    def _draw(self, labels: np.ndarray, kind: str, mask: Labels) -> None:
        data = np.broadcast_to(labels.astype(np.uint8), mask.data.shape)
        if self._layer is None or not self._layers.holds(self._layer):
            self._layer = self._layers.add_over_mask(
                Labels, data=data, name="overlay", metadata={LASTING_KEY: True}
            )
        layer: Any = self._layer
        if layer.metadata.get("kind") != kind:
            own = [*_COLOURS.get(kind, ())]
            layer.colormap = CyclicLabelColormap(["transparent", *own]) if own else mask.colormap
            layer.metadata["kind"] = kind
        layer.contour = mask.contour if kind == "preview" else 0
        layer.data, layer.opacity = data, self._opacity or _OPACITY.get(kind, 0.4)
        layer.visible, layer.editable = True, False

    def _veil(self, mask: Labels, veiled: bool) -> None:
        """Set the mask's opacity to 0, or restore it.

        Hiding the layer would put its brush away.
        """
        if veiled and self._opacity is None:
            self._opacity, mask.opacity = mask.opacity, 0
        elif not veiled and self._opacity is not None:
            self._opacity, mask.opacity = None, self._opacity

    def _forget(self) -> None:
        self._drawn, self._places = (), []
        self.preview = self.picked = None
