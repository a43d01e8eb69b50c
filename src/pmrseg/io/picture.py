"""PNG, JPEG and the other formats that Pillow reads."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from pmrseg.core.classes import MAX_CLASSES
from pmrseg.core.errors import ImageError
from pmrseg.imaging.axes import arranged
from pmrseg.imaging.scan import Scan
from pmrseg.io.limits import check_claim, too_many_pixels

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM")
_PNG_BIT_DEPTH_BYTE = 24
_PNG_HEADER_BYTES = 33

# Our own limit is a little higher than the one at which Pillow starts to warn.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """Open a picture without decoding it, unless it claims to be too large."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            check_claim(path, image.height, image.width)
            yield image
    except Image.DecompressionBombError:
        raise too_many_pixels(path) from None
    except UnidentifiedImageError:
        raise ImageError(f"{path.name} is damaged, or is not an image.") from None


def read_picture(path: Path) -> Scan:
    """Read a picture upright, with all its bits and without its alpha."""
    with open_picture(path) as image:
        pixels = upright(_decode(image, path), orientation_of(image))
        animated = image.format != "MPO" and getattr(image, "is_animated", False)
    notes = ("The file is animated, and only its first frame is used.",) if animated else ()
    return Scan(*arranged(pixels, "YXS"[: pixels.ndim]), warnings=notes)


def orientation_of(image: Image.Image) -> int:
    """Read the EXIF orientation, where 1 is upright."""
    orientation: int = image.getexif().get(ExifTags.Base.Orientation, 1)
    return orientation


def upright(pixels: np.ndarray, orientation: int, row_axis: int = 0) -> np.ndarray:
    """Undo an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(row_axis, row_axis + 1)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, row_axis)
    if orientation in (2, 3, 6, 7):
        pixels = np.flip(pixels, row_axis + 1)
    return np.ascontiguousarray(pixels)


def _decode(image: Image.Image, path: Path) -> np.ndarray:
    if image.format == "PNG" and image.mode in ("RGB", "RGBA"):
        content = path.read_bytes()
        if content[_PNG_BIT_DEPTH_BYTE] == 16:  # Pillow would keep only the top 8 bits
            deep: np.ndarray = imagecodecs.png_decode(content)
            return deep[..., 0] if deep.shape[2] == 2 else deep
    if image.mode == "LA":
        return np.array(image.getchannel("L"))
    if image.mode == "P":
        indices, colours = np.array(image), palette_colours(image)
        if is_grey(colours):
            return colours[..., 0]
        return indices if _is_label_map(indices, colours) else colours
    if len(image.getbands()) == 1:
        return np.array(image) != 0 if image.mode == "1" else np.array(image)
    return np.array(image if image.mode in ("RGB", "RGBA") else image.convert("RGB"))[..., :3]


def palette_colours(image: Image.Image) -> np.ndarray:
    """Give the (H, W, 3) colours of a picture with a palette."""
    return np.array(image.convert("RGBA"))[..., :3]


def is_grey(colours: np.ndarray) -> bool:
    """Say whether (..., 3) colours are all shades of grey."""
    return bool((colours == colours[..., :1]).all())


def _is_label_map(indices: np.ndarray, colours: np.ndarray) -> bool:
    """Say whether a palette picture is a few flat patches on black, whose indices are labels."""
    ground = colours[indices == 0]
    edges = np.count_nonzero(indices[:, 1:] != indices[:, :-1])
    flat = edges < 0.1 * np.count_nonzero(indices)
    return bool(flat and indices.max() <= MAX_CLASSES and ground.size and not ground.any())


def encode_png(pixels: np.ndarray, comment: str = "") -> bytes:
    """Encode a mask, or an (H, W, 3) picture, with an ASCII comment."""
    content = _encode_pixels(pixels)
    if not comment:
        return content
    chunk = io.BytesIO()
    PngImagePlugin.putchunk(chunk, b"tEXt", b"Comment\0" + comment.encode())
    return content[:_PNG_HEADER_BYTES] + chunk.getvalue() + content[_PNG_HEADER_BYTES:]


def _encode_pixels(pixels: np.ndarray) -> bytes:
    pixels = np.ascontiguousarray(pixels)
    if pixels.ndim > 2:
        return bytes(imagecodecs.png_encode(pixels, level=3))
    unfiltered = imagecodecs.PNG.FILTER.NONE  # a mask is nothing but runs of one value
    return bytes(imagecodecs.png_encode(pixels, level=3, strategy=zlib.Z_RLE, filter=unfiltered))
