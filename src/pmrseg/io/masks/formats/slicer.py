"""3D Slicer's segmentations: NRRD files whose headers name and colour each segment."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from urllib.parse import quote, unquote

import numpy as np
from PIL import ImageColor

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import LPS, Geometry
from pmrseg.imaging.scan import Scan
from pmrseg.io.masks.formats.placing import Placer
from pmrseg.io.masks.formats.segments import Segment, flatten, pieces_by_value, split_into_segments
from pmrseg.io.masks.meaning import Meaning, StoredMask, hex_colour
from pmrseg.io.nrrd import Header, encode_nrrd
from pmrseg.io.voxels import stored_geometry, stored_voxels

MEANING_KEY = "pmrseg_meaning"  # for a time series, which Slicer's own fields cannot describe
_FIELD = re.compile(r"Segment([0-9]{1,9})_(\w+)")
_OBJECT_TAG = "PMRSegment.ObjectOf:"


def has_segments(header: Header) -> bool:
    """Say whether an NRRD header is that of a segmentation."""
    return any(key.startswith(("Segment0_", "Segmentation_")) for key in header)


def read_segmentation(
    header: Header, mask: Scan, image: Scan, name: str, leave_out: Collection[str]
) -> StoredMask:
    """Place the segments of a file, whose layers were read as the scan `mask`."""
    source = mask.geometry
    if source is None or mask.pixels.dtype.kind not in "ui" or mask.channels > 1:
        raise ImageError(f"{name} is a segmentation with no labels in a known place.")
    layers = mask.as_volumes(mask.pixels)
    layers = layers.reshape(-1, *layers.shape[-3:])
    if image.geometry is None:
        layers, source, image = _by_index(header, mask, image)
    placer = Placer.of(image)

    fields: dict[int, dict[str, str]] = defaultdict(dict)
    for key, value in header.items():
        if match := _FIELD.fullmatch(key):
            fields[int(match[1])][match[2]] = value
    segments, by_label = [], {}
    for number, own in sorted(fields.items()):
        segments.append(_segment(own))
        # Before Slicer 4.11, each segment had a layer of its own.
        by_label[int(own.get("Layer", number)), int(own.get("LabelValue", 1))] = segments[-1]
    for index, layer in enumerate(layers):
        placed = np.zeros(placer.shape, layer.dtype)
        for piece in placer.place_volume(layer, source):
            placed[piece.box] = piece.values
        for value, piece in pieces_by_value(placed):
            if (index, value) not in by_label:
                segments.append(Segment(""))
                by_label[index, value] = segments[-1]
            by_label[index, value].pieces.append(replace(piece, box=(..., *piece.box)))
    return flatten(segments, image, leave_out, placer.warnings(name))


def _by_index(header: Header, mask: Scan, image: Scan) -> tuple[np.ndarray, Geometry, Scan]:
    """Line a segmentation up with an image that has no place, by the voxels' indices."""
    layers = stored_voxels(mask.pixels, mask).T
    affine = np.eye(4)
    offset = header.get("Segmentation_ReferenceImageExtentOffset", "0 0 0")
    affine[:3, 3] = [int(index) for index in offset.split()]
    slices = image.as_volumes(np.broadcast_to(0, image.mask_shape)).shape[-3]
    source, target = Geometry(affine, layers.shape[-3]), Geometry(np.eye(4), slices)
    return layers.reshape(-1, *layers.shape[-3:]), source, replace(image, geometry=target)


def _segment(fields: dict[str, str]) -> Segment:
    colour = None
    if "Color" in fields:
        colour = hex_colour(*(255 * float(part) for part in fields["Color"].split()))
    object_of = fields.get("Tags", "").partition(_OBJECT_TAG)[2].partition("|")[0]
    name = fields.get("Name", "").replace("\\\\", "\\")
    return Segment(name, colour, unquote(object_of))


def encode_segmentation(labels: np.ndarray, scan: Scan, meaning: Meaning) -> bytes:
    """Encode a mask as a .seg.nrrd on the grid of the scan's own file."""
    voxels = stored_voxels(labels, scan)
    geometry = stored_geometry(scan)
    if geometry is None:
        sizes = [mm or 1.0 for mm in (None, *(scan.spacing_mm or (None, None)))[-3:]]
        affine = np.diag([*(LPS * sizes[::-1]), 1])
    elif scan.kind == "nrrd":
        affine = geometry.affine
    else:
        affine = geometry.untilted_affine  # as ITK reads the image
    if voxels.ndim > 4:
        raise ImageError("NRRD holds a mask of up to four axes: choose TIFF.")
    if voxels.ndim == 4:
        return encode_nrrd(voxels, affine, {MEANING_KEY: meaning.as_comment()})

    pairs = {
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
    for index, (value, segment) in enumerate(split_into_segments(voxels, meaning).items()):
        for key, text in _fields(segment, value).items():
            pairs[f"Segment{index}_{key}"] = text
    return encode_nrrd(voxels, affine, pairs)


def _fields(segment: Segment, value: int) -> dict[str, str]:
    extent = "0 -1 0 -1 0 -1"
    for piece in segment.pieces:
        extent = " ".join(f"{span.start} {span.stop - 1}" for span in piece.spans)
    colour = ImageColor.getrgb(segment.colour or "grey")
    tags = f"{_OBJECT_TAG}{quote(segment.object_of)}|" if segment.object_of else "|"
    return {
        "ID": f"Segment_{value}",
        "Name": " ".join(segment.name.splitlines()).replace("\\", "\\\\"),
        "NameAutoGenerated": "0",
        "Color": " ".join(f"{part / 255:.6g}" for part in colour),
        "ColorAutoGenerated": "0",
        "LabelValue": str(value),
        "Layer": "0",
        "Extent": extent,
        "Tags": tags,
    }
