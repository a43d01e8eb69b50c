"""Reading DICOM-SEG: binary, fractional or label-map, on any grid."""

from collections.abc import Collection, Iterator
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset
from pydicom.pixels import iter_pixels

from pmrseg.core.errors import ImageError
from pmrseg.imaging.scan import Scan
from pmrseg.io.dicom.frames import Place, frame_places
from pmrseg.io.dicom.header import (
    first_item,
    frame_count,
    frame_group,
    frame_value,
    number,
    numbers,
)
from pmrseg.io.dicom.image import check_decodable, check_frame_count
from pmrseg.io.dicom.spacing import stated_spacing
from pmrseg.io.limits import check_claim
from pmrseg.io.masks.formats.dicom_sources import closeness, described_segment, source_planes
from pmrseg.io.masks.formats.placing import Frame, Piece, Placer
from pmrseg.io.masks.formats.segments import Segment, flatten
from pmrseg.io.masks.meaning import StoredMask, hex_colour
from pmrseg.masks.morphology import bounds

_FRACTIONAL = "The segments hold fractions, which were cut at one half."


def read_dicom_seg(
    dataset: Dataset, path: Path, scan: Scan, leave_out: Collection[str]
) -> StoredMask:
    """Place each frame by its position or, where there is none, by the image that it refers to."""
    check_frame_count(dataset, path)
    check_claim(path, dataset.Rows, dataset.Columns, frame_count(dataset) // 64)
    check_decodable(dataset, path)
    is_on_these_slices = closeness(dataset, scan, path.name, "a DICOM-SEG") > 1
    segments = {int(each.SegmentNumber): _segment(each) for each in dataset.SegmentSequence}
    if dataset.get("SegmentationType") == "LABELMAP":
        segments.pop(int(dataset.get("PixelPaddingValue") or 0), None)  # the background

    places = frame_places(dataset)
    if places and scan.geometry and stated_spacing(dataset):
        placer = Placer.of(scan)
        _by_position(dataset, places, segments, scan, placer, is_on_these_slices)
        warnings = placer.warnings(path.name)
    else:
        _by_reference(dataset, segments, scan, path.name)
        warnings = ()
    if dataset.get("SegmentationType") == "FRACTIONAL":
        warnings += (_FRACTIONAL,)
    return flatten(list(segments.values()), scan, leave_out, warnings)


def _segment(description: Dataset) -> Segment:
    colour = None
    lab = numbers(description.get("RecommendedDisplayCIELabValue"), 3)
    if lab is not None:
        stated = highdicom.color.CIELabColor.from_dicom_value(lab.astype(int).tolist())
        colour = hex_colour(*stated.to_rgb(clip=True))
    coded = first_item(description, "SegmentedPropertyTypeCodeSequence").get("CodeMeaning")
    label = description.get("SegmentLabel") or coded
    return described_segment(label, description.get("SegmentDescription"), colour)


def _frames(dataset: Dataset) -> Iterator[np.ndarray]:
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_encapsulated:
        yield from iter_pixels(dataset, raw=True)
        return
    # pydicom loses its place if a frame's bits do not fill whole bytes.
    content, size = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for start in range(0, frame_count(dataset) * size, size):
        bits = np.unpackbits(content[start // 8 : (start + size + 7) // 8], bitorder="little")
        yield bits[start % 8 :][:size].reshape(dataset.Rows, dataset.Columns)


def _marked_frames(
    dataset: Dataset, segments: dict[int, Segment]
) -> Iterator[tuple[int, Segment, np.ndarray]]:
    """Give the index, the segment and the marked pixels of each frame that is not empty."""
    kind = dataset.get("SegmentationType")
    least = number(dataset.get("MaximumFractionalValue")) / 2 if kind == "FRACTIONAL" else 0
    for index, pixels in enumerate(_frames(dataset)):
        if kind == "LABELMAP":
            for value in np.unique(pixels).tolist():
                if value in segments:
                    yield index, segments[value], pixels == value
            continue
        inside = pixels >= max(least, 1)
        if inside.any():
            identity = frame_group(dataset, "SegmentIdentificationSequence", index)
            yield index, segments[int(identity.get("ReferencedSegmentNumber") or 1)], inside


def _by_position(
    dataset: Dataset,
    places: list[Place],
    segments: dict[int, Segment],
    scan: Scan,
    placer: Placer,
    is_on_these_slices: bool,
) -> None:
    frames, owners = [], []
    for index, segment, inside in _marked_frames(dataset, segments):
        spacing = np.array(stated_spacing(dataset, index))
        down, across = places[index].axes[1::-1] * spacing[:, None]
        frames.append(Frame(inside, places[index].origin, across, down).cropped())
        owners.append((index, segment))
    most_gap, thickness = (
        abs(number(frame_value(dataset, "PixelMeasuresSequence", keyword)))
        for keyword in ("SpacingBetweenSlices", "SliceThickness")
    )
    if not most_gap and not is_on_these_slices:
        most_gap = 1.5 * thickness  # there may be a gap between slices
    # Of several volumes in one place, only its reference tells which one a frame belongs to.
    planes = _planes_by_reference(scan) if scan.mask_axes[0] == "T" else {}
    for (index, segment), pieces in zip(owners, placer.place_frames(frames, most_gap), strict=True):
        plane = planes.get(_reference(dataset, index))
        for piece in pieces:
            box = (plane[0], *piece.box) if plane else piece.box
            segment.pieces.append(Piece(box, piece.values))


def _by_reference(dataset: Dataset, segments: dict[int, Segment], scan: Scan, name: str) -> None:
    if (dataset.Rows, dataset.Columns) != scan.mask_shape[-2:]:
        raise ImageError(f"{name} has another size than its image, and no position to place it by.")
    planes = _planes_by_reference(scan)
    for index, segment, inside in _marked_frames(dataset, segments):
        plane = (0,) if len(scan.mask_shape) == 2 else planes.get(_reference(dataset, index))
        if plane is None:
            raise ImageError(f"{name} does not say which frame of its image each part belongs to.")
        box = bounds(inside)
        segment.pieces.append(Piece((*plane, ..., *box), inside[box].copy()))


def _planes_by_reference(scan: Scan) -> dict[tuple[str, int], tuple[int, ...]]:
    if scan.kind != "dicom":
        return {}
    sources = zip(source_planes(scan, "DICOM-SEG"), scan.planes(), strict=True)
    return {(source.header.SOPInstanceUID, source.frame): plane for source, plane in sources}


def _reference(dataset: Dataset, index: int) -> tuple[str, int]:
    derivation = frame_group(dataset, "DerivationImageSequence", index)
    source = first_item(derivation, "SourceImageSequence")
    frame = int(number(source.get("ReferencedFrameNumber"))) or 1
    return source.get("ReferencedSOPInstanceUID", ""), frame - 1
