"""Writing DICOM-SEG, with a binary frame for each segment on each plane where it is.

highdicom's own Segmentation refuses many scanners' files: those with tags in each frame or none
for the thickness, mosaics, cine loops and series of volumes. So it makes only the parts here.
"""

from importlib.metadata import version

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.datadict import tag_for_keyword
from pydicom.sr.codedict import codes

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import LPS, Geometry, unit
from pmrseg.imaging.scan import Scan
from pmrseg.io.dicom.header import image_type, item
from pmrseg.io.dicom.image import MAX_FRAMES
from pmrseg.io.limits import MAX_BYTES
from pmrseg.io.masks.formats.dicom_sources import (
    MAKER,
    SourcePlane,
    encoded,
    frame_of_reference,
    instance_reference,
    label_and_description,
    new_instance,
    source_planes,
)
from pmrseg.io.masks.formats.segments import Segment, split_into_segments
from pmrseg.io.masks.meaning import Meaning

_SEGMENT = ("SegmentIdentificationSequence", "ReferencedSegmentNumber")
_POSITION = ("PlanePositionSequence", "ImagePositionPatient")
_MOMENT = ("FrameContentSequence", "TemporalPositionIndex")


def encode_dicom_seg(labels: np.ndarray, scan: Scan, meaning: Meaning, reviewed: bool) -> bytes:
    """Encode a mask so that it refers to the very instances and frames that were segmented."""
    sources = source_planes(scan, "DICOM-SEG")
    first = sources[0].header
    planes = labels.reshape(-1, *labels.shape[-2:])
    segments = list(split_into_segments(planes, meaning).values())
    segments = segments or [Segment(meaning.classes[0].name)]

    made = new_instance(first, uid.SegmentationStorage, "SEG", uid.ExplicitVRLittleEndian)
    made.update(_fixed_tags(first, *planes.shape[1:]))
    made.SegmentSequence = [
        _description(number, segment, reviewed) for number, segment in enumerate(segments, start=1)
    ]
    headers = {source.header.SOPInstanceUID: source.header for source in sources}.values()
    instances = [instance_reference(header) for header in headers]
    made.SourceImageSequence = instances
    made.ReferencedSeriesSequence = [
        item(SeriesInstanceUID=first.SeriesInstanceUID, ReferencedInstanceSequence=instances)
    ]
    slices = scan.geometry.slices if scan.geometry else 1
    dimensions = [_SEGMENT]
    if scan.geometry:
        dimensions.append(_POSITION)
        made.FrameOfReferenceUID = frame_of_reference(first)
        made.PositionReferenceIndicator = first.get("PositionReferenceIndicator")
        made.SharedFunctionalGroupsSequence = [_shared_geometry(scan.geometry)]
    else:
        made.PatientOrientation = first.get("PatientOrientation")
        made.SharedFunctionalGroupsSequence = [Dataset()]
    if len(planes) > slices:
        dimensions.append(_MOMENT)
    _set_dimensions(made, dimensions)

    frames = _frames(segments, planes.shape[1:])
    groups = _plane_groups(sources)
    made.PerFrameFunctionalGroupsSequence = []
    for number, plane in frames:
        indices = {_SEGMENT: number, _POSITION: plane % slices + 1, _MOMENT: plane // slices + 1}
        content = item(DimensionIndexValues=[indices[dimension] for dimension in dimensions])
        if _MOMENT in dimensions:
            content.TemporalPositionIndex = indices[_MOMENT]
        own = item(
            FrameContentSequence=[content],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
        )
        own.update(groups[plane])
        made.PerFrameFunctionalGroupsSequence.append(own)
    made.NumberOfFrames = len(frames)
    made.add_new("PixelData", "OB", _packed_frames(frames, segments, planes.shape))
    return encoded(made)


def _fixed_tags(source: Dataset, rows: int, columns: int) -> Dataset:
    return item(
        ImageType=["DERIVED", "PRIMARY"],
        SegmentationType="BINARY",
        SegmentsOverlap="NO",
        ContentLabel="SEGMENTATION",
        ContentDescription=None,
        ContentCreatorName=None,
        LossyImageCompression=source.get("LossyImageCompression") or "00",
        Rows=rows,
        Columns=columns,
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        PixelRepresentation=0,
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
    )


def _description(number: int, segment: Segment, reviewed: bool) -> Dataset:
    label, text = label_and_description(segment)
    description = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=label,
        segmented_property_category=codes.SCT.Tissue,
        segmented_property_type=codes.SCT.Tissue,
        algorithm_type="SEMIAUTOMATIC" if reviewed else "AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            MAKER, codes.DCM.ArtificialIntelligence, version("napari-pmrseg")
        ),
        display_color=highdicom.color.CIELabColor.from_string(segment.colour or "grey"),
    )
    if text:
        description.SegmentDescription = text
    return description


