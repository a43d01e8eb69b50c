"""Tools that are used by clicking on the image. Dragging still pans."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Labels

from napari_pmrseg.layers.case_layers import CaseLayers
from pmrseg.imaging.scan import Index
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review

_STILL_PX = 4  # of the screen
_LEFT = 1


@dataclass(frozen=True)
class ClickTool:
    """What a click does, and the sentence that tells the user so."""

    hint: str
    act: Callable[..., object]  # is given an index into the mask for each click
    second_hint: str = ""  # if it takes two clicks


class Pointer:
    """The click tool that is in hand.

    A tool stays in hand from case to case, until one of napari's is picked.
    """

    def __init__(self, layers: CaseLayers, review: Review) -> None:
        self.tool: ClickTool | None = None
        self._layers, self._review = layers, review
        self._first: Index | None = None
        layers.mask_added.connect(self._attach)
        review.shown.connect(self._forget_first)

    def take(self, tool: ClickTool | None) -> None:
        """Take a tool in hand, or with None put it away."""
        self.tool, self._first = tool, None
        self._review.tell(Notice())
        if (mask := self._layers.mask) is not None:
            self._layers.select(mask)
            mask.mode, mask.cursor = "pan_zoom", "cross" if tool else "standard"

    def pick_label(self, label: int) -> None:
        """Choose what the tool in hand marks. With empty hands, take the brush."""
        if (mask := self._layers.mask) is not None:
            self._layers.select(mask)
            mask.selected_label = label
            if self.tool is None and mask.mode == "pan_zoom":
                mask.mode = "paint"

    def _attach(self, mask: Labels) -> None:
        mask.mouse_drag_callbacks.insert(0, self._on_press)
        mask.events.mode.connect(self._on_mode)
        if self.tool:
            mask.cursor = "cross"

    def _forget_first(self) -> None:
        self._first = None

    def _on_mode(self, event: Any) -> None:
        if self.tool and event.source.mode != "pan_zoom":
            self.tool = None
            self._review.changed.emit()

    def _on_press(self, layer: Labels, event: Any) -> Iterator[None]:
        point, start = self._layers.view.point_at(event.position), np.array(event.pos)
        if point and layer.mode == "paint":
            self._brush_one_object(layer, point)
        case = self._review.open
        tool = self.tool if event.button == _LEFT else None
        yield
        while event.type == "mouse_move":
            tool = tool if np.abs(event.pos - start).max() <= _STILL_PX else None
            yield
        if tool and point and case is self._review.open:
            with self._review.reporting():
                self._use(tool, point)

    def _use(self, tool: ClickTool, point: Index) -> None:
        self._layers.view.require_planes()
        self._review.require_editable()
        first, self._first = self._first, None
        if tool.second_hint and first is None:
            self._first = point
            self._review.tell(Notice(tool.second_hint))
        elif first:
            tool.act(first, point)
        else:
            tool.act(point)

    def _brush_one_object(self, layer: Labels, point: Index) -> None:
        """Where numbers count objects, a stroke extends the one it starts at, or makes another."""
        case = self._review.open
        if case and case.live.context.instance_label and layer.selected_label:
            reach = int(layer.brush_size) // 2 + 1
            rows, columns = (slice(max(n - reach, 0), n + reach + 1) for n in point[-2:])
            near = case.mask[point[:-2]][rows, columns]
            number = int(case.mask[point] or near.max() or int(case.mask.max()) + 1)
            case.live.make_room(number)
            layer.selected_label = number
