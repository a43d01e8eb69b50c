import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.fileset import FileSet

import pmrseg
from pmrseg.core.case import Case
from pmrseg.io.listing import list_cases, with_unique_stems
from pmrseg.io.pairing import masks_among, pair_masks
from samples import dicom_series, phantom


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")
    return list_cases([folder])


def test_odd_names_are_cases_and_litter_is_not(tmp_path):
    folder = tmp_path / "København 眼底 [1]"
    folder.mkdir()
    FileSet().write(folder)
    listing = touch(
        folder,
        *("a.png", "a.jpg", "IMG.JPG", "b10.png", "b9.png", "sub/a.png", "chest.nii.gz"),
        *("._a.png", ".DS_Store", "Thumbs.db", "report.pdf", "__MACOSX/a.png"),
        *("pmrseg-work/cases/a.png/mask.tif", "film.mov"),
    )
    assert (folder / "DICOMDIR").exists()
    stems = ["a.jpg", "a.png", "b9", "b10", "chest", "IMG", "sub/a"]
    assert [case.stem for case in listing.cases] == stems
    assert len(listing.problems) == 1 and "film.mov is a video" in listing.problems[0]


def test_a_loop_of_links_ends(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    assert len(touch(tmp_path, "a.png").cases) == 1


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "A", "a.png", "a.png (2)"]), st.sampled_from([".png", ".jpg"])
        )
    )
)
def test_no_two_cases_share_a_mask(names):
    cases = with_unique_stems(
        [Case((Path("a"),), stem + suffix, stem, "") for stem, suffix in names]
    )
    assert len({case.stem.casefold() for case in cases}) == len(names)


def test_several_series_in_one_folder_are_separate_cases(tmp_path):
    folder = tmp_path / "study"
    dicom_series(folder, phantom(), prefix="A", SeriesNumber=2)
    dicom_series(folder, phantom()[:3], prefix="B", SeriesNumber=3, SeriesInstanceUID="1.2.9")
    dicom_series(folder, phantom()[:1], (0, 1, 0, 0, 0, -1), prefix="scout", SeriesNumber=2)
    found = {case.stem: len(case.files) for case in list_cases([tmp_path]).cases}
    assert found == {"study_series2": 5, "study_series3": 3, "study/scout1": 1}


@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian],
)
def test_a_series_is_found_in_any_encoding_behind_a_long_header(tmp_path, syntax):
    for path in dicom_series(tmp_path, phantom()).iterdir():
        dataset = pydicom.dcmread(path)
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.ReferencedImageSequence = [pydicom.Dataset() for _ in range(600)]
        dataset["ReferencedImageSequence"].is_undefined_length = True
        for item in dataset.ReferencedImageSequence:
            item.ReferencedSOPInstanceUID = uid.generate_uid()
        dataset.save_as(path)
    np.testing.assert_array_equal(pmrseg.read_image(tmp_path).pixels, phantom())


def test_echoes_are_not_interleaved_and_keys_survive_a_rename(tmp_path):
    for echo, prefix in ((1, "Z"), (2, "A")):
        dicom_series(tmp_path / "mr", phantom(), prefix=prefix, EchoNumbers=echo)
    cases = list_cases([tmp_path / "mr"]).cases
    assert [{file.name[0] for file in case.files} for case in cases] == [{"Z"}, {"A"}]
    moved = list_cases([shutil.move(tmp_path / "mr", tmp_path / "other")]).cases
    assert [case.key for case in moved] == [case.key for case in cases]
    assert cases[0].key != cases[1].key


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("a.png", "a.png"),
        ("a.jpg", "A_mask.PNG"),
        ("a.png", "a_segmentation.png"),
        ("a.png", "mask_a.png"),
        ("21_training.tif", "21_manual1.gif"),
        ("lung_0000.nii.gz", "lung.nii.gz"),
        ("p1/a.png", "p1/a_mask.png"),
        ("p1/a.png", "a.png"),
    ],
)
def test_masks_pair_by_name(tmp_path, image, mask):
    images = touch(tmp_path / "images", image, "22_training.tif").cases
    pairing = pair_masks(images, touch(tmp_path / "masks", mask, "stray.png").cases)
    assert [(i.name, m.name) for i, m in pairing.pairs] == [(image, mask)]
    assert [line.split()[0] for line in pairing.unpaired()] == ["22_training.tif", "stray.png"]


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        (["a.png", "a.jpg"], ["a_mask.png"]),
        (["a.png"], ["a_mask.png", "a_seg.png"]),
        (["p1/a.png"], ["p2/a.png"]),
        (["p1/a.png", "p2/a.png"], ["a.png"]),
    ],
)
def test_doubt_pairs_nothing(tmp_path, images, masks):
    pairing = pair_masks(touch(tmp_path / "i", *images).cases, touch(tmp_path / "m", *masks).cases)
    assert not pairing.pairs and len(pairing.unpaired()) == len(images) + len(masks)


def test_a_slicer_file_pairs_with_the_only_image_beside_it(tmp_path):
    names = ["p1/ct.nrrd", "p2/ct.nrrd", "p3/ct.nrrd", "p3/mr.nrrd"]
    listing = touch(tmp_path, *names, *(f"p{n}/Segmentation.seg.nrrd" for n in (1, 2, 3)))
    pairing = pair_masks(listing.cases, listing.masks)
    assert [(image.name, mask.folder.name) for image, mask in pairing.pairs] == [
        ("p1/ct.nrrd", "p1"),
        ("p2/ct.nrrd", "p2"),
    ]
    assert "name it after its own" in pairing.unpaired()[-1]


def test_our_own_output_pairs_with_images_that_share_a_stem(tmp_path):
    images = touch(tmp_path / "i", "a.png", "a.jpg").cases
    pairing = pair_masks(images, touch(tmp_path / "m", "a.png.png", "a.jpg.png").cases)
    assert [f"{image.name}.png" == mask.name for image, mask in pairing.pairs] == [True, True]


def test_masks_may_lie_among_their_images(tmp_path):
    cases = touch(tmp_path, "a.png", "a_mask.png", "b.png", "face_mask.png").cases
    assert [(i.name, m.name) for i, m in pair_masks(cases, cases).pairs] == [
        ("a.png", "a_mask.png")
    ]
    assert [case.name for case in masks_among(cases)] == ["a_mask.png"]


def test_masks_may_lie_in_a_sub_folder_of_the_images(tmp_path):
    images = touch(tmp_path, "a.png", "masks/a.png").cases
    pairing = pair_masks(images, list_cases([tmp_path / "masks"]).cases)
    assert [image.name for image, _ in pairing.pairs] == ["a.png"] and not pairing.unpaired()
