"""Which format a file is in, and what to say about those that we do not read."""

from pathlib import Path
from typing import Literal

from pmrseg.core.errors import ImageError

type Kind = Literal["picture", "tiff", "dicom", "nifti", "nrrd"]

FORMAT_NAMES: dict[Kind, str] = {
    "picture": "PNG, JPEG, BMP, GIF or WebP",
    "tiff": "TIFF",
    "dicom": "DICOM",
    "nifti": "NIfTI",
    "nrrd": "NRRD",
}

NIFTI_SUFFIXES = (".nii", ".nii.gz")
SLICER_SUFFIX = ".seg.nrrd"
NRRD_SUFFIXES = (".nrrd", ".nhdr", SLICER_SUFFIX)
OME_SUFFIXES = (".ome.tif", ".ome.tiff")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_TIFF_SUFFIXES = (".tif", ".tiff", *OME_SUFFIXES)
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".ppm", ".pgm")
IMAGE_SUFFIXES = NIFTI_SUFFIXES + NRRD_SUFFIXES + _TIFF_SUFFIXES + _PICTURE_SUFFIXES

WHOLE_SLIDE = "a whole-slide image", "export a region of it as TIFF or PNG"
_HEIC = "a HEIC or AVIF photograph", "convert it to JPEG or PNG"
_VIDEO = "a video", "export its frames as PNG, or as one TIFF stack"
_CAMERA_RAW = "a camera's raw file", "convert it to TIFF or JPEG"
_MICROSCOPE = "a microscope's own format", "convert it to OME-TIFF"
_OTHER_VOLUME = "a MetaImage volume", "convert it to NIfTI or NRRD"
_UNREAD = {
    suffix: advice
    for advice, suffixes in {
        _HEIC: ".heic .heif .avif",
        _VIDEO: ".mp4 .m4v .mov .avi .mkv .wmv .mpg .mpeg .webm",
        WHOLE_SLIDE: ".svs .ndpi .mrxs .scn .vms .vsi .bif .isyntax .qptiff",
        _CAMERA_RAW: ".cr2 .cr3 .nef .arw .dng",
        _MICROSCOPE: ".czi .lif .nd2",
        _OTHER_VOLUME: ".mha .mhd",
    }.items()
    for suffix in suffixes.split()
}


def split_name(name: str) -> tuple[str, str]:
    """Split a file's name into its stem and, if it is one that we know, its extension."""
    known = [s for s in (*IMAGE_SUFFIXES, *DICOM_SUFFIXES) if name.lower().endswith(s)]
    suffix = max(known, key=len, default="")
    return name[: len(name) - len(suffix)], suffix


def refusal(path: Path, advice: tuple[str, str]) -> ImageError:
    """Make the error for a format that we do not read, from what it is and what to do."""
    return ImageError(f"{path.name} is {advice[0]}, which PMR Segment does not read: {advice[1]}.")


def kind_of(path: Path) -> Kind | None:
    """Tell a file's format, by its content first as files get renamed. Give None for no image."""
    if advice := _UNREAD.get(path.suffix.lower()):
        raise refusal(path, advice)
    with path.open("rb") as file:
        head = file.read(132)
    suffix = split_name(path.name)[1]
    if head[128:] == b"DICM" or suffix in DICOM_SUFFIXES:
        return "dicom"
    if not suffix:
        # Old scanners leave out the preamble, and start at an early tag of group 2 or 8.
        bare = head[:2] in (b"\x02\x00", b"\x08\x00") and b"1.2.840.10008" in head
        return "dicom" if bare else None
    if suffix in NRRD_SUFFIXES:
        return "nrrd"
    if suffix in NIFTI_SUFFIXES:
        return "nifti"
    if head[4:8] == b"ftyp":
        raise refusal(path, _HEIC)
    return "tiff" if head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+") else "picture"


def is_ours(path: Path) -> bool:
    """Say whether we should take a dropped path, if only to say why it cannot be read."""
    if path.is_dir():
        return path.suffix != ".zarr"
    # Other plugins read these, so napari may well know what to do.
    if _UNREAD.get(path.suffix.lower()) in (_MICROSCOPE, _OTHER_VOLUME):
        return False
    try:
        return kind_of(path) is not None
    except ImageError, OSError:
        return True
