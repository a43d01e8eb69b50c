"""DICOM-SEG and RTSTRUCT, as other programs write them and for any image that scanners write."""

import highdicom
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from pydicom import uid
from skimage.measure import points_in_poly

import pmrseg
from dicom_samples import (
    dicom_seg,
    save_dicom,
    save_enhanced,
    save_mosaic,
    save_rtstruct,
    save_series,
    square,
)
from pmrseg.io.listing import list_cases
from pmrseg.io.masks.formats.contours import fill, trace
from pmrseg.io.pairing import pair_masks
from samples import dice, shared

BLANK = np.zeros((6, 32, 32), np.uint8)
LESION = BLANK.copy()
LESION[1:6, 10:20, 10:20] = 1  # 1 ml
ODD = LESION.copy()
ODD[2, 3:6, 20:29] = 1  # no flip leaves it the same


@pytest.fixture
def sources(tmp_path):
    return save_series(tmp_path / "ct", BLANK)


def read_back(tmp_path, made, labels=None):
    made.save_as(tmp_path / "seg.dcm")
    return pmrseg.read_mask(tmp_path / "seg.dcm", pmrseg.read_image(tmp_path / "ct"), labels)


def on_grid(sources, pixels, origins, spacing=(1, 1), gap=2, orientation=(1, 0, 0, 0, 1, 0)):
    return dicom_seg(
        sources,
        np.ascontiguousarray(pixels),
        ["lesion"],
        plane_positions=[highdicom.PlanePositionSequence("PATIENT", each) for each in origins],
        plane_orientation=highdicom.PlaneOrientationSequence("PATIENT", orientation),
        pixel_measures=highdicom.PixelMeasuresSequence(spacing, gap, gap),
    )


def without_references(sources):
    made = dicom_seg(sources, ODD, ["lesion"])
    for groups in made.PerFrameFunctionalGroupsSequence:
        del groups.DerivationImageSequence
    return made


SEGS = {
    "label map": lambda s: dicom_seg(s, ODD, ["lesion"], "LABELMAP"),
    "fractional": lambda s: dicom_seg(s, 0.2 + 0.7 * ODD[..., None], ["lesion"], "FRACTIONAL"),
    "unreferenced": without_references,
    "cropped": lambda s: on_grid(s, ODD[1:, 3:20, 10:], [(10, 3, 2 * n) for n in range(1, 6)]),
    "padded": lambda s: on_grid(s, np.pad(ODD, 2), [(-2, -2, 2 * n - 4) for n in range(10)]),
    "flipped": lambda s: on_grid(
        s, ODD[:, ::-1], [(0, 31, 2 * n) for n in range(6)], orientation=(1, 0, 0, 0, -1, 0)
    ),
    "finer": lambda s: on_grid(
        s,
        np.kron(ODD, np.ones((2, 2, 2), np.uint8)),
        [(-0.25, -0.25, n - 0.5) for n in range(12)],
        (0.5, 0.5),
        gap=1,
    ),
    "shifted": lambda s: on_grid(s, ODD, [(0.3, -0.4, 2 * n + 0.9) for n in range(6)]),
    "coronal": lambda s: on_grid(
        s, ODD.swapaxes(0, 1), [(0, n, 0) for n in range(32)], (2, 1), 1, (1, 0, 0, 0, 0, 1)
    ),
}


@pytest.mark.parametrize("kind", SEGS)
def test_a_seg_is_placed_by_position(tmp_path, sources, kind):
    found = read_back(tmp_path, SEGS[kind](sources))
    np.testing.assert_array_equal(found.labels, ODD)
    assert found.classes.names == ("lesion",)
    assert [case.name for case in list_cases([tmp_path]).cases] == ["ct"]


def test_a_seg_of_thicker_slices_fills_the_thin_ones(tmp_path, sources):
    found = read_back(tmp_path, on_grid(sources, LESION[1:3], [(0, 0, 1), (0, 0, 5)], gap=4))
    assert found.labels.sum((1, 2)).tolist() == [100, 100, 100, 100, 0, 0]


def test_slices_that_were_left_out_stay_empty(tmp_path, sources):
    sparse = LESION * np.array([0, 1, 0, 1, 0, 1], np.uint8)[:, None, None]
    found = read_back(tmp_path, dicom_seg(sources, sparse, ["lesion"]))
    np.testing.assert_array_equal(found.labels, sparse)


