"""Masks as DICOM-SEG, which refers to the very instances that were segmented."""

import io
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import highdicom
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

from pmrseg.core.errors import ImageError
from pmrseg.imaging.scan import Scan
from pmrseg.io.dicom.frames import frame_places, orientation
from pmrseg.io.dicom.header import frame_count, read_header

_MAKER = "PMR Segment"
# The standard wants these present, if only empty. Anonymisers often remove them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)

# It is about the source's tags, which we only copy, and it would print the patient's name.
warnings.filterwarnings("ignore", message=".*intended person name", module="highdicom")


def encode_dicom_seg(
    labels: np.ndarray, scan: Scan, classes: Sequence[str], reviewed: bool
) -> bytes:
    if scan.kind != "dicom":
        raise ImageError("DICOM-SEG needs a DICOM image to refer to: choose another format.")
    sources = [_as_source(read_header(path)) for path in scan.files]
    if sources[0].SOPClassUID.is_retired or sources[0].SOPClassUID.is_private:
        raise ImageError(
            "DICOM-SEG cannot refer to an outdated or private type of DICOM: choose TIFF or NIfTI."
        )
    placed = frame_places(sources[0])
    if labels.ndim > 2 and not placed:
        raise ImageError(
            "DICOM-SEG needs to know where each frame lies, and this file does not say: "
            "choose TIFF or NIfTI."
        )
    release = version("napari-pmrseg")
    count = max(int(labels.max()), len(classes), 1)
    names = [*classes, *(f"label {number}" for number in range(len(classes) + 1, count + 1))]
    algorithm = highdicom.AlgorithmIdentificationSequence(
        _MAKER, codes.DCM.ArtificialIntelligence, release
    )
    segments = [
        highdicom.seg.SegmentDescription(
            segment_number=number,
            segment_label=name.replace("\\", "/")[:64],  # a backslash would split the value
            segmented_property_category=codes.SCT.Tissue,
            segmented_property_type=codes.SCT.Tissue,
            algorithm_type="SEMIAUTOMATIC" if reviewed else "AUTOMATIC",
            algorithm_identification=algorithm,
        )
        for number, name in enumerate(names, start=1)
    ]
    segmentation = highdicom.seg.Segmentation(
        source_images=sources,
        pixel_array=labels.reshape(-1, *labels.shape[-2:]),
        segmentation_type="BINARY",
        segment_descriptions=segments,
        series_instance_uid=highdicom.UID(),
        series_number=9000,
        series_description=f"{_MAKER} (research use)",
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer=_MAKER,
        manufacturer_model_name=_MAKER,
        software_versions=release,
        device_serial_number="none",
        omit_empty_frames=bool(labels.any()),
        specific_character_set="ISO_IR 192",
    )
    shared = segmentation.SharedFunctionalGroupsSequence[0]
    if not placed and "PixelMeasuresSequence" in shared:
        del shared.PixelMeasuresSequence  # without a slice thickness, readers refuse it
    content = io.BytesIO()
    segmentation.save_as(content)
    return content.getvalue()


def _as_source(dataset: Dataset) -> Dataset:
    for keyword in _MAY_BE_EMPTY:
        if keyword not in dataset:
            setattr(dataset, keyword, None)
    for keyword, old_separator in (
        ("StudyDate", "."),
        ("PatientBirthDate", "."),
        ("StudyTime", ":"),
    ):
        if old_separator in (value := dataset.get(keyword) or ""):
            setattr(dataset, keyword, value.replace(old_separator, ""))
    if "FrameOfReferenceUID" not in dataset and frame_places(dataset):
        dataset.FrameOfReferenceUID = uid.generate_uid(entropy_srcs=[dataset.SeriesInstanceUID])
    return dataset


def is_segmentation(path: Path) -> bool:
    return bool(read_header(path).SOPClassUID == uid.SegmentationStorage)


def read_dicom_seg(path: Path, scan: Scan) -> np.ndarray:
    """Segment numbers on the grid of the scan that the file refers to."""
    segmentation = highdicom.seg.segread(path)
    sources = [read_header(source) for source in scan.files] if scan.kind == "dicom" else []
    instances = [source.SOPInstanceUID for source in sources]
    if not {*instances} & {instance for *_, instance in segmentation.get_source_image_uids()}:
        raise ImageError(f"{path.name} is a DICOM-SEG of other images.")
    if (frames := frame_count(sources[0])) > 1:
        labels = segmentation.get_pixels_by_source_frame(
            instances[0],
            range(1, frames + 1),
            combine_segments=True,
            assert_missing_frames_are_empty=True,
            ignore_spatial_locations=_same_plane(segmentation, sources[0]),
        )
    else:
        labels = segmentation.get_pixels_by_source_instance(
            instances,
            combine_segments=True,
            assert_missing_frames_are_empty=True,
            ignore_spatial_locations=_same_plane(segmentation, sources[0]),
        )
    return np.asarray(labels[0] if len(labels) == 1 else labels)


def _same_plane(segmentation: Dataset, source: Dataset) -> bool:
    """Many writers do not say that they kept the source's grid, so look for ourselves."""
    ours, theirs = orientation(source), orientation(segmentation)
    return ours is not None and theirs is not None and np.allclose(ours, theirs, atol=1e-3)
