"""TIFF, ImageJ's TIFF and OME-TIFF."""

import io
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from PIL import Image
from tifffile import PHOTOMETRIC

from pmrseg.imaging.axes import arranged
from pmrseg.imaging.geometry import Spacing, known_spacing
from pmrseg.imaging.scan import Scan
from pmrseg.io.kinds import WHOLE_SLIDE, refusal
from pmrseg.io.limits import check_claim
from pmrseg.io.picture import upright

_MM_PER_UNIT = {
    "nm": 1e-6, "µm": 1e-3, "μm": 1e-3, "\\u00B5m": 1e-3, "um": 1e-3, "micron": 1e-3,
    "microns": 1e-3, "mm": 1, "cm": 10, "m": 1e3,
}  # fmt: skip
_SLIDE_FLAGS = {"svs", "ndpi", "scn", "bif", "philips", "qpi", "huron", "motic", "trestle"}
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)


def read_tiff(path: Path, expand_palette: bool = True) -> Scan:
    with tifffile.TiffFile(path) as file:
        if (file.flags | file.pages.first.flags) & _SLIDE_FLAGS:
            raise refusal(path, WHOLE_SLIDE)
        first, page = file.series[0], file.series[0].keyframe
        # Scripts that append slices one by one leave a series for each.
        appended = not file.is_ome and all(s.shape == page.shape for s in file.series)
        used = file.series if appended else [first]
        planes = len(used) * first.size // (page.imagelength * page.imagewidth)
        check_claim(path, page.imagelength, page.imagewidth, planes, first.dtype.itemsize)
        pixels, axes = first.asarray(), first.axes
        if len(used) > 1:
            pixels, axes = np.stack([series.asarray() for series in used]), "Q" + axes

        pixels, axes = _resolve_colour(pixels, axes, page, expand_palette)
        pixels, axes = _without_idle_axes(pixels, axes)
        guessed = not {*axes} <= {*"TZCYXS"}
        pixels, axes = arranged(pixels, _name_unknown(axes))
        orientation = page.tags.valueof("Orientation", 1)
        spacing = _spacing(file, page)
        if orientation > 4:
            spacing[1:] = spacing[:0:-1]
        unused = len(file.series) > len(used)
        return Scan(
            upright(pixels, orientation, axes.index("Y")),
            axes,
            known_spacing(*spacing["Z" not in axes :]),
            invert_for_display=page.photometric == PHOTOMETRIC.MINISWHITE,
            axes_guessed=guessed,
            warnings=(f"{path.name} holds several images, and only the first is used.",) * unused,
        )


def _resolve_colour(
    pixels: np.ndarray, axes: str, page: tifffile.TiffPage, expand_palette: bool
) -> tuple[np.ndarray, str]:
    # ImageJ stores a grey image's look-up table as a palette, and the values are what count.
    palette = page.photometric == PHOTOMETRIC.PALETTE and not page.parent.is_imagej
    if palette and expand_palette and page.colormap is not None:
        return page.colormap.T[pixels.astype(np.intp)], axes + "S"
    if "S" not in axes:
        return pixels, axes
    pixels, axes = np.moveaxis(pixels, axes.index("S"), -1), axes.replace("S", "")
    if page.photometric not in _COLOUR:
        has_alpha = pixels.shape[-1] == 2 and any(page.extrasamples)
        return (pixels[..., 0], axes) if has_alpha else (pixels, axes + "C")
    if page.photometric == PHOTOMETRIC.SEPARATED:
        paper = 1 - pixels / np.float32(np.iinfo(pixels.dtype).max)
        pixels = (255 * paper[..., :3] * paper[..., 3:4]).round().astype(np.uint8)
    elif page.photometric == PHOTOMETRIC.YCBCR and page.compression != tifffile.COMPRESSION.JPEG:
        rows = pixels.reshape(-1, *pixels.shape[-2:])
        image = Image.frombytes("YCbCr", rows.shape[1::-1], rows.tobytes())
        pixels = np.array(image.convert("RGB")).reshape(pixels.shape)
    return pixels, axes + "S"


def _without_idle_axes(pixels: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    if axes == "QYX" and pixels.shape[-1] == 1:  # an (H, W, 1) array, saved as it was
        axes = "YXQ"
    idle = tuple(n for n, axis in enumerate(axes) if pixels.shape[n] == 1 and axis not in "YX")
    return pixels.squeeze(idle), "".join(axis for n, axis in enumerate(axes) if n not in idle)


def _name_unknown(axes: str) -> str:
    """Axes that the file does not name are taken as slices, then time, from the inside out."""
    spare = (axis for axis in "ZTF" if axis not in axes)
    return "".join(a if a in "TZCYXS" else next(spare, a) for a in reversed(axes))[::-1]


def _spacing(file: tifffile.TiffFile, page: tifffile.TiffPage) -> list[float]:
    """(slice, row, column) in mm, 0 where unknown. A plain TIFF's dpi is about printing."""
    if file.ome_metadata:
        tag = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        ome = {} if tag is None else tag.attrib
        return [
            float(ome.get(f"PhysicalSize{axis}", 0))
            * _MM_PER_UNIT.get(ome.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "ZYX"
        ]
    imagej = file.imagej_metadata or {}
    across, down = page.resolution
    sizes = {"z": imagej.get("spacing", 0), "y": down and 1 / down, "x": across and 1 / across}
    unit = imagej.get("unit", "")
    return [mm * _MM_PER_UNIT.get(imagej.get(f"{a}unit", unit), 0) for a, mm in sizes.items()]


def encode_tiff(labels: np.ndarray, axes: str = "", spacing_mm: Spacing = ()) -> bytes:
    """A compressed grey TIFF. With axes it is an OME-TIFF, which carries the spacing."""
    metadata: dict[str, Any] = {"axes": axes.replace("F", "T")} if axes else {}
    for axis, mm in zip(axes, spacing_mm, strict=True):
        if mm:
            metadata |= {f"PhysicalSize{axis}": mm, f"PhysicalSize{axis}Unit": "mm"}
    content = io.BytesIO()
    tifffile.imwrite(
        content,
        labels,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        rowsperstrip=labels.shape[-2],
        maxworkers=1,
        ome=bool(axes),
        metadata=metadata,
    )
    return content.getvalue()
