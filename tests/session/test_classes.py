"""Models, imports and exports meet classes by name, and the model travels with its project."""

import csv
import shutil

import numpy as np
import pydicom
import pytest

import pmrseg
from pmrseg.core.classes import Classes
from pmrseg.core.errors import ModelError, StorageError
from pmrseg.models.library import find_model
from pmrseg.models.weights import load_network, save_network
from pmrseg.project.case_labels import label_of
from pmrseg.session.editing.replacing import take_import
from pmrseg.session.exchange import export_masks
from pmrseg.session.measuring import Measuring, export_measurements
from pmrseg.session.models.predict_all import predict_all
from samples import cell_image, dicom_series, disc, phantom
from work import brush, learned_from, predict, settle, training_set

ONE, OTHER = disc(30, 25, 10), disc(70, 105, 6)


@pytest.fixture
def images(cells):
    return cells / "images"


def name_classes(review, *names):
    review.name_classes(review.classes, Classes(names=names))


def areas(folder):
    with (folder / "measurements.csv").open(encoding="utf-8-sig") as file:
        return {(row["case"], row["class"]): float(row["area_px2"]) for row in csv.DictReader(file)}


def test_a_model_adds_its_class_and_never_writes_into_another(opened, images, tmp_path):
    review = opened(images)
    name_classes(review, "tumour")
    brush(review.open, OTHER, 1)
    predict(review.open, ONE, ("lung",))
    review.save()
    pmrseg.measure_files(images, tmp_path / "out")
    wanted = {("cell0.png", "tumour"): OTHER.sum(), ("cell0.png", "lung"): ONE.sum()}
    assert areas(tmp_path / "out") == wanted


def test_every_export_numbers_a_class_alike_whatever_its_case_stores(opened, images, tmp_path):
    predict(opened(images, 0).open, ONE + 2 * OTHER, ("disc", "cup"))
    review = opened(images, 1)
    predict(review.open, 2 * ONE + OTHER, ("Cup", "disc"), name="another")
    export_masks(review, [0, 1], tmp_path / "out", "tiff", lambda count: False)
    settle(review)
    for name in ("cell0.tif", "cell1.tif"):
        exported = pmrseg.read_image(tmp_path / "out" / name).pixels
        np.testing.assert_array_equal(exported, ONE + 2 * OTHER)


def test_a_drawn_mask_keeps_its_class_when_the_model_changes(bench, tmp_path):
    work = bench(dicom_series(tmp_path / "ct", phantom()), "pmrnet-skin")
    review = work.review
    review.tick()
    (name,) = review.classes.names
    brush(review.open, phantom() == 1, label_of(review.open.class_names, name))
    work.picker.choose("pmrnet-vessels")
    review.tick()
    export_masks(review, [0], tmp_path / "out", "dicom-seg", lambda count: False)
    settle(review)
    (segment,) = pydicom.dcmread(tmp_path / "out/ct.dcm").SegmentSequence
    assert segment.SegmentLabel == name != "vessel"


def test_a_model_that_was_only_tried_leaves_no_class_behind(opened, images):
    review = opened(images)
    predict(review.open, ONE, ("vessel",))
    predict(review.open, ONE, ("nucleus",), name="another")
    assert review.project.classes.names == opened(images).project.classes.names == ("nucleus",)


def test_a_stray_label_changes_no_other_class(opened, images):
    review = opened(images)
    name_classes(review, "a", "b", "c")
    review.open.mask[ONE], review.open.mask[OTHER], review.open.mask[0, 0] = 1, 3, 40
    review.open.approve([0])
    assert training_set(review.project).classes.names[:3] == ("a", "b", "c")
    (example,) = learned_from(review.project)
    assert (example.labels[OTHER] == 3).all() and example.labels[0, 0] > 3


def test_the_live_table_and_the_export_both_leave_out_what_an_import_ignored(
    opened, images, tmp_path
):
    review, ignored = opened(images), np.indices(ONE.shape)[0] >= 48
    take_import(review.open, ONE.view(np.uint8), Classes(names=("vessel",)), ignored=ignored)
    measuring = Measuring(review)
    measuring.update()
    settle(review)
    (sheet,) = pmrseg.measure_files(images, tmp_path / "out").sheets
    assert measuring.found.classes == sheet.found.classes
    density = 100 * ONE.sum() / (~ignored).sum()
    assert measuring.found.classes[0]["density_percent"] == pytest.approx(density)


def test_renaming_reaches_every_case_and_a_marked_class_cannot_go(opened, images, tmp_path):
    predict(opened(images, 0).open, ONE + 2 * OTHER, ("a", "b"))
    review = opened(images, 1)
    name_classes(review, "b", "a")
    with pytest.raises(StorageError, match="“a” is marked in cell0"):
        name_classes(review, "b")
    pmrseg.measure_files(images, tmp_path / "out")
    assert areas(tmp_path / "out") == {
        ("cell0.png", "b"): ONE.sum(),
        ("cell0.png", "a"): OTHER.sum(),
    }


def test_a_case_has_one_anonymous_number_in_the_panel_and_by_command(opened, images, tmp_path):
    opened(images, 0).open.skip()
    review = opened(images, 2)
    predict(review.open, ONE)
    export_measurements(review, [2], tmp_path / "panel", True, lambda count: False)
    settle(review)
    pmrseg.measure_files(images, tmp_path / "command", anonymous=True)
    assert (
        areas(tmp_path / "panel") == areas(tmp_path / "command") == {("case 3", "thing"): ONE.sum()}
    )


@pytest.fixture
def at_a_colleagues(bench, images, tmp_path, monkeypatch):
    """A project that was begun with a user's own model, copied to another computer."""
    bundled, file = find_model("pmrnet-nuclei"), tmp_path / "discs.safetensors"
    card = bundled.card.model_copy(update={"id": "mine", "classes": ("disc",)})
    save_network(file, load_network(bundled), card)
    work = bench(images)
    work.picker.choose_file(file)
    work.picker.set_object_size(17)
    work.predicting.predict()
    settle(work.review)
    work.review.close_and_clear()
    monkeypatch.setenv("PMRSEG_HOME", str(tmp_path / "another home"))
    return shutil.copytree(images, tmp_path / "copy")


def test_the_model_travels_with_its_project(bench, at_a_colleagues):
    work = bench(at_a_colleagues)
    assert (work.picker.model.name, work.picker.object_size) == ("discs", 17)
    predict_all(work.review, work.predicting)
    settle(work.review)
    assert work.review.notice.text == "Predicted 2 images."
    assert work.review.project.classes.names == ("disc",)


def test_no_other_model_stands_in_for_one_that_is_missing(bench, at_a_colleagues):
    shutil.rmtree(at_a_colleagues / "pmrseg-work/models")
    work = bench(at_a_colleagues)
    assert "“discs”, which is not here" in work.review.notice.text
    with pytest.raises(ModelError, match="choose a model"):
        predict_all(work.review, work.predicting)
    work.picker.choose("pmrnet-nuclei")
    work.predicting.predict()
    settle(work.review)
    assert work.review.open.record.marked_classes() == ["nucleus"]
    assert work.review.open.mask[cell_image(0)[1] > 0].mean() > 0.8
