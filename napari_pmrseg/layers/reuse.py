"""Giving the next case to the layers that are there, which is ten times as fast as new ones."""

import numpy as np
from napari.layers import Image, Labels, Layer

from napari_pmrseg.layers.layer_data import LASTING_KEY, LayerData
from napari_pmrseg.layers.private_api import clear_history, is_mid_stroke

_LARGE_PIXELS = 2**23


def can_refill(
    layers: list[Layer], mask: Labels | None, wanted: list[LayerData], labels: np.ndarray
) -> bool:
    """Return whether the layers are an image and a mask of the wanted kinds, and are at rest."""
    if mask is None or len(wanted) != 1 or layers[1:2] != [mask]:
        return False
    image, (pixels, options, _) = layers[0], wanted[0]
    probe = np.arange(1, image.ndim + 1)
    return bool(
        (image.dtype, image.rgb, mask.dtype, mask.ndim)
        == (pixels.dtype, options["rgb"], labels.dtype, labels.ndim)
        and all(layer.metadata.get(LASTING_KEY) for layer in layers[2:])
        and np.allclose(image.data_to_world(probe), probe * image.scale)  # not moved or turned
        and not (is_mid_stroke(mask) or mask.mode == "polygon")
    )


def empty_out(layer: Layer) -> None:
    """Free a removed layer's pixels, which would otherwise wait for a garbage collection."""
    if isinstance(layer, Image | Labels) and layer.data.size > _LARGE_PIXELS:
        corner = np.array(layer.data[(slice(1),) * layer.ndim])
        layer.metadata, layer.data = {}, corner
        if isinstance(layer, Labels):
            clear_history(layer)


def refill(layers: list[Layer], wanted: LayerData, labels: np.ndarray) -> None:
    """Give the image layer and the mask layer another case's pixels."""
    (image, mask, *lasting), (pixels, options, _) = layers, wanted
    clear_history(mask)  # or an undo would bring the last patient's pixels
    image.data, mask.data, mask.name = pixels, labels, "mask"
    for layer in lasting:
        layer.visible, layer.data = False, np.broadcast_to(np.uint8(0), labels.shape)
    image.reset_contrast_limits_range()
    for name, value in options.items():
        if name != "rgb" and not np.array_equal(getattr(image, name), value):
            setattr(image, name, value)
    for layer in (image, mask):
        if not layer.visible:
            layer.visible = True
