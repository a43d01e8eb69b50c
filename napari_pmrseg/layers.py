"""The open case as napari's layers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer, Shapes
from napari.utils import CyclicLabelColormap

from napari_pmrseg.layer_data import CASE_KEY, CLASSES_KEY, FILES_KEY, image_layers, side_markers
from pmrseg.core.case import Case
from pmrseg.core.classes import MAX_CLASSES, Classes
from pmrseg.core.errors import PmrsegError
from pmrseg.core.scan import Scan
from pmrseg.formats.limits import check_claim
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review

_TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine", "units")
_TOOL_SETTINGS = ("brush_size", "selected_label", "opacity", "contour", "mode")


class Layers:
    """Shows the review's case. Each case gets new layers, so undo never crosses between two."""

    def __init__(self, viewer: Viewer, review: Review) -> None:
        self.mask: Labels | None = None
        self.image: Image | None = None
        self._viewer, self._review = viewer, review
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

    def current_plane(self) -> int:
        """The number of the slice on screen."""
        if self.mask is None or self.mask.ndim == 2:
            return 0
        position = np.round(self.mask.world_to_data(self._viewer.dims.point)[:-2]).astype(int)
        return int(np.ravel_multi_index(tuple(position), self.mask.data.shape[:-2], mode="clip"))

    def require_planes(self) -> None:
        """Raises in 3D, or when the user has turned the volume to look from the side."""
        dims = self._viewer.dims
        if sorted(dims.displayed) != [dims.ndim - 2, dims.ndim - 1]:
            raise PmrsegError("Turn the view back to the slices first.")

    def show_plane(self, number: int) -> None:
        if self.mask is not None:
            index = np.unravel_index(number, self.mask.data.shape[:-2])
            point = self.mask.data_to_world((*index, 0, 0))[:-2]
            self._viewer.dims.set_point(range(-self.mask.ndim, -2), point)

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
        layer.contour, layer.editable = max(1, round(max(labels.shape[-2:]) / 500)), False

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
        self._clear()
        if source is None:
            return
        scan = case.scan if case else source.scan
        image = self._adopted.get(source.case.files)
        if image is None or image not in self._viewer.layers or image.ndim != len(scan.mask_shape):
            for data, options, kind in image_layers(scan, source.case.name) + side_markers(scan):
                self._add(Layer.create(data, options, kind))
            image = self._ours[0]
            self._viewer.reset_view()
        else:  # the mask must not seem to belong to another image that covers this one
            self._viewer.layers.move(self._viewer.layers.index(image), len(self._viewer.layers))
            image.visible = True
        self.image = image
        if case:
            self._add_mask(case, image)
            if image in self._ours and case.planes > 1:
                self.show_plane(case.mask.shape[-3] // 2)

    def _add(self, layer: Layer) -> None:
        self._ours.append(layer)
        self._viewer.add_layer(layer)

    def _clear(self) -> None:
        if self.mask is not None:
            self._tools = {name: getattr(self.mask, name) for name in _TOOL_SETTINGS}
        ours, self._ours, self.mask, self.image = self._ours, [], None, None
        if present := [layer for layer in reversed(ours) if layer in self._viewer.layers]:
            with self._viewer.layers.batched_update():  # one garbage collection, not one each
                for layer in present:
                    self._viewer.layers.remove(layer)

    def _add_mask(self, case: OpenCase, image: Image) -> None:
        self.mask = layer = Labels(
            case.mask,
            name="mask",
            colormap=self._colormap(),
            metadata={
                CASE_KEY: lambda: case,
                CLASSES_KEY: lambda: self._review.worklist.classes.names,
            },
            **_placing(image),
        )
        self._add(layer)
        for name, value in self._tools.items():
            setattr(layer, name, value)
        for name in _TRANSFORMS:
            getattr(image.events, name).connect(self._follow_image)

        def on_new_array() -> None:
            case.mask = np.asarray(layer.data)

        def then_tell_case(move: Callable[[], None]) -> Callable[[], None]:
            def wrapped() -> None:
                move()
                case.history_moved()

            return wrapped

        layer.events.data.connect(on_new_array)
        layer.events.selected_label.connect(lambda _: self._review.changed.emit())
        # napari has no event for undo or redo.
        layer.undo, layer.redo = then_tell_case(layer.undo), then_tell_case(layer.redo)
        case.replace_mask = lambda new: _replace_as_one_step(layer, new)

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


def _replace_as_one_step(layer: Labels, new: np.ndarray) -> None:
    # The public data_setitem keeps coordinates for each pixel: gigabytes for a volume.
    whole = (slice(None),) * new.ndim
    before, layer.data[whole] = np.array(layer.data), new
    layer._save_history((whole, before, new.copy()))
    layer.refresh()
