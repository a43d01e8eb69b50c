"""RTSTRUCT: radiotherapy structures, each a stack of closed contours."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import ImageColor
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import LPS, Geometry, unit
from pmrseg.imaging.scan import Scan
from pmrseg.io.dicom.header import item, numbers
from pmrseg.io.dicom.layout import position_ranks
from pmrseg.io.limits import check_claim
from pmrseg.io.masks.formats.contours import fill, trace
from pmrseg.io.masks.formats.dicom_sources import (
    MAKER,
    SourcePlane,
    closeness,
    described_segment,
    encoded,
    frame_of_reference,
    label_and_description,
    new_instance,
    source_planes,
)
from pmrseg.io.masks.formats.placing import Frame, Placer
from pmrseg.io.masks.formats.segments import Segment, flatten, split_into_segments
from pmrseg.io.masks.meaning import Meaning, StoredMask, hex_colour

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_CONTOUR_DATA = Tag("ContourData")
_MAX_CONTOUR_BYTES = 2**29
_FARTHEST_MM = 1e5
_THICKEST_SLICE_MM = 10
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def read_rtstruct(
    dataset: Dataset, path: Path, scan: Scan, leave_out: Collection[str]
) -> StoredMask:
    """Fill each structure's contours on the grid of a placed image."""
    if scan.geometry is None:
        raise ImageError(f"{path.name} is an RTSTRUCT, and its image has no place in the patient.")
    if path.stat().st_size > _MAX_CONTOUR_BYTES:
        raise ImageError(f"{path.name} is over the limit of 512 MB for an RTSTRUCT.")
    is_on_these_slices = closeness(dataset, scan, path.name, "an RTSTRUCT") > 1
    drawings = {int(each.ReferencedROINumber): each for each in dataset.ROIContourSequence}
    segments, frames, owners, not_closed, pixels = [], [], [], [], 0
    for structure in dataset.StructureSetROISequence:
        drawing = drawings.get(int(structure.ROINumber), Dataset())
        rgb = numbers(drawing.get("ROIDisplayColor"), 3)
        colour = None if rgb is None else hex_colour(*rgb)
        segment = described_segment(
            structure.get("ROIName"), structure.get("ROIDescription"), colour
        )
        contours = drawing.get("ContourSequence") or []
        closed = [_points(each) for each in contours if each.get("ContourGeometricType") in _CLOSED]
        if contours and not closed:
            not_closed.append(segment.name)
            continue
        segments.append(segment)
        for frame in _filled(closed, scan.geometry, path):
            pixels += frame.inside.size
            check_claim(path, 1, 1, pixels)
            frames.append(frame)
            owners.append(segment)

    placer = Placer.of(scan)
    planes = {round(frame.origin @ frame.normal, 1) for frame in frames}
    most_gap = 0 if is_on_these_slices or len(planes) < 2 else _THICKEST_SLICE_MM
    for segment, pieces in zip(owners, placer.place_frames(frames, most_gap), strict=True):
        segment.pieces.extend(pieces)
    warnings = placer.warnings(path.name)
    if not_closed:
        warnings += (f"Points and lines are left out: {', '.join(not_closed)}.",)
    return flatten(segments, scan, leave_out, warnings)


def _points(contour: Dataset) -> np.ndarray:
    """Read a contour's (n, 3) corners in RAS. pydicom would make an object of each number."""
    text = contour.get_item(_CONTOUR_DATA).value or b""
    words = text.strip(b" \0").split(b"\\") if isinstance(text, bytes) else text
    points = np.array(words if text else [], float).reshape(-1, 3)
    if not (np.abs(points) < _FARTHEST_MM).all():
        raise ValueError("a contour lies far outside any patient")
    return np.asarray(points * LPS)


def _filled(contours: list[np.ndarray], image: Geometry, path: Path) -> list[Frame]:
    """Fill the contours of one structure, plane by plane."""
    # A contour that is there twice would cancel itself.
    contours = list({each.tobytes(): each for each in contours if len(each)}.values())
    if not contours:
        return []
    axes = _pixel_axes(max(contours, key=lambda contour: np.ptp(contour, axis=0).sum()), image)
    to_pixels = np.linalg.inv(axes)
    ranks = position_ranks([contour.mean(0) @ axes[:, 2] / 10 for contour in contours])
    by_plane: dict[int, list[np.ndarray]] = {}
    for rank, contour in zip(ranks, contours, strict=True):
        by_plane.setdefault(rank, []).append(contour)

    frames = []
    for own in by_plane.values():
        # The pixels line up with those of the nearest slice, which shift if the gantry is tilted.
        nearest = image.origins[np.abs(image.depths - own[0][0] @ image.normal).argmin()]
        polygons = [(contour - nearest) @ to_pixels.T for contour in own]
        corners = np.vstack(polygons)
        first = np.floor(corners.min(0))
        first[2] = corners[:, 2].mean()
        columns, rows = (np.ceil(corners.max(0) - first)[:2].astype(int) + 1).tolist()
        check_claim(path, rows, columns)
        inside = fill([(polygon - first)[:, 1::-1] for polygon in polygons], (rows, columns))
        if inside.any():
            frames.append(Frame(inside, nearest + axes @ first, axes[:, 0], axes[:, 1]).cropped())
    return frames


