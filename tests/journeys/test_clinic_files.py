import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication

import pmrseg
from journeys.clinician import LEFT, NO_KEY, wait_until
from pmrseg.imaging.display import CT_WINDOWS
from samples import cell_image, dice, dicom_series, expected_formats, phantom, save, shared


def one_of_each_look():
    """Showing a file takes a second, and tests/io checks the values of them all."""
    kinds = {}
    for name, answer in expected_formats().items():
        is_known = tuple(map(bool, answer.get("spacing_mm") or ()))
        kinds[answer.get("axes"), answer.get("invert_for_display"), is_known] = name
    chosen = {*kinds.values(), "dicom/us_rgb_planar.dcm", "dicom/ct_enhanced_multiframe.dcm"}
    return {name: answer for name, answer in expected_formats().items() if name in chosen}


# Where there is no spacing to go by: pixels of 4:3, and the mean of some uneven gaps in mm.
SCALES = {"dicom/us_rgb_planar.dcm": [4 / 3, 1], "dicom/ct_series_gap": [205 / 3, 0.4883, 0.4883]}


def test_real_files_show_as_expected(user, tmp_path):
    folder = shutil.copytree(shared("formats"), tmp_path / "f", copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    for name, answer in one_of_each_look().items():
        with user.review.reporting():
            user.review.open_paths([folder / name])
        user.settle()
        if "expect" in answer:
            assert "no image" in user.message
            continue
        assert user.review.notice.level != "error", user.message
        images = [layer for layer in user.viewer.layers if layer._type_string == "image"]
        axes = answer["axes"]
        shown = images[0].data
        if "C" in axes:
            shown = np.stack([image.data for image in images], axes.index("C"))
        assert list(shown.shape) == answer["displayed_shape"], name
        mean = np.nanmean(shown, dtype=float)
        assert mean == pytest.approx(answer["mean"], abs=answer.get("tolerance", 0.001)), name
        inverted = images[0].colormap.name == "gray_r"
        assert inverted == answer["invert_for_display"], name
        scale = SCALES.get(name) or answer["spacing_mm"] or [1, 1]
        unit = "millimeter" if answer["spacing_mm"] else "pixel"
        for layer in (images[0], user.mask):
            assert list(layer.scale[-len(scale) :]) == pytest.approx(scale, rel=1e-4), name
            assert {str(each) for each in layer.units[-len(scale) :]} == {unit}, name
        np.testing.assert_allclose(user.mask.extent.world, images[0].extent.world)


@pytest.fixture
def series(tmp_path):
    volume = np.stack([cell_image(seed)[0] for seed in range(5)])
    tags = {"SeriesDescription": "Thorax", "SeriesDate": "20260304", "SeriesNumber": 2}
    return dicom_series(tmp_path / "chest", volume, **tags)


def test_a_ct_series_is_shown_segmented_and_approved_by_slice(user, series):
    user.open(series)
    image, correct = user.viewer.layers["chest"], user.panel.correct
    assert user.panel.images.about.text() == "CT · series 2 · Thorax · 2026-03-04"
    assert tuple(image.contrast_limits) == CT_WINDOWS["Soft tissue"]
    user.choose(user.panel.images.reading.window_choice, "Lung")
    assert tuple(image.contrast_limits) == CT_WINDOWS["Lung"]
    sides = user.viewer.layers["patient's sides"]
    by_column = np.array(sides.text.values)[sides.data[:, -1].argsort()]
    assert (by_column[0], by_column[-1]) == ("R", "L")

    user.predict()
    assert all(dice(user.mask.data[z], cell_image(z)[1]) > 0.85 for z in range(5))
    user.click(correct.slices.this_slice)
    assert user.viewer.dims.current_step[0] == 3
    correct.slices.last.setValue(1)
    user.click(correct.slices.range)
    assert correct.slices.summary.text() == "3 of 5 approved: 0-2"
    user.viewer.dims.set_current_step(0, 1)
    user.stroke()
    wait_until(lambda: correct.slices.summary.text() == "2 of 5 approved: 0, 2")
    user.click(correct.approve)
    assert user.review.open.record.status == "approved"


def test_export_asks_before_replacing_and_naparis_save_keeps_the_grid(user, series, tmp_path):
    (out := tmp_path / "out").mkdir()
    user.open(series)
    user.mask.data[:, :12, :16] = phantom()
    user.review.save()
    user.review.changed.emit()
    user.will_answer(out)
    user.click(user.panel.export.every)
    assert "Exported 1 mask" in user.message and "Not approved: 1" in user.message
    exported = (out / "chest.nii.gz").read_bytes()
    assert nibabel.load(out / "chest.nii.gz").header.get_zooms() == pytest.approx((0.8, 0.5, 2.5))
    user.mask.save(str(tmp_path / "saved.nii.gz"))
    assert (tmp_path / "saved.nii.gz").read_bytes() == exported

    user.mask.data[4] = 1
    for answer in ("Cancel", "Replace"):
        user.will_answer(out, answer)
        user.click(user.panel.export.this)
        assert ((out / "chest.nii.gz").read_bytes() == exported) == (answer == "Cancel")


def test_the_user_picks_a_channel_and_overrules_a_guess(user, tmp_path):
    stack = np.stack([cell_image(seed)[0] for seed in range(3)])
    tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="minisblack")
    reading = user.panel.images.reading
    user.open(tmp_path / "stack.tif")
    assert reading.axes.currentText() == "As slices (guessed)"
    assert user.mask.data.shape == stack.shape
    stroke = user.stroke()
    user.will_answer("Start a new mask")
    user.choose(reading.axes, "As channels")
    versions = user.review.open.store.versions
    np.testing.assert_array_equal(versions.read(versions.listed()[0]).mask.array() > 0, stroke)
    user.choose(reading.channel, "Channel 2")
    user.predict()
    assert dice(user.mask.data, cell_image(2)[1]) > 0.85

    user.open(tmp_path / "stack.tif")
    assert (reading.axes.currentText(), reading.channel.currentText()) == (
        "As channels",
        "Channel 2 only",
    )
    assert dice(user.mask.data, cell_image(2)[1]) > 0.85


