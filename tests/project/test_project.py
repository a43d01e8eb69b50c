"""What a project promises, without a viewer."""

import getpass
import json
import shutil
import sys

import numpy as np
import pytest

from pmrseg import PmrsegError
from pmrseg.core.errors import StorageError
from pmrseg.core.settings import load_settings, remember
from pmrseg.project.project import Project
from pmrseg.project.storage.case_store import StoredArray
from pmrseg.session.editing.replacing import restore_version, revert_to_prediction
from pmrseg.session.navigation import open_next_to_do
from samples import cell_image, dicom_series, phantom, save
from work import learned_from, predict, settle, stored

PREDICTION = cell_image(0)[1]


@pytest.fixture
def images(cells):
    return cells / "images"


@pytest.fixture
def approved(opened, images):
    """The first image, predicted, corrected and approved."""
    case = opened(images).open
    predict(case, PREDICTION)
    case.mask[:4] = 1
    case.approve([0])
    return case


def test_status_follows_the_work(opened, images):
    case = opened(images).open
    seen = [case.record.status]
    for step in (
        lambda: predict(case, PREDICTION),
        lambda: case.mask.__setitem__(0, 2),
        case.skip,
        lambda: case.approve([0]),
        lambda: case.mask.__setitem__(1, 2),
        lambda: revert_to_prediction(case),
    ):
        step()
        case.save()
        seen.append(case.store.read_record()[0].status)
    assert seen == ["new", "predicted", "edited", "skipped", "approved", "edited", "predicted"]


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b'{"sta'), lambda path: path.unlink()]
)
def test_masks_open_without_any_index(approved, opened, images, damage):
    opened(images, 1)
    for path in [*images.rglob("*.json*"), *images.rglob("*.bak")]:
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
        assert case.record.status == "approved" and not case.warnings


def test_corrections_survive_any_number_of_predictions(opened, images):
    case = opened(images).open
    predict(case, PREDICTION)
    case.mask[:10] = 1 - case.mask[:10]
    corrected = case.mask.copy()
    predict(case, corrected.astype(np.uint8))  # a model that agrees with them
    case = opened(images).open
    predict(case, other := cell_image(9)[1])
    np.testing.assert_array_equal(case.mask[:10], corrected[:10])
    np.testing.assert_array_equal(case.mask[10:], other[10:])
    np.testing.assert_array_equal(stored(case.store, StoredArray.PREDICTION), other)


def test_only_approved_slices_are_kept_from_a_model_and_trained_on(opened, tmp_path):
    case = opened(dicom_series(tmp_path / "ct", phantom())).open
    predict(case, phantom())
    case.approve([2, 3])
    predict(case, np.ones_like(phantom()))
    assert case.record.approved == (2, 3) and case.mask[:2].all()
    np.testing.assert_array_equal(
        [example.labels for example in learned_from(case.project)], phantom()[2:4]
    )


def test_an_empty_mask_can_be_approved(opened, images):
    case = opened(images).open
    case.approve([0])
    (example,) = learned_from(case.project)
    assert not example.labels.any()


def test_an_approved_mask_can_be_restored(approved, opened, images):
    case = opened(images).open
    case.mask[:] = 0
    case.save()
    versions = case.store.versions.listed()
    assert [version.reason for version in versions] == ["approved", "predicted"]
    restore_version(case, versions[0])
    np.testing.assert_array_equal(case.mask, approved.mask)
    replaced = case.store.versions.read(case.store.versions.listed()[0])
    assert not replaced.mask.array().any(), "what it replaced is kept too"


def test_the_log_only_grows_and_says_who_what_when_and_which_model(approved, images):
    log = images / "pmrseg-work/log.jsonl"
    before = log.read_text()
    approved.mask[50] = 1
    approved.save()
    assert log.read_text().startswith(before)
    first, second = map(json.loads, log.read_text().splitlines())
    assert first.pop("time").endswith("+00:00")
    who = {"user": getpass.getuser(), "model": "some model", "model_id": "some model"}
    assert first == who | {"event": "approved", "case": "cell0.png", "planes": [0]}
    assert second["event"] == "approval withdrawn"


@pytest.mark.parametrize("shape", [(96, 128), (50, 50)])
def test_a_changed_image_is_noticed_and_not_trained_on(approved, opened, images, shape):
    save(images / "cell0.png", cell_image(7, shape)[0])
    with pytest.raises(PmrsegError, match="has changed"):
        learned_from(approved.project)
    review = opened(images)
    assert "cell0.png has changed" in review.notice.text and not review.open.record.approved

    save(images / "cell0.png", cell_image(0)[0], compress_level=0)  # the pixels are back
    case = opened(images).open
    np.testing.assert_array_equal(case.mask, approved.mask)
    assert case.record.status == "approved"


