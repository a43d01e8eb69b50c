"""The open case as napari's layers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer, Shapes
from napari.utils import CyclicLabelColormap
from psygnal import Signal

from napari_pmrseg.layers.layer_data import (
    CASE_KEY,
    CLASSES_KEY,
    FILES_KEY,
    LayerData,
    image_layers,
    side_markers,
)
from napari_pmrseg.layers.reuse import can_refill, empty_out, refill
from napari_pmrseg.layers.undo import perform, report_moves
from napari_pmrseg.layers.view import View
from pmrseg.core.case import Case
from pmrseg.core.classes import MAX_CLASSES, Classes
from pmrseg.imaging.scan import Scan
from pmrseg.io.limits import check_claim
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review

_TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine", "units")
_TOOL_SETTINGS = ("brush_size", "selected_label", "opacity", "contour", "mode")


class Layers:
    """Shows the review's case. Undo never crosses between two."""

    mask_added = Signal(object)

    def __init__(self, viewer: Viewer, review: Review) -> None:
        self.mask: Labels | None = None
        self.image: Image | None = None
        self._viewer, self._review = viewer, review
        self.view = View(viewer, lambda: self.mask)
        self._ours: list[Layer] = []
        self._adopted: dict[tuple[Path, ...], Image] = {}
        self._tools: dict[str, Any] = {"opacity": 0.6}
        self._classes = Classes()
        review.shown.connect(self._show)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.layers.events.removing.connect(self._claim_gl_context)
        viewer.layers.events.begin_batch.connect(self._claim_gl_context)

    def other_images(self) -> list[Image]:
        """Those that the user opened, topmost first."""
        images = (layer for layer in reversed(self._viewer.layers) if isinstance(layer, Image))
        return [image for image in images if image not in self._ours]

    def image_in_front(self) -> Image | None:
        """One of the user's own images, if that rather than the case is what they look at."""
        others = [image for image in self.other_images() if image is not self.image]
        if self._viewer.layers.selection.active in others:
            return self._viewer.layers.selection.active
        return others[0] if others and self.image is None else None

    def adopt(self, layer: Image, then: Callable[[], None] = lambda: None) -> None:
        """Work on one of the user's own layers."""
        data = layer.data[0] if layer.multiscale else layer.data
        # It may be a whole slide that napari only loads in parts.
        *planes, height, width = data.shape[: layer.ndim]
        channels = data.shape[layer.ndim :]
        check_claim(Path(layer.name), height, width, *planes, *channels, data.dtype.itemsize)
        scan = Scan.from_array(data, "FTZYX"[-layer.ndim :] + "S" * layer.rgb)
        origin = layer.metadata.get(FILES_KEY) or [*map(Path, filter(None, [layer.source.path]))]

        def remember(case: Case) -> None:
            self._adopted[case.files] = layer
            layer.events.data.connect(self._on_other_pixels)
            then()

        self._review.open_pixels(scan, layer.name, origin, remember)

    def current_class(self) -> int:
        return int(self.mask.selected_label or 1) if self.mask is not None else 1

    def chosen_window(self) -> tuple[float, float] | None:
        """The range of a CT's values that is on screen."""
        ct = self._review.source and self._review.source.scan.is_ct
        return tuple(self.image.contrast_limits) if ct and self.image is not None else None

    def line_px(self) -> int:
        return max(1, round(max(self.mask.data.shape[-2:]) / 500)) if self.mask is not None else 1

    def set_window(self, limits: tuple[float, float]) -> None:
        if self.image is not None:
            self.image.contrast_limits = limits

    def colour_as(self, classes: Classes) -> None:
        changed, self._classes = classes.colours != self._classes.colours, classes
        if changed and self.mask is not None:
            self.mask.colormap = self._colormap()

    def paint_with(self, label: int) -> None:
        if self.mask is not None:
            self.select(self.mask)
            self.mask.selected_label, self.mask.mode = label, "paint"

    def shows(self, case: OpenCase) -> bool:
        return self.mask is not None and self.mask.metadata[CASE_KEY]() is case

    def holds(self, layer: Layer | None) -> bool:
        return layer is not None and layer in self._viewer.layers

    def select(self, layer: Layer | None) -> None:
        self._viewer.layers.selection.active = layer

    def add_over_mask(self, kind: Callable[..., Any], **options: Any) -> Any:
        """A new layer that lies where the mask does, and leaves with it."""
        self._add(layer := kind(**options, **_placing(self.mask)))
        self.select(self.mask)
        return layer

    def outline(self, labels: np.ndarray, name: str, colour: str) -> None:
        colormap = CyclicLabelColormap(colors=["transparent", colour])
        layer = self.add_over_mask(Labels, data=labels, name=name, colormap=colormap, opacity=1)
        layer.contour, layer.editable = self.line_px(), False

    def _colormap(self) -> CyclicLabelColormap:
        colours = map(self._classes.colour, range(1, MAX_CLASSES + 1))
        return CyclicLabelColormap(colors=["transparent", *colours])

    def _claim_gl_context(self) -> None:
        """napari frees a removed layer's textures in whichever context is current.

        After a repaint that is the window's, not the canvas's, and the next draw then crashes.
        """
        self._viewer.window._qt_viewer.canvas.native.makeCurrent()

    def _show(self) -> None:
        source, case = self._review.source, self._review.open
        if source is None:
            self._clear()
            return
        scan = case.scan if case else source.scan
        image = self._adopted.get(source.case.files)
        if image is None or image not in self._viewer.layers or image.ndim != len(scan.mask_shape):
            self._show_own(image_layers(scan, source.case.name) + side_markers(scan), case)
        else:  # the mask must not seem to belong to another image that covers this one
            self._clear()
            self._viewer.layers.move(self._viewer.layers.index(image), len(self._viewer.layers))
            self.image, image.visible = image, True
        if case:
            self._show_mask(case)
            self.view.give_keys_to_canvas()
        if self.image in self._ours:
            self._viewer.reset_view()
            if case and case.planes > 1:
                self.view.show_plane(case.mask.shape[-3] // 2)

    def _show_own(self, wanted: list[LayerData], case: OpenCase | None) -> None:
        self._keep_tools()
        on_top = list(self._viewer.layers)[-len(self._ours) :] == self._ours
        if case and on_top and can_refill(self._ours, self.mask, wanted, case.mask):
            refill(self._ours, wanted[0], case.mask)
            return
        self._clear()
        for data, options, kind in wanted:
            self._add(Layer.create(data, options, kind))
        self.image = self._ours[0]

    def _show_mask(self, case: OpenCase) -> None:
        about = {CASE_KEY: lambda: case, CLASSES_KEY: lambda: self._review.worklist.classes}
        layer = self.mask
        if layer is None:
            self.mask = layer = Labels(
                case.mask,
                name="mask",
                colormap=self._colormap(),
                metadata=about,
                **_placing(self.image),
            )
            self._add(layer)
            for name in _TRANSFORMS:
                getattr(self.image.events, name).connect(self._follow_image)  # type: ignore[union-attr]
            layer.events.data.connect(self._on_new_array)
            layer.events.selected_label.connect(lambda _: self._review.changed.emit())
            report_moves(layer)
            self.mask_added.emit(layer)
        layer.metadata = about
        self.select(layer)
        with self._review.changed.blocked():  # the others have yet to hear of the new case
            for name, value in self._tools.items():
                if getattr(layer, name) != value:
                    setattr(layer, name, value)
        case.live.perform = partial(perform, layer)

    def _on_new_array(self, event: Any) -> None:
        labels, case = np.asarray(event.source.data), self._review.open
        if case and event.source is self.mask and self.shows(case):
            case.live.labels = labels

    def _add(self, layer: Layer) -> None:
        self._ours.append(layer)
        self._viewer.add_layer(layer)

    def _keep_tools(self) -> None:
        if self.mask is not None:
            self._tools = {name: getattr(self.mask, name) for name in _TOOL_SETTINGS}
            if self.mask.metadata[CASE_KEY]().record.numbered:  # that was an object, not a class
                self._tools["selected_label"] = 1

    def _clear(self) -> None:
        self._keep_tools()
        ours, self._ours, self.mask, self.image = self._ours, [], None, None
        if present := [layer for layer in reversed(ours) if layer in self._viewer.layers]:
            with self._viewer.layers.batched_update():  # one garbage collection, not one each
                for layer in present:
                    self._viewer.layers.remove(layer)
        for layer in ours:
            empty_out(layer)

    def _follow_image(self, event: Any) -> None:
        for layer in self._ours:
            if event.source is self.image and isinstance(layer, Labels | Shapes):
                setattr(layer, event.type, getattr(self.image, event.type))

    def _disown(self, layer: Layer) -> None:
        self._adopted = {files: own for files, own in self._adopted.items() if own is not layer}

    def _on_other_pixels(self, event: Any) -> None:
        """The user's layer now shows another image, to which the mask does not belong."""
        self._disown(event.source)
        if event.source is self.image:
            with self._review.reporting():
                self._review.put_away()

    def _on_removed(self, event: Any) -> None:
        """Deleting the mask layer, or closing the viewer, saves and closes the case."""
        self._disown(event.value)
        if event.value is self.mask:
            with self._review.reporting():
                self._review.close_case()
                self.mask = None

    def restore_mask_layer(self) -> None:
        """A mask that could not be saved outlives its deleted layer, and gets it back."""
        if self.mask is not None and self.mask not in self._viewer.layers:
            self._viewer.add_layer(self.mask)


def _placing(layer: Layer | None) -> dict[str, Any]:
    return {name: getattr(layer, name) for name in _TRANSFORMS}