def test_imported_masks_are_paired_and_the_rest_is_listed(user, cells):
    save(cells / "masks/cell2.png", np.ones((5, 5), np.uint8))
    save(cells / "masks/stray.png", np.ones((5, 5), np.uint8))
    user.open(cells / "images")
    stroke = user.stroke()
    user.go_to(1)
    user.will_answer(cells / "masks")
    user.from_menu(user.panel.images.menu, "Import masks")
    imported = user.mask.data.copy()
    np.testing.assert_array_equal(imported > 0, cell_image(1)[1])
    assert "Imported 1 mask," in user.message and user.panel.message.details.isVisible()
    listed = " ".join(user.review.notice.details)
    assert all(words in listed for words in ("cell2.png is 5x5", "stray.png", "cell0.png keeps"))
    user.predict("pmrnet-vessels")
    np.testing.assert_array_equal(user.mask.data, imported)
    user.go_to(0)
    np.testing.assert_array_equal(user.mask.data > 0, stroke)


def test_files_can_be_dropped_on_the_canvas_or_the_panel(user, series, tmp_path):
    def drop(path, target):
        data, copy = QMimeData(), Qt.DropAction.CopyAction
        data.setUrls([QUrl.fromLocalFile(str(path))])
        QApplication.sendEvent(target, QDragEnterEvent(QPoint(9, 9), copy, data, LEFT, NO_KEY))
        QApplication.sendEvent(target, QDropEvent(QPointF(9, 9), copy, data, LEFT, NO_KEY))
        user.settle()

    canvas = user.viewer.window._qt_viewer.canvas.native
    drop(series, canvas)
    assert user.mask.data.shape == (5, 96, 128)
    drop(series / "IM1", user.panel)
    assert user.mask.data.shape == (96, 128)
    (tmp_path / "phone.HEIC").write_bytes(b"")
    drop(tmp_path / "phone.HEIC", canvas)
    assert "convert it to JPEG" in user.message


def test_naparis_own_open_reads_nifti_and_the_panel_takes_it_up(user, series, tmp_path):
    scan = pmrseg.read_image(series)
    pmrseg.write_mask(tmp_path / "volume.nii.gz", scan.pixels, scan)
    (layer,) = user.viewer.open(tmp_path / "volume.nii.gz", plugin="napari-pmrseg")
    assert layer.scale == pytest.approx((2.5, 0.5, 0.8))
    user.predict()
    assert user.review.open.scan.kind == "nifti"


def test_the_tutorial_can_be_followed(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "screenshot.py"
    subprocess.run([sys.executable, script, tmp_path], check=True)
    assert len(list(tmp_path.glob("*.jpg"))) == 4