@pytest.mark.parametrize("name", ["mask.tif", "provenance.tif", "case.json", "case.bak"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:40],
        lambda content: content[:-60] + bytes(60),
        lambda content: b'{"from the future": 1,' + content[1:],
    ],
)
def test_a_damaged_file_is_reported_set_aside_and_made_good(approved, opened, images, name, damage):
    approved.annotate(note="mine", spacing_mm=(1, 1))
    opened(images, 1)
    path, record = approved.store.path / name, approved.record
    path.write_bytes(damaged := damage(path.read_bytes()))
    review = opened(images)
    assert f"damage to {name}" in review.notice.text and review.open.record == record
    np.testing.assert_array_equal(review.open.mask, approved.mask)
    assert (path.parent / "damaged" / f"1-{name}").read_bytes() == damaged
    assert not opened(images).open.warnings


def test_damaged_settings_are_reported_and_made_good(opened, images, home):
    remember(model="polyresnet-skin")
    (home / "settings.json").write_text('{"model": "poly')
    notices = []
    opened(images, prepare=lambda review: notices.append(review.notice.text))
    assert "damage to settings.json" in notices[0] and load_settings().model == "polyresnet-skin"


def test_an_approved_slice_costs_the_bytes_of_a_slice(opened, tmp_path):
    noise = np.random.default_rng(0).integers(0, 2, (40, 64, 64))
    case = opened(dicom_series(tmp_path / "ct", noise)).open
    predict(case, noise)

    def size():
        return sum(path.stat().st_size for path in case.store.path.rglob("*") if path.is_file())

    before = size()
    for plane in range(10):
        case.mask[plane, 0] = 1
        case.approve([plane])
    assert (size() - before) / 10 < 3 * case.store.array_path(StoredArray.MASK).stat().st_size / 40


@pytest.mark.parametrize("target", ["renamed.png", "sorted/cell0.png", "sorted/deeper/x.png"])
def test_work_follows_its_image(approved, opened, images, target):
    opened(images, 1)
    shutil.copy(images / "cell0.png", images / "a copy.png")
    (images / target).parent.mkdir(parents=True, exist_ok=True)
    (images / "cell0.png").rename(images / target)
    for project in (Project.open([images]), opened(images).project, Project.open([images])):
        statuses = zip(project.cases, project.records, strict=True)
        assert [case.name for case, record in statuses if record.status != "new"] == [target]
    np.testing.assert_array_equal(opened(images / target).open.mask, approved.mask)


def test_two_images_that_swap_names_keep_their_masks(approved, opened, images):
    opened(images, 1).open.mask[:] = 1
    opened(images, 2)
    for old, new in (("cell0", "x"), ("cell1", "cell0"), ("x", "cell1")):
        (images / f"{old}.png").rename(images / f"{new}.png")
    assert opened(images, 0).open.mask.all()
    case = opened(images, 1).open
    assert case.record.status == "approved" and np.array_equal(case.mask, approved.mask)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses to rename an open folder")
@pytest.mark.parametrize("renamed", ["images", "."])
def test_work_follows_a_folder_that_is_renamed_while_it_is_open(opened, cells, tmp_path, renamed):
    review, old = opened(cells / "images"), (cells / renamed).resolve()
    new = old.rename(tmp_path / "new name")
    review.open.mask[:5] = 1
    open_next_to_do(review)
    settle(review)
    assert review.index == 1 and review.open and not old.exists()
    assert opened(new / "cell0.png" if renamed == "images" else new).open.mask[:5].all()


def test_the_newer_work_counts_when_it_is_moved_away_and_back(opened, images, tmp_path):
    save(images / "below/cell.png", cell_image(5)[0])
    opened(images / "below").open.approve([0])
    review = opened(images / "cell0.png")
    review.open.mask[:1] = 1
    review.keep_work_in(tmp_path / "away")
    review.open.mask[:2] = 1
    assert opened(images / "below").open.record.status == "approved"
    opened(images / "cell0.png").keep_work_in(images)
    case = opened(images / "cell0.png").open
    assert case.mask[:2].all() and case.store.path.is_relative_to(images)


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
    predict(case, PREDICTION)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400, limits[1]))  # no file may grow beyond this
    try:
        case.mask[0] = 1
        with pytest.raises(StorageError, match="could not be saved"):
            review.go_to(1)
        np.testing.assert_array_equal(stored(case.store), PREDICTION)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    review.keep_work_in(tmp_path / "elsewhere")
    assert not [*images.rglob("*.partial")]
    case = opened(images).open
    assert case.store.path.is_relative_to(tmp_path / "elsewhere")
    assert case.mask[0].all() and case.store.versions.listed()


def test_two_image_folders_cannot_share_a_work_folder(opened, images, cells, tmp_path):
    opened(images).keep_work_in(tmp_path / "work")
    with pytest.raises(StorageError, match="holds the work on"):
        opened(cells / "masks").keep_work_in(tmp_path / "work")
