"""The mask layer's settings, which go with the user from case to case."""

from typing import Any

from napari.layers import Labels
from napari.utils import CyclicLabelColormap

from pmrseg.core.classes import MAX_CLASSES, MAX_PROJECT_CLASSES, Classes
from pmrseg.project.case_labels import label_of
from pmrseg.session.open_case import OpenCase

_CARRIED = ("brush_size", "opacity", "contour", "mode")


class Brush:
    """The brush's size, mode and class, and the mask's colours.

    Its class is remembered by name, since another case may have another label for it.
    """

    def __init__(self) -> None:
        self._settings: dict[str, Any] = {"opacity": 0.6}
        self._class_name = ""
        self._instance_label = 0  # of the case, when it was last followed
        self._colours: list[str] = []  # that the layer was last given

    def remember(self, layer: Labels, case: OpenCase) -> None:
        """Note the settings, before the layer is removed or is given to another case."""
        self._settings = {name: getattr(layer, name) for name in _CARRIED}
        label = case.live.context.instance_label or int(layer.selected_label)
        self._class_name = case.class_names.get(label, "")

    def restore(self, layer: Labels, case: OpenCase, classes: Classes) -> None:
        """Give a layer the settings. If its project lacks the class, the first one is picked."""
        names = [name for name in classes.names if name.casefold() == self._class_name.casefold()]
        name = next(iter(names or classes.names), "")
        settings = self._settings | {"selected_label": label_of(case.class_names, name) or 1}
        for key, value in settings.items():
            if getattr(layer, key) != value:
                setattr(layer, key, value)
        self._instance_label = 0
        self.follow(layer, case, classes)

    def follow(self, layer: Labels, case: OpenCase, classes: Classes) -> None:
        """Colour each label as its class. When numbering ends, go back from object to class."""
        before, self._instance_label = self._instance_label, case.live.context.instance_label
        if before and not self._instance_label and layer.selected_label:
            layer.selected_label = before
        # Setting a colormap redraws the layer, which would slow each stroke and each new case.
        if label_colours(case, classes) != self._colours:
            layer.colormap = self.colormap(case, classes)

    def colormap(self, case: OpenCase, classes: Classes) -> CyclicLabelColormap:
        """Return the colormap for the mask layer, in which each label has its class's colour."""
        self._colours = label_colours(case, classes)
        return CyclicLabelColormap(colors=["transparent", *self._colours])


def label_colours(case: OpenCase, classes: Classes) -> list[str]:
    """Return the colours of a case's labels 1, 2, ... Higher labels go round the list."""
    names = {} if case.live.context.instance_label else case.class_names
    last = max((label for label, name in names.items() if classes.label_of(name)), default=0)
    colours = []
    for label in range(1, min(max(last, MAX_CLASSES), MAX_PROJECT_CLASSES) + 1):
        own = classes.label_of(names[label]) if label in names else None
        colours.append(classes.colour(own) if own else Classes().colour(label))
    return colours