def test_what_misses_the_image_is_told_or_refused(tmp_path, sources):
    found = read_back(tmp_path, on_grid(sources, LESION, [(17, 0, 2 * n) for n in range(6)]))
    assert found.labels.sum() == 250 and "50% of the mask lies outside" in found.warnings[0]
    with pytest.raises(pmrseg.PmrsegError, match="elsewhere in the patient"):
        read_back(tmp_path, on_grid(sources, LESION, [(0, 0, 2 * n + 99) for n in range(6)]))
    others = save_series(tmp_path / "other", BLANK, who="b")
    with pytest.raises(pmrseg.PmrsegError, match="DICOM-SEG of other images"):
        read_back(tmp_path, dicom_seg(others, LESION, ["lesion"]))


def test_the_smaller_of_overlapping_segments_keeps_the_voxels(tmp_path, sources):
    tumour = BLANK.copy()
    tumour[2:4, 12:17, 12:17] = 1
    made = dicom_seg(sources, np.stack([tumour, LESION], -1), ["tumour", "organ"])
    found = read_back(tmp_path, made)
    assert np.bincount(found.labels.ravel())[1:].tolist() == [50, 450]
    assert "overlap in 50 voxels" in found.warnings[0] and found.parents == {"tumour": "organ"}

    alone = read_back(tmp_path, made, pmrseg.MaskOptions(values={"Tumour": "background"}))
    np.testing.assert_array_equal(alone.labels, LESION)
    assert (alone.classes.names, alone.warnings) == (("organ",), ())


def test_segments_meet_by_name_and_files_by_reference(tmp_path):
    (tmp_path / "masks").mkdir()
    for who, names, file in (("a", ["cyst", "tumour"], "b.dcm"), ("b", ["Tumour"], "a.dcm")):
        sources = save_series(tmp_path / "images" / who, BLANK, who=who)
        dicom_seg(sources, LESION * np.uint8(len(names)), names).save_as(tmp_path / "masks" / file)
    study = pmrseg.measure_files(tmp_path / "images", tmp_path / "out", masks=tmp_path / "masks")
    for sheet in study.sheets:
        assert {row["class"]: row["volume_ml"] for row in sheet.found.classes} == {
            "cyst": 0,
            "tumour": pytest.approx(1),
        }
    assert len(study.sheets) == 2


def test_a_seg_finds_its_own_echo(tmp_path):
    first = save_series(tmp_path / "1", BLANK, EchoNumbers=1)
    second = save_series(tmp_path / "2", BLANK, EchoNumbers=2)
    assert first[0].SeriesInstanceUID == second[0].SeriesInstanceUID
    dicom_seg(second, LESION, ["lesion"]).save_as(tmp_path / "seg.dcm")
    listing = list_cases([tmp_path])
    ((image, _),) = pair_masks(listing.cases, listing.masks).pairs
    assert image.name == "2"


def jittered(path):
    for n in range(6):
        tags = {"ImageOrientationPatient": [1, 0, round(n * 1e-7, 7), 0, 1, 0]}
        save_dicom(
            path / f"{n}", BLANK[n], ImagePositionPatient=[0, 0, n], PixelSpacing=[1, 1], **tags
        )


