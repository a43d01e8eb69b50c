"""The DICOM images that a DICOM-SEG or an RTSTRUCT refers to, and the tags that both share."""

import io
import warnings
from dataclasses import dataclass
from importlib.metadata import version

import highdicom
import numpy as np
from pydicom import Dataset, uid

from pmrseg.core.errors import ImageError
from pmrseg.imaging.scan import Scan
from pmrseg.io.dicom.frames import frame_places
from pmrseg.io.dicom.header import frame_count, image_type, item, read_header
from pmrseg.io.dicom.references import References
from pmrseg.io.masks.formats.segments import Segment

MAKER = "PMR Segment"
_OBJECT_OF, _FULL_NAME = "An object of the class: ", "Full name: "
_PAST_THE_STUDY = 0x00500000  # no tag of a patient or a study comes later
_LONGEST_LABEL = 64  # bytes


@dataclass(frozen=True)
class SourcePlane:
    """The file and the frame that one plane of a scan came from."""

    header: Dataset
    frame: int
    origin: np.ndarray | None  # the centre of its first pixel, in RAS

    def reference(self) -> Dataset:
        """Make the item by which another file refers to this plane."""
        reference = instance_reference(self.header)
        if frame_count(self.header) > 1:
            reference.ReferencedFrameNumber = self.frame + 1
        return reference


def instance_reference(header: Dataset) -> Dataset:
    """Make the item by which another file refers to a whole file."""
    return item(
        ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID
    )


def source_planes(scan: Scan, format: str) -> list[SourcePlane]:
    """List where each of a scan's planes is stored, in the order of `scan.planes()`."""
    if scan.kind != "dicom" or scan.stored_frames is None:
        raise ImageError(f"{format} needs a DICOM image to refer to: choose another format.")
    if scan.stored_frames.shape != scan.mask_shape[:-2]:
        raise ImageError(f"{format} cannot refer to frames that are read as channels.")
    stored = []
    for header in map(read_header, scan.files):
        # The file's own positions are exact, where the affine has evened out their rounding.
        places = frame_places(header) if scan.geometry else None
        for frame in range(frame_count(header)):
            stored.append(SourcePlane(header, frame, places[frame].origin if places else None))
    if scan.geometry and "MOSAIC" in image_type(stored[0].header) and len(stored) == 1:
        return [SourcePlane(stored[0].header, 0, origin) for origin in scan.geometry.origins]
    return [stored[frame] for frame in scan.stored_frames.flat]


def closeness(mask: Dataset, scan: Scan, name: str, format: str) -> int:
    """Rate how surely a file was drawn on a scan, and refuse one that belongs to other images."""
    references = References.of_mask(mask)
    if scan.kind != "dicom" or references == References():
        return 0
    rating = references.closeness(References.of_image(scan.files))
    if not rating:
        raise ImageError(f"{name} is {format} of other images.")
    return rating


def new_instance(source: Dataset, sop_class: str, modality: str, syntax: str) -> Dataset:
    """Begin a file in a new series of the same patient and study as `source`."""
    if not all(source.get(f"{level}InstanceUID") for level in ("Study", "Series", "SOP")):
        raise ImageError("The image has lost the UIDs by which a DICOM file could refer to it.")
    made = highdicom.SOPClass(
        study_instance_uid=source.StudyInstanceUID,
        series_instance_uid=uid.generate_uid(),
        series_number=9000,
        sop_instance_uid=uid.generate_uid(),
        sop_class_uid=sop_class,
        instance_number=1,
        modality=modality,
        manufacturer=MAKER,
        transfer_syntax_uid=syntax,
        series_description=f"{MAKER} (research use)",
        manufacturer_model_name=MAKER,
        software_versions=version("napari-pmrseg"),
        device_serial_number="none",
        specific_character_set="ISO_IR 192",
    )
    with warnings.catch_warnings(action="ignore"):  # about the source's tags, which we only copy
        # highdicom knows no outdated or private type of image, and every type has these tags.
        plain = source[:_PAST_THE_STUDY]
        plain.add_new("SOPClassUID", "UI", uid.SecondaryCaptureImageStorage)
        made.copy_patient_and_study_information(plain)
        for keyword, old_mark in (
            ("StudyDate", "."),
            ("PatientBirthDate", "."),
            ("StudyTime", ":"),
        ):
            if old_mark in str(made.get(keyword) or ""):
                setattr(made, keyword, str(made.get(keyword)).replace(old_mark, ""))
    return made


def frame_of_reference(source: Dataset) -> str:
    """Name the coordinates of a placed image, even if an anonymiser removed their UID."""
    stated = source.get("FrameOfReferenceUID")
    return str(stated or uid.generate_uid(entropy_srcs=[source.SeriesInstanceUID]))


def encoded(dataset: Dataset) -> bytes:
    """Give the content of a file."""
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()


def label_and_description(segment: Segment) -> tuple[str, str]:
    """Fit a segment's name into DICOM's short label, and put the rest into its description."""
    label = " ".join(segment.name.replace("\\", "/").split())  # a backslash would split the value
    label = label.encode(errors="replace")[:_LONGEST_LABEL].decode(errors="ignore")
    description = ""
    if segment.object_of:
        description = _OBJECT_OF + segment.object_of
    elif label != segment.name:
        description = _FULL_NAME + segment.name
    return label, description[:1024]


def described_segment(label: object, description: object, colour: str | None) -> Segment:
    """Make a segment from the texts that `label_and_description`, or another program, wrote."""
    name, text = str(label or ""), str(description or "")
    if text.startswith(_OBJECT_OF):
        return Segment(name, colour, text.removeprefix(_OBJECT_OF))
    if text.startswith(_FULL_NAME) and text.removeprefix(_FULL_NAME)[:1] == name[:1]:
        name = text.removeprefix(_FULL_NAME)
    return Segment(name, colour)
