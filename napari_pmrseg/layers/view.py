"""Where in the mask the user is looking."""

from collections.abc import Callable, Sequence

import numpy as np
from napari import Viewer
from napari.layers import Labels

from pmrseg.core.errors import PmrsegError
from pmrseg.imaging.scan import Index


class View:
    def __init__(self, viewer: Viewer, mask: Callable[[], Labels | None]) -> None:
        self._viewer, self._mask = viewer, mask

    @property
    def mask(self) -> Labels | None:
        return self._mask()

    def plane(self) -> Index:
        """The index of the slice on screen."""
        if self.mask is None or self.mask.ndim == 2:
            return ()
        position = np.round(self.mask.world_to_data(self._viewer.dims.point)[:-2])
        return tuple(map(int, position.clip(0, np.subtract(self.mask.data.shape[:-2], 1))))

    def current_plane(self) -> int:
        """Its number."""
        plane, mask = self.plane(), self.mask
        return (
            int(np.ravel_multi_index(plane, mask.data.shape[:-2]))
            if plane and mask is not None
            else 0
        )

    def flat_plane(self) -> Index:
        self.require_planes()
        return self.plane()

    def point_at(self, position: Sequence[float]) -> Index | None:
        """The mask's pixel at a place in the world, if there is one."""
        if self.mask is None:
            return None
        point = np.round(self.mask.world_to_data(position)).astype(int)
        return (
            tuple(point.tolist()) if ((point >= 0) & (point < self.mask.data.shape)).all() else None
        )

    def look_at(self, point: Index, zoom: float | None = None) -> None:
        """With `zoom` times the size at which the whole image fits."""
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
        """Raises in 3D, or when the user has turned the volume to look from the side."""
        dims = self._viewer.dims
        if sorted(dims.displayed) != [dims.ndim - 2, dims.ndim - 1]:
            raise PmrsegError("Turn the view back to the slices first.")

    def show_plane(self, number: int) -> None:
        if self.mask is not None:
            index = np.unravel_index(number, self.mask.data.shape[:-2])
            point = self.mask.data_to_world((*index, 0, 0))[:-2]
            self._viewer.dims.set_point(range(-self.mask.ndim, -2), point)

    def give_keys_to_canvas(self) -> None:
        self._viewer.window._qt_viewer.canvas.native.setFocus()