IMAGES = {
    "enhanced": lambda p: save_enhanced(p, BLANK, [(0, 0, 2 * n) for n in (3, 0, 1, 5, 4, 2)]),
    "volumes": lambda p: save_enhanced(
        p, BLANK, [(0, 0, n // 2) for n in range(6)], moments=[1, 2] * 3
    ),
    "empty thickness": lambda p: save_series(p, BLANK, SliceThickness=None),
    "no thickness": lambda p: save_series(p, BLANK, SliceThickness=...),
    "anonymised": lambda p: save_series(p, BLANK, PatientName=..., StudyID=..., StudyDate=...),
    "jitter": jittered,
    "mosaic": lambda p: save_mosaic(p, np.zeros((7, 32, 32))),
    "cine": lambda p: save_dicom(p, BLANK, SOPClassUID=uid.UltrasoundMultiFrameImageStorage),
    "odd size": lambda p: save_series(p, BLANK[:, :31, :29]),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_any_dicom_image_gets_a_seg_that_highdicom_reads(tmp_path, kind):
    IMAGES[kind](tmp_path / "image")
    scan = pmrseg.read_image(tmp_path / "image")
    mask = np.random.default_rng(0).integers(0, 3, scan.mask_shape, np.uint8)
    pmrseg.write_mask(tmp_path / "seg.dcm", mask, scan, classes=["a", "b"])
    np.testing.assert_array_equal(pmrseg.read_mask(tmp_path / "seg.dcm", scan).labels, mask)

    written, planes = (
        highdicom.seg.segread(tmp_path / "seg.dcm"),
        mask.reshape(-1, *mask.shape[-2:]),
    )
    instances = [pydicom.dcmread(path).SOPInstanceUID for path in scan.files]
    if kind == "mosaic":
        found = written.get_volume(combine_segments=True).array[::-1]
    elif len(instances) > 1:
        found = written.get_pixels_by_source_instance(instances, combine_segments=True)
    else:
        frames = (scan.stored_frames.ravel() + 1).tolist()
        found = written.get_pixels_by_source_frame(instances[0], frames, combine_segments=True)
    np.testing.assert_array_equal(found, planes)


@pytest.mark.parametrize("name", ["seg.dcm", "rtstruct.dcm"])
def test_an_export_belongs_to_the_same_patient(tmp_path, name):
    save_series(tmp_path / "ct", BLANK, SpecificCharacterSet="ISO_IR 100", PatientName="Sørensen^Å")
    pmrseg.write_mask(tmp_path / name, LESION, pmrseg.read_image(tmp_path / "ct"))
    written, source = (pydicom.dcmread(tmp_path / each) for each in (name, "ct/0.dcm"))
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "FrameOfReferenceUID"):
        assert written.get(keyword) == source.get(keyword)


def test_a_radiographs_seg_says_which_way_it_faces(tmp_path):
    save_dicom(tmp_path / "a.dcm", BLANK[0], Modality="DX", PatientOrientation=["L", "F"])
    pmrseg.write_mask(tmp_path / "seg.dcm", LESION[1], pmrseg.read_image(tmp_path / "a.dcm"))
    assert pydicom.dcmread(tmp_path / "seg.dcm").PatientOrientation == ["L", "F"]


def test_an_rtstruct_has_holes_and_names_what_it_leaves_out(tmp_path, sources):
    ring = [square(first, last, 2) for first, last in ((9.5, 19.5), (12.5, 14.5), (9.5, 19.5))]
    on_centres = [square(2, 4, 4)]
    structures = {"ring": ring, "iso": [[(1, 1, 0)]], "box": on_centres, "empty": []}
    path = save_rtstruct(tmp_path / "rt.dcm", structures)
    found = pmrseg.read_mask(path, pmrseg.read_image(tmp_path / "ct"))
    assert found.classes.names == ("ring", "box", "empty")
    assert np.bincount(found.labels.ravel())[1:].tolist() == [96, 9]
    assert found.warnings == ("Points and lines are left out: iso.",)


def test_an_rtstruct_lies_on_another_series_of_the_same_patient(tmp_path):
    origins = [(0, n, 0) for n in range(32)]
    save_series(tmp_path / "mr", np.zeros((32, 12, 32)), origins, (1, 0, 0, 0, 0, 1))
    contours = [square(9.5, 19.5, z + 0.5) for z in range(2, 12, 2)]
    path = save_rtstruct(tmp_path / "rt.dcm", {"lesion": contours})
    found = pmrseg.read_mask(path, pmrseg.read_image(tmp_path / "mr"))
    assert found.labels.sum() == found.labels[12:22, 2:12, 10:20].sum() == 1000


def test_an_rtstruct_is_named_wherever_it_cannot_be_used(tmp_path, sources):
    path = save_rtstruct(tmp_path / "masks/rt.dcm", {"lesion": [square(1, 9, 2)]}, who="b")
    with pytest.raises(pmrseg.PmrsegError, match=r"rt\.dcm is in RTSTRUCT format"):
        pmrseg.measure_files(tmp_path / "ct", tmp_path / "out", masks=path.parent)
    with pytest.raises(pmrseg.PmrsegError, match="is an RTSTRUCT, which is a mask"):
        pmrseg.read_image(path)


@given(arrays(bool, (9, 11)))
def test_contours_enclose_exactly_their_pixels(inside):
    polygons, centres = trace(inside), np.argwhere(np.ones_like(inside))
    if polygons:
        np.testing.assert_array_equal(fill(polygons, inside.shape), inside)
    # To a reader that adds contours up, each pixel is in exactly one.
    times = sum(points_in_poly(centres + 1e-3, polygon) for polygon in polygons)
    assert np.all(times == inside.ravel())


@pytest.mark.parametrize("image", ["ct", "CT_image.nii.gz"])
def test_a_real_rtstruct_agrees_with_its_nifti_twin(image):
    folder = shared("exchange/rtstruct")
    scan = pmrseg.read_image(folder / image)
    found = pmrseg.read_mask(folder / "rtstruct.dcm", scan)
    assert (found.classes.names, found.classes.colours) == (("GTV_Mass_CT",), ("#ff0000",))
    assert dice(found.labels, pmrseg.read_mask(folder / "CT_mask.nii.gz", scan).labels) > 0.99
