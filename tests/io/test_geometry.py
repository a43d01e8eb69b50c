"""Exported masks, read back by ITK: each labelled voxel must lie where its image's voxel does."""

import itertools

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

import pmrseg
from pmrseg.io.listing import list_cases
from pmrseg.io.pairing import pair_masks
from samples import dicom_series, phantom, save

OBLIQUE = Rotation.from_euler("xyz", [10, -15, 20], degrees=True).as_matrix()
ORIENTATIONS = {
    "axial": (1, 0, 0, 0, 1, 0),
    "prone": (-1, 0, 0, 0, -1, 0),
    "sagittal": (0, 1, 0, 0, 0, -1),
    "oblique": tuple(OBLIQUE[:2].ravel()),
}


def segmented(path):
    """The phantom's labels are its own grey values, in hundreds."""
    scan = pmrseg.read_image(path)
    return (scan.pixels // 100).astype(np.uint8), scan


def assert_lies_on(mask_path, image):
    mask = SimpleITK.ReadImage(mask_path)
    resampled = SimpleITK.Resample(mask, image, interpolator=SimpleITK.sitkNearestNeighbor)
    wanted = SimpleITK.GetArrayFromImage(image) // 100
    assert wanted.any()
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(resampled), wanted)


def read_back(path, scan):
    return pmrseg.read_mask(path, scan).labels


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_dicom_series_to_nifti_and_back(tmp_path, orientation):
    folder = dicom_series(tmp_path / "ct", phantom() * 100, ORIENTATIONS[orientation])
    mask, scan = segmented(folder)
    np.testing.assert_array_equal(mask, phantom())
    pmrseg.write_mask(tmp_path / "mask.nii.gz", mask, scan)
    image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    assert_lies_on(tmp_path / "mask.nii.gz", image)
    np.testing.assert_array_equal(read_back(tmp_path / "mask.nii.gz", scan), mask)


def test_a_tilted_gantry_keeps_each_slices_place(tmp_path):
    mask, scan = segmented(dicom_series(tmp_path / "ct", phantom() * 100, step=(0, 1, 2.5)))
    pmrseg.write_mask(tmp_path / "mask.nii", mask, scan)
    place = nibabel.load(tmp_path / "mask.nii").affine @ [0, 0, 4, 1]
    assert place[:3] == pytest.approx([30, -16, 110])


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, -1)])
def test_nifti_keeps_its_own_grid_and_is_shown_axially(tmp_path, order, signs):
    affine = nibabel.affines.from_matvec(OBLIQUE * [0.8, 0.5, 2.5], [9, -8, 7])
    upright = nibabel.Nifti1Image(phantom().T * np.int16(100), affine)
    upright.as_reoriented(np.column_stack([order, signs])).to_filename(tmp_path / "in.nii.gz")
    mask, scan = segmented(tmp_path / "in.nii.gz")
    np.testing.assert_array_equal(mask, phantom()[:, ::-1, ::-1])
    assert scan.directions == ("L", "P")

    pmrseg.write_mask(tmp_path / "mask.nii.gz", mask, scan)
    source, written = (nibabel.load(tmp_path / name) for name in ("in.nii.gz", "mask.nii.gz"))
    assert written.shape == source.shape
    np.testing.assert_array_equal(written.affine, source.affine)
    assert_lies_on(tmp_path / "mask.nii.gz", SimpleITK.ReadImage(tmp_path / "in.nii.gz"))


def test_a_mask_from_elsewhere_in_space_is_refused(tmp_path):
    for name, shift in (("in.nii", 0), ("mask.nii", 3)):
        affine = nibabel.affines.from_matvec(np.eye(3), [shift, 0, 0])
        nibabel.Nifti1Image(phantom(), affine).to_filename(tmp_path / name)
    scan = pmrseg.read_image(tmp_path / "in.nii")
    assert scan.spacing_mm is None, "steps of 1 with no unit are no calibration"
    with pytest.raises(pmrseg.PmrsegError, match="affines differ"):
        read_back(tmp_path / "mask.nii", scan)


@pytest.mark.parametrize("orientation", ORIENTATIONS)
@pytest.mark.parametrize("depths", [None, [0, 1, 2, 7, 8]])
def test_dicom_seg_refers_to_its_sources(tmp_path, orientation, depths):
    folder = dicom_series(
        tmp_path / "ct", phantom() * 100, ORIENTATIONS[orientation], depths=depths
    )
    mask, scan = segmented(folder)
    pmrseg.write_mask(tmp_path / "any name.dcm", mask, scan, classes=["Læsion 肺"])

    # Plain pydicom, and not highdicom, which wrote it.
    sources = {d.SOPInstanceUID: d for d in map(pydicom.dcmread, folder.iterdir())}
    written, voxels = pydicom.dcmread(tmp_path / "any name.dcm"), 0
    assert [s.SegmentLabel for s in written.SegmentSequence] == ["Læsion 肺", "class 2"]
    for frame, groups in zip(
        written.pixel_array, written.PerFrameFunctionalGroupsSequence, strict=True
    ):
        reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[reference.ReferencedSOPInstanceUID]
        label = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        assert groups.PlanePositionSequence[0].ImagePositionPatient == source.ImagePositionPatient
        np.testing.assert_array_equal(frame, source.pixel_array == 100 * label)
        voxels += frame.sum()
    assert voxels == np.count_nonzero(mask)

    listed = list_cases([tmp_path]).cases, list_cases([tmp_path / "any name.dcm"]).cases
    ((_, paired),) = pair_masks(*listed).pairs
    np.testing.assert_array_equal(read_back(paired.files[0], scan), mask)


def test_uneven_gaps_get_no_invented_geometry(tmp_path):
    _, scan = segmented(dicom_series(tmp_path / "ct", phantom() * 100, depths=[0, 1, 2, 4, 5]))
    assert scan.spacing_mm == (None, 0.5, 0.8) and "uneven" in scan.warnings[0]
    assert scan.geometry.depths - 100 == pytest.approx([0, 2.5, 5, 10, 12.5])


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_pictures_are_visible_and_keep_300_labels(tmp_path, suffix):
    scan = pmrseg.read_image(save(tmp_path / "in.png", np.zeros((7, 43), np.uint8)))
    many = np.arange(301).reshape(7, 43)
    for name, mask, stored in (("one", many > 9, (many > 9) * 255), ("many", many, many)):
        pmrseg.write_mask(tmp_path / (name + suffix), mask, scan)
        written = SimpleITK.ReadImage(tmp_path / (name + suffix))
        np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(written), stored)
    np.testing.assert_array_equal(read_back(tmp_path / f"many{suffix}", scan), many)


def test_nothing_is_overwritten_unasked_and_an_image_never(tmp_path):
    scan = pmrseg.read_image(save(tmp_path / "in.png", np.zeros((4, 4), np.uint8)))
    (tmp_path / "old.png").write_bytes(b"old")
    with pytest.raises(pmrseg.PmrsegError, match="exists already"):
        pmrseg.write_mask(tmp_path / "old.png", scan.pixels, scan)
    with pytest.raises(pmrseg.PmrsegError, match="never replaced"):
        pmrseg.write_mask(tmp_path / "in.png", scan.pixels, scan, overwrite=True)
    assert (tmp_path / "old.png").read_bytes() == b"old"
