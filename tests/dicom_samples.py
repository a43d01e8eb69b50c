"""Simulated DICOM files of the kinds that scanners and other programs write."""

import highdicom
import numpy as np
import pydicom
from pydicom import uid
from pydicom.sr.codedict import codes

from pmrseg.io.dicom.header import item
from samples import dicom_slice

AXIAL = (1, 0, 0, 0, 1, 0)
_PATIENT = dict.fromkeys(
    ["PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"], ""
) | {"StudyDate": "20200101", "StudyTime": "120000"}


def uids_of(who):
    names = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
    return {name: uid.generate_uid(entropy_srcs=[who, name]) for name in names}


def save_dicom(path, pixels, who="a", **tags):
    """A tag that is given as ... is left out."""
    tags = _PATIENT | uids_of(who) | {"PatientID": who, "SeriesNumber": 2} | tags
    dataset = dicom_slice(pixels, **{key: value for key, value in tags.items() if value is not ...})
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return pydicom.dcmread(path)


def decimals(vector):
    return [round(float(each), 7) for each in vector]


def save_series(folder, volume, origins=None, orientation=AXIAL, spacing=(1, 1), who="a", **tags):
    """By default the voxels are 1 x 1 x 2 mm, and the first is at the origin."""
    origins = [(0, 0, 2 * n) for n in range(len(volume))] if origins is None else origins
    geometry = {
        "ImageOrientationPatient": decimals(orientation),
        "PixelSpacing": decimals(spacing),
        "SliceThickness": 2,
    }
    return [
        save_dicom(
            folder / f"{n}.dcm",
            pixels,
            who,
            **geometry | {"ImagePositionPatient": decimals(origin), "InstanceNumber": n + 1} | tags,
        )
        for n, (pixels, origin) in enumerate(zip(volume, origins, strict=True))
    ]


def save_enhanced(path, frames, origins, orientation=AXIAL, spacing=(1, 1), moments=None, **tags):
    """With every functional group in each frame's own item, as Siemens and Philips write them."""
    groups = [
        item(
            PixelMeasuresSequence=[item(PixelSpacing=decimals(spacing), SliceThickness=2)],
            PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(orientation))],
            PlanePositionSequence=[item(ImagePositionPatient=decimals(origin))],
            FrameContentSequence=[item(TemporalPositionIndex=moments[n] if moments else 1)],
        )
        for n, origin in enumerate(origins)
    ]
    own = {"SOPClassUID": uid.EnhancedMRImageStorage, "Modality": "MR"} | tags
    return save_dicom(
        path,
        frames,
        SharedFunctionalGroupsSequence=[item()],
        PerFrameFunctionalGroupsSequence=groups,
        **own,
    )


def save_mosaic(path, volume):
    """Up to nine slices of 1 x 1 x 2 mm, side by side."""
    tiles = np.zeros((9, *volume.shape[1:]), int)
    tiles[: len(volume)] = volume
    picture = np.block([list(row) for row in tiles.reshape(3, 3, *volume.shape[1:])])
    dataset = save_dicom(
        path,
        picture,
        SOPClassUID=uid.MRImageStorage,
        Modality="MR",
        ImageType=["ORIGINAL", "PRIMARY", "M", "MOSAIC"],
        ImageOrientationPatient=list(AXIAL),
        ImagePositionPatient=[0, 0, 0],
        PixelSpacing=[1, 1],
        SliceThickness=2,
    )
    dataset.private_block(0x0019, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", len(volume))
    dataset.save_as(path)


def dicom_seg(sources, pixels, names, kind="BINARY", **options):
    """A DICOM-SEG as highdicom makes it."""
    described = [
        highdicom.seg.SegmentDescription(n, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for n, name in enumerate(names, start=1)
    ]
    made_by = ["Made", "Made", "1", "1"]
    return highdicom.seg.Segmentation(
        sources,
        pixels,
        kind,
        described,
        highdicom.UID(),
        9,
        highdicom.UID(),
        1,
        *made_by,
        **options,
    )


def save_rtstruct(path, structures, who="a"):
    """`structures` has a list of (n, 3) LPS contours for each name. It refers to no instance."""
    dataset = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        StructureSetROISequence=[],
        ROIContourSequence=[],
    )
    coordinates = uids_of(who)["FrameOfReferenceUID"]
    for number, (name, contours) in enumerate(structures.items(), start=1):
        dataset.StructureSetROISequence.append(
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=coordinates)
        )
        drawn = [
            item(
                ContourGeometricType="CLOSED_PLANAR" if len(points) > 1 else "POINT",
                ContourData=decimals(np.ravel(points)),
            )
            for points in contours
        ]
        dataset.ROIContourSequence.append(item(ReferencedROINumber=number, ContourSequence=drawn))
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def square(first, last, z):
    return [(first, first, z), (last, first, z), (last, last, z), (first, last, z)]
