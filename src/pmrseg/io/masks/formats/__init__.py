"""The formats of mask files, and the list of those that we write."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    """A format in which masks are written."""

    title: str
    ending: str  # of the files that we name
    extensions: tuple[str, ...] = ()  # that ask for it


FORMATS = {
    "png": Format("PNG", ".png", (".png",)),
    "tiff": Format("TIFF", ".tif", (".tif", ".tiff")),
    "nifti": Format("NIfTI", ".nii.gz", (".nii", ".nii.gz")),
    "nrrd": Format("NRRD (3D Slicer)", ".seg.nrrd", (".nrrd",)),
    "dicom-seg": Format("DICOM-SEG", ".dcm", (".dcm",)),
    "rtstruct": Format("RTSTRUCT", "_rtstruct.dcm", ("rtstruct.dcm",)),
    "stl": Format("STL", ".stl", (".stl",)),
    "overlay": Format("Overlay", "_overlay.png"),
}
