"""What a project promises, without a viewer."""

import getpass
import json
import shutil

import numpy as np
import pytest

from pmrseg import PmrsegError
from pmrseg.core.errors import StorageError
from pmrseg.project.case_files import read_labels
from pmrseg.project.record import ModelRef
from pmrseg.project.training_set import Approved, ApprovedCases
from samples import cell_image, dicom_series, phantom, save

MODEL = ModelRef(name="some model", id="abc", classes=("thing",))
PREDICTION = cell_image(0)[1]


@pytest.fixture
def images(cells):
    return cells / "images"


@pytest.fixture
def approved(opened, images):
    """The first image, predicted, corrected and approved."""
    case = opened(images).open
    case.take_prediction(PREDICTION, MODEL)
    case.mask[:4] = 1
    case.approve([0])
    return case


def learned_from(case):
    (lesson,) = ApprovedCases.open(
        [Approved(case=case.source.case, work=case.files.folder)]
    ).lessons
    return list(lesson.examples())


def test_status_follows_the_work(opened, images):
    case = opened(images).open
    seen = [case.record.status]
    for step in (
        lambda: case.take_prediction(PREDICTION, MODEL),
        lambda: case.mask.__setitem__(0, 2),
        case.skip,
        lambda: case.approve([0]),
        lambda: case.mask.__setitem__(1, 2),
        case.revert_to_prediction,
    ):
        step()
        case.save()
        seen.append(case.files.record().status)
    assert seen == ["new", "predicted", "edited", "skipped", "approved", "edited", "predicted"]


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b'{"sta'), lambda path: path.unlink()]
)
def test_masks_open_without_any_index(approved, opened, images, damage):
    for path in [*images.rglob("*.json"), *images.rglob("*.jsonl")]:
        damage(path)
    case = opened(images).open
    np.testing.assert_array_equal(case.mask, approved.mask)
    assert case.record.status == "edited"
    case.approve([0])
    last = (images / "pmrseg-work/log.jsonl").read_text().splitlines()[-1]
    assert json.loads(last)["event"] == "approved"


def test_work_is_found_after_a_move_and_from_any_folder_above(approved, opened, images, tmp_path):
    copy = shutil.copytree(images, tmp_path / "København 眼底 [1]" / "renamed")
    for way_in in (copy, copy.parent, copy / "cell0.png"):
        case = opened(way_in).open
        np.testing.assert_array_equal(case.mask, approved.mask)
        assert case.record.status == "approved" and not case.trouble


def test_corrections_survive_any_number_of_predictions(opened, images):
    case = opened(images).open
    case.take_prediction(PREDICTION, MODEL)
    case.mask[:10] = 1 - case.mask[:10]
    corrected = case.mask.copy()
    case.take_prediction(corrected.astype(np.uint8), MODEL)  # a model that agrees with them
    case = opened(images).open
    case.take_prediction(other := cell_image(9)[1], MODEL)
    np.testing.assert_array_equal(case.mask[:10], corrected[:10])
    np.testing.assert_array_equal(case.mask[10:], other[10:])
    np.testing.assert_array_equal(case.files.read("prediction"), other)


def test_only_approved_slices_are_kept_from_a_model_and_trained_on(opened, tmp_path):
    case = opened(dicom_series(tmp_path / "ct", phantom())).open
    case.take_prediction(phantom(), MODEL)
    case.approve([2, 3])
    case.take_prediction(np.ones_like(phantom()), MODEL)
    assert case.record.approved == (2, 3) and case.mask[:2].all()
    np.testing.assert_array_equal(
        [example.labels for example in learned_from(case)], phantom()[2:4]
    )


def test_an_empty_mask_can_be_approved(opened, images):
    case = opened(images).open
    case.approve([0])
    (example,) = learned_from(case)
    assert not example.labels.any()


def test_an_approved_mask_can_be_restored(approved, opened, images):
    case = opened(images).open
    case.mask[:] = 0
    case.save()
    versions = case.files.versions()
    assert [version.reason for version in versions] == ["approved", "predicted"]
    case.take_mask(read_labels(versions[0].path))
    np.testing.assert_array_equal(case.mask, approved.mask)
    assert not read_labels(case.files.versions()[0].path).any(), "what it replaced is kept too"


def test_the_log_only_grows_and_says_who_what_when_and_which_model(approved, images):
    log = images / "pmrseg-work/log.jsonl"
    before = log.read_text()
    approved.mask[50] = 1
    approved.save()
    assert log.read_text().startswith(before)
    first, second = map(json.loads, log.read_text().splitlines())
    assert first.pop("time").endswith("+00:00")
    who = {"user": getpass.getuser(), "model": "some model", "model_id": "abc"}
    assert first == who | {"event": "approved", "case": "cell0.png", "planes": [0]}
    assert second["event"] == "approval withdrawn"


@pytest.mark.parametrize("shape", [(96, 128), (50, 50)])
def test_a_changed_image_is_noticed_and_not_trained_on(approved, opened, images, shape):
    save(images / "cell0.png", cell_image(7, shape)[0])
    with pytest.raises(PmrsegError, match="has changed"):
        learned_from(approved)
    review = opened(images)
    assert "cell0.png has changed" in review.notice.text and not review.open.record.approved

    save(images / "cell0.png", cell_image(0)[0], compress_level=0)  # the pixels are back
    case = opened(images).open
    np.testing.assert_array_equal(case.mask, approved.mask)
    assert case.record.status == "approved"


def test_a_damaged_mask_is_said_so_and_has_its_versions(approved, opened, images):
    approved.files.path("mask").write_bytes(b"II*\0")
    review = opened(images)
    assert "damaged" in review.notice.text and review.open.record.status == "new"
    review.open.take_mask(read_labels(review.open.files.versions()[0].path))
    np.testing.assert_array_equal(review.open.mask, approved.mask)


def test_300_labels_come_back(opened, images):
    opened(images).open.mask.flat[:301] = range(301)
    assert len(np.unique(opened(images).open.mask)) == 301


def test_work_from_a_newer_release_is_left_alone(opened, images):
    (images / "pmrseg-work").mkdir()
    (images / "pmrseg-work/project.json").write_text('{"format_version": 99}')
    review = opened(images)
    assert review.open is None and "newer PMR Segment" in review.notice.text


def test_a_full_disk_keeps_the_old_file_and_the_edit(opened, images, tmp_path):
    resource = pytest.importorskip("resource")
    review = opened(images)
    case, limits = review.open, resource.getrlimit(resource.RLIMIT_FSIZE)
    case.take_prediction(PREDICTION, MODEL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400, limits[1]))  # no file may grow beyond this
    try:
        case.mask[0] = 1
        with pytest.raises(StorageError, match=r"mask\.tif could not be saved"):
            review.go_to(1)
        np.testing.assert_array_equal(case.files.read("mask"), PREDICTION)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    review.keep_work_in(tmp_path / "elsewhere")
    assert not [*images.rglob("*.partial")]
    case = opened(images).open
    assert case.files.folder.is_relative_to(tmp_path / "elsewhere")
    assert case.mask[0].all() and case.files.versions()


def test_two_image_folders_cannot_share_a_work_folder(opened, images, cells, tmp_path):
    opened(images).keep_work_in(tmp_path / "work")
    with pytest.raises(StorageError, match="holds the work on"):
        opened(cells / "masks").keep_work_in(tmp_path / "work")
