"""Where in the mask the user is looking."""

from collections.abc import Callable, Sequence

import numpy as np
from napari import Viewer
from napari.layers import Labels

from napari_pmrseg.layers.private_api import canvas
from pmrseg.core.errors import PmrsegError
from pmrseg.imaging.scan import Index


class View:
    """The viewer's camera and sliders.

    It translates between the viewer's world and indices into the mask.
    """

    def __init__(self, viewer: Viewer, mask: Callable[[], Labels | None]) -> None:
        self._viewer, self._mask = viewer, mask

    @property
    def mask(self) -> Labels | None:
        """The mask layer, if a case is shown."""
        return self._mask()

    def plane(self) -> Index:
        """Return the index of the slice on screen."""
        if self.mask is None or self.mask.ndim == 2:
            return ()
        position = np.round(self.mask.world_to_data(self._viewer.dims.point)[:-2])
        return tuple(map(int, position.clip(0, np.subtract(self.mask.data.shape[:-2], 1))))

    def current_plane(self) -> int:
        """Return the number of the slice on screen, counted from 0 in storage order."""
        plane, mask = self.plane(), self.mask
        if not plane or mask is None:
            return 0
        return int(np.ravel_multi_index(plane, mask.data.shape[:-2]))

    def flat_plane(self) -> Index:
        """Return `plane`, or raise PmrsegError if the view does not show a slice."""
        self.require_planes()
        return self.plane()

    def point_at(self, position: Sequence[float]) -> Index | None:
        """Return the mask's pixel at a place in the world, if there is one."""
        if self.mask is None:
            return None
        point = np.round(self.mask.world_to_data(position)).astype(int)
        if (point < 0).any() or (point >= self.mask.data.shape).any():
            return None
        return tuple(point.tolist())

    def look_at(self, point: Index, zoom: float | None = None) -> None:
        """Centre a pixel, perhaps at `zoom` times the size at which the whole image fits."""
        if self.mask is not None:
            camera, world = self._viewer.scene.camera, self.mask.data_to_world(point)
            self._viewer.dims.set_point(range(-len(point), -2), world[:-2])
            if zoom:
                self._viewer.fit_to_view()
                camera.zoom *= zoom
            camera.center = [
                world[axis - self._viewer.dims.ndim] for axis in self._viewer.dims.displayed
            ]

    def require_planes(self) -> None:
        """Raise PmrsegError in 3D, or if the user has turned the volume to look from the side."""
        dims = self._viewer.dims
        if sorted(dims.displayed) != [dims.ndim - 2, dims.ndim - 1]:
            raise PmrsegError("Turn the view back to the slices first.")

    def show_plane(self, number: int) -> None:
        """Go to the slice with this number."""
        if self.mask is not None:
            index = np.unravel_index(number, self.mask.data.shape[:-2])
            point = self.mask.data_to_world((*index, 0, 0))[:-2]
            self._viewer.dims.set_point(range(-self.mask.ndim, -2), point)

    def give_keys_to_canvas(self) -> None:
        """Move the keyboard's focus to the image."""
        canvas(self._viewer).setFocus()