def _pixel_axes(contour: np.ndarray, image: Geometry) -> np.ndarray:
    """Give the steps across and down a contour's plane, and its normal, as columns."""
    centred = contour - contour.mean(0)
    if np.ptp(centred @ image.normal) < 0.2 * min(image.voxel_size) or len(contour) < 3:
        return np.column_stack([image.affine[:3, :2], image.normal])
    normal = np.linalg.svd(centred, full_matrices=False).Vh[2]
    across = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin()]))
    step = min(image.voxel_size) / 2
    return np.column_stack([across * step, np.cross(normal, across) * step, normal])


def encode_rtstruct(labels: np.ndarray, scan: Scan, meaning: Meaning, reviewed: bool) -> bytes:
    """Encode a mask as contours that run between its pixels, so that they fill to the same mask."""
    sources, geometry = source_planes(scan, "RTSTRUCT"), scan.geometry
    if geometry is None or len(sources) != geometry.slices:
        raise ImageError(
            "RTSTRUCT needs one stack of slices whose places are known: choose DICOM-SEG."
        )
    first = sources[0].header
    coordinates = frame_of_reference(first)
    # With explicit VR, a contour could not be longer than 64 kB.
    made = new_instance(first, uid.RTStructureSetStorage, "RTSTRUCT", uid.ImplicitVRLittleEndian)
    series = item(
        SeriesInstanceUID=first.SeriesInstanceUID,
        ContourImageSequence=[source.reference() for source in sources],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=first.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    made.update(
        item(
            StructureSetLabel=MAKER,
            StructureSetDate=made.InstanceCreationDate,
            StructureSetTime=made.InstanceCreationTime,
            OperatorsName=None,
            ApprovalStatus="UNAPPROVED",
            FrameOfReferenceUID=coordinates,
            PositionReferenceIndicator=None,
            ReferencedFrameOfReferenceSequence=[
                item(FrameOfReferenceUID=coordinates, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=[],
            ROIContourSequence=[],
            RTROIObservationsSequence=[],
        )
    )
    segments = list(split_into_segments(scan.as_volumes(labels), meaning).values())
    for number, segment in enumerate(segments or [Segment(meaning.classes[0].name)], start=1):
        label, description = label_and_description(segment)
        structure = item(
            ROINumber=number,
            ReferencedFrameOfReferenceUID=coordinates,
            ROIName=label,
            ROIDescription=description,
            ROIGenerationAlgorithm="SEMIAUTOMATIC" if reviewed else "AUTOMATIC",
        )
        drawing = item(
            ReferencedROINumber=number,
            ROIDisplayColor=list(ImageColor.getrgb(segment.colour or "grey")),
        )
        if segment.pieces:
            drawing.ContourSequence = _contours(segment, geometry, sources)
        observation = item(
            ObservationNumber=number,
            ReferencedROINumber=number,
            RTROIInterpretedType=None,
            ROIInterpreter=None,
        )
        made.StructureSetROISequence.append(structure)
        made.ROIContourSequence.append(drawing)
        made.RTROIObservationsSequence.append(observation)
    return encoded(made)


def _contours(segment: Segment, geometry: Geometry, sources: list[SourcePlane]) -> list[Dataset]:
    (piece,) = segment.pieces
    slices, rows, columns = piece.spans
    contours = []
    for index, inside in enumerate(piece.values, start=slices.start):
        for polygon in trace(inside):
            pixels = polygon[:, ::-1] + (columns.start, rows.start)
            points = (sources[index].origin + pixels @ geometry.affine[:3, :2].T) * LPS
            contour = item(
                ContourImageSequence=[sources[index].reference()],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
            )
            text = "\\".join(f"{value:.10g}" for value in points.round(5).flat).encode()
            text += b" " * (len(text) % 2)
            contour[_CONTOUR_DATA] = RawDataElement(
                _CONTOUR_DATA, "DS", len(text), text, 0, True, True
            )
            contours.append(contour)
    return contours
