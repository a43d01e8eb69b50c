"""The open case as napari's layers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer, Points, Shapes
from napari.utils import CyclicLabelColormap
from psygnal import Signal

from napari_pmrseg.layers import private_api
from napari_pmrseg.layers.brush import Brush
from napari_pmrseg.layers.layer_data import CASE_KEY, FILES_KEY, LayerData, image_layers
from napari_pmrseg.layers.orientation import SideMarkers
from napari_pmrseg.layers.reuse import can_refill, empty_out, refill
from napari_pmrseg.layers.view import View
from pmrseg.core.case import Case
from pmrseg.imaging.scan import Scan
from pmrseg.io.limits import check_claim
from pmrseg.session.live_mask import LiveMask, Step
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import Review

_TRANSFORMS = ("scale", "translate", "rotate", "shear", "affine", "units")


class CaseLayers:
    """The viewer's layers for the open case.

    Undo never crosses from one case to another.
    """

    mask_added = Signal(object)

    def __init__(self, viewer: Viewer, review: Review) -> None:
        self.mask: Labels | None = None
        self.image: Image | None = None
        self.view = View(viewer, lambda: self.mask)
        self._viewer, self._review = viewer, review
        self._ours: list[Layer] = []
        self._adopted: dict[tuple[Path, ...], Image] = {}
        self._brush = Brush()
        self._markers: SideMarkers | None = None
        review.shown.connect(self._show)
        review.project_changed.connect(self._hide_other_images)
        review.classes_changed.connect(self._follow_classes)
        review.records_changed.connect(self._follow_classes)
        review.mask_changed.connect(self._follow_classes)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.layers.events.removing.connect(self._claim_gl_context)
        viewer.layers.events.begin_batch.connect(self._claim_gl_context)
        for event in ("point", "order", "ndisplay"):
            getattr(viewer.dims.events, event).connect(self._move_markers)

    def other_images(self) -> list[Image]:
        """Return the image layers that the user opened, topmost first."""
        images = (layer for layer in reversed(self._viewer.layers) if isinstance(layer, Image))
        return [image for image in images if image not in self._ours]

    def image_in_front(self) -> Image | None:
        """Return one of the user's own images, if they are looking at that and not at the case."""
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
        axes = "FTZYX"[-layer.ndim :]
        scan = Scan.from_array(data, f"{axes}S" if layer.rgb else axes)
        origin = layer.metadata.get(FILES_KEY) or [*map(Path, filter(None, [layer.source.path]))]

        def remember(case: Case) -> None:
            self._adopted[case.files] = layer
            layer.events.data.connect(self._on_other_pixels)
            then()

        self._review.open_pixels(scan, layer.name, origin, remember)

    def selected_label(self) -> int:
        """Return the label that the brush paints, which is 0 for the background."""
        return 1 if self.mask is None else int(self.mask.selected_label)

    def chosen_window(self) -> tuple[float, float] | None:
        """Return the range of a CT's values that is on screen."""
        source = self._review.source
        if source and source.scan.is_ct and self.image is not None:
            return tuple(self.image.contrast_limits)
        return None

    def line_px(self) -> int:
        """Return how many pixels wide an outline must be to show on this image."""
        return max(1, round(max(self.mask.data.shape[-2:]) / 500)) if self.mask is not None else 1

    def set_window(self, limits: tuple[float, float]) -> None:
        """Show this range of the image's values."""
        if self.image is not None:
            self.image.contrast_limits = limits

    def shows(self, case: OpenCase) -> bool:
        """Return whether the mask layer holds this case."""
        return self.mask is not None and self.mask.metadata[CASE_KEY]() is case

    def holds(self, layer: Layer | None) -> bool:
        """Return whether a layer is still in the viewer."""
        return layer is not None and layer in self._viewer.layers

    def select(self, layer: Layer | None) -> None:
        """Make a layer the one that gets the mouse and the keys."""
        self._viewer.layers.selection.active = layer

    def add_over_mask(self, kind: Callable[..., Any], **options: Any) -> Any:
        """Add a layer that lies where the mask does, and leaves with it."""
        layer = kind(**options, **_placing(self.mask))
        self._add(layer)
        self.select(self.mask)
        return layer

    def outline(self, labels: np.ndarray, name: str, colour: str) -> None:
        """Draw the outline of another mask over the case's own."""
        colormap = CyclicLabelColormap(colors=["transparent", colour])
        layer = self.add_over_mask(Labels, data=labels, name=name, colormap=colormap, opacity=1)
        layer.contour, layer.editable = self.line_px(), False

    def _shown_case(self) -> OpenCase | None:
        case = self._review.open
        return case if case and self.shows(case) else None

    def _live_mask(self) -> LiveMask | None:
        case = self._shown_case()
        return case.live if case else None

    def _follow_classes(self) -> None:
        if case := self._shown_case():
            self._brush.follow(self.mask, case, self._review.classes)

    def _move_markers(self) -> None:
        if self._markers and self.holds(self._markers.layer):
            self._markers.update()

    def _hide_other_images(self) -> None:
        """Hide the user's own image layers when a folder is opened.

        They would show beside, or through, the images of the folder that was opened.
        """
        if not self._review.worklist.of_layers:
            for image in self.other_images():
                image.visible = False

    def _claim_gl_context(self) -> None:
        """Make the canvas's OpenGL context the current one.

        napari frees a removed layer's textures in whichever context is current.

        After a repaint that is the window's, not the canvas's, and the next draw then crashes.
        """
        private_api.canvas(self._viewer).makeCurrent()

    def _show(self) -> None:
        source, case = self._review.source, self._review.open
        if source is None:
            self._clear()
            return
        scan = case.scan if case else source.scan
        image = self._adopted.get(source.case.files)
        if image is None or image not in self._viewer.layers or image.ndim != len(scan.mask_shape):
            self._show_own(scan, image_layers(scan, source.case.name), case)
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
        self._move_markers()

    def _show_own(self, scan: Scan, wanted: list[LayerData], case: OpenCase | None) -> None:
        self._remember_brush()
        on_top = list(self._viewer.layers)[-len(self._ours) :] == self._ours
        has_sides = any(scan.mask_directions)
        if (
            case
            and on_top
            and not has_sides
            and can_refill(self._ours, self.mask, wanted, case.mask)
        ):
            refill(self._ours, wanted[0], case.mask)
            return
        self._clear()
        for data, options, kind in wanted:
            self._add(Layer.create(data, options, kind))
        self.image = self._ours[0]
        if has_sides:
            self._markers = SideMarkers(self._viewer, scan, _placing(self.image))
            self._add(self._markers.layer)

    def _show_mask(self, case: OpenCase) -> None:
        about = {CASE_KEY: lambda: case}
        layer = self.mask
        if layer is None:
            self.mask = layer = Labels(
                case.mask,
                name="mask",
                colormap=self._brush.colormap(case, self._review.classes),
                metadata=about,
                **_placing(self.image),
            )
            self._add(layer)
            for name in _TRANSFORMS:
                getattr(self.image.events, name).connect(self._follow_image)  # type: ignore[union-attr]
            layer.events.data.connect(self._on_new_array)
            layer.events.selected_label.connect(lambda _: self._review.changed.emit())
            private_api.route_edits(layer, self._live_mask)
            self.mask_added.emit(layer)
        layer.metadata = about
        self.select(layer)
        with self._review.changed.blocked():  # the others have yet to hear of the new case
            self._brush.restore(layer, case, self._review.classes)
        case.live.stepped.connect(self._on_step)
        case.live.array_replaced.connect(self._on_wider_array)

    def _on_step(self, step: Step) -> None:
        live = self._live_mask()
        if live and self.mask is not None:
            private_api.add_to_history(self.mask, live, step)
            self.mask.refresh()

    def _on_wider_array(self) -> None:
        live = self._live_mask()
        if live and self.mask is not None:
            self.mask.data = live.labels

    def _on_new_array(self, event: Any) -> None:
        labels, case = np.asarray(event.source.data), self._shown_case()
        if case and event.source is self.mask:
            case.live.labels = labels

    def _add(self, layer: Layer) -> None:
        self._ours.append(layer)
        self._viewer.add_layer(layer)

    def _remember_brush(self) -> None:
        if self.mask is not None:
            self._brush.remember(self.mask, self.mask.metadata[CASE_KEY]())

    def _clear(self) -> None:
        self._remember_brush()
        ours, self._ours = self._ours, []
        self.mask = self.image = self._markers = None
        if present := [layer for layer in reversed(ours) if layer in self._viewer.layers]:
            with self._viewer.layers.batched_update():  # one garbage collection, not one each
                for layer in present:
                    self._viewer.layers.remove(layer)
        for layer in ours:
            empty_out(layer)

    def _follow_image(self, event: Any) -> None:
        for layer in self._ours:
            if event.source is self.image and isinstance(layer, Labels | Points | Shapes):
                setattr(layer, event.type, getattr(self.image, event.type))

    def _disown(self, layer: Layer) -> None:
        self._adopted = {files: own for files, own in self._adopted.items() if own is not layer}

    def _on_other_pixels(self, event: Any) -> None:
        """The user's layer now shows another image, to which the mask does not belong."""
        self._disown(event.source)
        if event.source is self.image:
            with self._review.reporting():
                self._review.close_and_clear()

    def _on_removed(self, event: Any) -> None:
        """Deleting the mask layer, or closing the viewer, saves and closes the case."""
        self._disown(event.value)
        if event.value is self.mask:
            with self._review.reporting():
                self._review.close_case()
                self.mask = None

    def restore_mask_layer(self) -> None:
        """Bring the mask layer back if it was deleted while its edits could not be saved."""
        if self.mask is not None and self.mask not in self._viewer.layers:
            self._viewer.add_layer(self.mask)


def _placing(layer: Layer | None) -> dict[str, Any]:
    return {name: getattr(layer, name) for name in _TRANSFORMS}