def _shared_geometry(geometry: Geometry) -> Dataset:
    gap, *spacing = geometry.voxel_size
    thinnest = float((geometry.steps @ geometry.normal).min())
    is_even = geometry.slices > 1 and geometry.uneven_origins is None
    cosines = np.concatenate([unit(axis) * LPS for axis in geometry.affine[:3, :2].T])
    return item(
        PixelMeasuresSequence=highdicom.PixelMeasuresSequence(
            spacing, thinnest, gap if is_even else None
        ),
        PlaneOrientationSequence=highdicom.PlaneOrientationSequence("PATIENT", cosines.tolist()),
    )


def _set_dimensions(made: Dataset, dimensions: list[tuple[str, str]]) -> None:
    organization = uid.generate_uid()
    made.DimensionOrganizationSequence = [item(DimensionOrganizationUID=organization)]
    made.DimensionIndexSequence = [
        item(
            DimensionOrganizationUID=organization,
            FunctionalGroupPointer=tag_for_keyword(group),
            DimensionIndexPointer=tag_for_keyword(keyword),
        )
        for group, keyword in dimensions
    ]


def _plane_groups(sources: list[SourcePlane]) -> list[Dataset]:
    """Make the functional groups that say where each plane lies and what it was derived from."""
    is_mosaic = "MOSAIC" in image_type(sources[0].header)
    groups = []
    for source in sources:
        reference = source.reference()
        reference.SpatialLocationsPreserved = "NO" if is_mosaic else "YES"
        reference.PurposeOfReferenceCodeSequence = [
            highdicom.sr.CodedConcept.from_code(codes.DCM.SourceImageForImageProcessingOperation)
        ]
        derivation = item(
            DerivationCodeSequence=[
                highdicom.sr.CodedConcept.from_code(codes.DCM.SegmentationImageDerivation)
            ],
            SourceImageSequence=[reference],
        )
        groups.append(item(DerivationImageSequence=[derivation]))
        if source.origin is not None:
            position = (source.origin * LPS + 0.0).tolist()
            groups[-1].PlanePositionSequence = highdicom.PlanePositionSequence("PATIENT", position)
    return groups


def _frames(segments: list[Segment], plane_shape: tuple[int, ...]) -> list[tuple[int, int]]:
    """List each frame's segment number and plane. An empty mask still needs one frame."""
    frames = []
    for number, segment in enumerate(segments, start=1):
        for piece in segment.pieces:
            used = np.flatnonzero(piece.values.any((1, 2))) + piece.spans[0].start
            frames += [(number, plane) for plane in used.tolist()]
    if len(frames) > MAX_FRAMES or len(frames) * np.prod(plane_shape) >= 8 * MAX_BYTES:
        raise ImageError("The mask has too many parts for DICOM-SEG: choose NRRD or NIfTI.")
    return frames or [(1, 0)]


def _packed_frames(
    frames: list[tuple[int, int]], segments: list[Segment], shape: tuple[int, ...]
) -> bytes:
    # One frame's bits follow the last one's with no gap, so eight of them fill whole bytes.
    content = bytearray()
    for start in range(0, len(frames), 8):
        batch = frames[start : start + 8]
        bits = np.zeros((len(batch), *shape[1:]), bool)
        for frame, (number, plane) in zip(bits, batch, strict=True):
            for piece in segments[number - 1].pieces:
                slices, rows, columns = piece.spans
                frame[rows, columns] = piece.values[plane - slices.start]
        content += np.packbits(bits, bitorder="little").tobytes()
    return bytes(content) + bytes(len(content) % 2)
