"""TIFF, ImageJ's TIFF and OME-TIFF."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import PHOTOMETRIC

from pmrseg.imaging.axes import arranged
from pmrseg.imaging.geometry import Spacing, known_spacing, mm_per_unit
from pmrseg.imaging.scan import Scan
from pmrseg.io.kinds import WHOLE_SLIDE, refusal
from pmrseg.io.limits import check_claim
from pmrseg.io.ome import OmeImage, own_image
from pmrseg.io.picture import upright

_MOST_CHANNELS_LAST = 16
_SIGNED_OFFSET = -32768
_SLIDE_FLAGS = {"svs", "ndpi", "scn", "bif", "philips", "qpi", "huron", "motic", "trestle"}
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)


def read_tiff(path: Path, as_mask: bool = False) -> Scan:
    """Read a TIFF's first image. A mask keeps the indices of its palette."""
    with tifffile.TiffFile(path) as file:
        if (file.flags | file.pages.first.flags) & _SLIDE_FLAGS:
            raise refusal(path, WHOLE_SLIDE)
        ome = own_image(file.ome_metadata, path.name) if file.ome_metadata else None
        first = file.series[ome.index if ome and ome.index < len(file.series) else 0]
        page = first.keyframe
        # Scripts that append slices one by one leave a series for each.
        appended = not file.is_ome and all(s.shape == page.shape for s in file.series)
        used = file.series if appended else [first]
        planes = len(used) * first.size // (page.imagelength * page.imagewidth)
        check_claim(path, page.imagelength, page.imagewidth, planes, first.dtype.itemsize)
        pixels, axes = first.asarray(), first.axes
        if len(used) > 1:
            pixels, axes = np.stack([series.asarray() for series in used]), "Q" + axes

        pixels = _calibrated(pixels, file.imagej_metadata or {}, as_mask)
        pixels, axes = _resolve_colour(pixels, axes, page, expand_palette=not as_mask)
        channels_last = _has_channels_last(pixels.shape, axes)
        if channels_last:
            axes = axes[1:] + "C"
        pixels, axes = _without_idle_axes(pixels, axes)
        guessed = not set(axes) <= set("TZCYXS") or (channels_last and "C" in axes)
        stored_axes = _name_unknown(axes)
        pixels, axes = arranged(pixels, stored_axes)
        orientation = page.tags.valueof("Orientation", 1)
        spacing = _ome_spacing(ome) if ome else _imagej_spacing(file, page)
        if orientation > 4:
            spacing[1], spacing[2] = spacing[2], spacing[1]

        warnings = []
        if ome.others_here if ome else len(file.series) > len(used):
            warnings.append("The file holds several images, and only the first is used.")
        if ome and not all((path.parent / name).is_file() for name in ome.files):
            warnings.append("Some of this image's files are missing, and their planes are black.")
        return Scan(
            upright(pixels, orientation, axes.index("Y")),
            axes,
            known_spacing(*(spacing if "Z" in axes else spacing[1:])),
            invert_for_display=page.photometric == PHOTOMETRIC.MINISWHITE,
            axes_guessed=guessed,
            stored_axes=stored_axes if channels_last and "C" in axes else "",
            warnings=tuple(warnings),
        )


def tiff_comment(path: Path) -> str:
    """Read the description of an OME-TIFF's image."""
    with tifffile.TiffFile(path) as file:
        ome = own_image(file.ome_metadata, path.name) if file.ome_metadata else None
    return ome.description if ome else ""


def _calibrated(pixels: np.ndarray, imagej: dict[str, Any], as_mask: bool) -> np.ndarray:
    """Apply ImageJ's straight-line calibration, which is also how it stores signed numbers."""
    if imagej.get("cf") != 0 or pixels.dtype.kind != "u":
        return pixels
    intercept, slope = imagej.get("c0", 0), imagej.get("c1", 1)
    if (intercept, slope) == (_SIGNED_OFFSET, 1) and pixels.dtype.itemsize == 2:
        return np.asarray((pixels ^ 0x8000).view(np.int16))
    if as_mask or (intercept, slope) == (0, 1):
        return pixels
    return np.asarray(pixels * np.float32(slope) + np.float32(intercept))


def _has_channels_last(shape: tuple[int, ...], axes: str) -> bool:
    """Say whether a script saved (rows, columns, channels), which TIFF stores as thin pages."""
    if axes not in ("QYX", "QQYX", "QQQYX"):
        return False
    return shape[-1] == 1 or shape[-1] <= min(_MOST_CHANNELS_LAST, min(shape[-3:-1]) / 4)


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
    idle = tuple(n for n, axis in enumerate(axes) if pixels.shape[n] == 1 and axis not in "YX")
    return pixels.squeeze(idle), "".join(axis for n, axis in enumerate(axes) if n not in idle)


def _name_unknown(axes: str) -> str:
    """Take the axes that the file does not name as slices, then time, from the inside out."""
    spare = (axis for axis in "ZTF" if axis not in axes)
    return "".join(a if a in "TZCYXS" else next(spare, a) for a in reversed(axes))[::-1]


def _ome_spacing(image: OmeImage) -> list[float]:
    """Give the (slice, row, column) spacing in mm, with 0 where it is unknown."""
    spacing = []
    for axis in "ZYX":
        size = float(image.pixels.get(f"PhysicalSize{axis}", 0))
        spacing.append(size * mm_per_unit(image.pixels.get(f"PhysicalSize{axis}Unit", "um")))
    return spacing


def _imagej_spacing(file: tifffile.TiffFile, page: tifffile.TiffPage) -> list[float]:
    """Give the (slice, row, column) spacing in mm, with 0 where it is unknown."""
    imagej = file.imagej_metadata or {}
    across, down = (1 / density if density else 0 for density in page.resolution)
    # ImageJ leaves out a step of 1 between slices.
    sizes = {"z": abs(imagej.get("spacing", 1)), "y": down, "x": across}
    spacing = []
    for axis, size in sizes.items():
        spacing.append(size * mm_per_unit(imagej.get(f"{axis}unit", imagej.get("unit"))))
    return spacing


def encode_tiff(
    labels: np.ndarray, axes: str = "", spacing_mm: Spacing = (), comment: str = ""
) -> bytes:
    """Encode a compressed grey TIFF. With axes it is an OME-TIFF, with spacing and comment."""
    metadata: dict[str, Any] = {}
    if axes:
        metadata = {"axes": axes.replace("F", "T"), "Description": comment}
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
