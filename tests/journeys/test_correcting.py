import csv

import numpy as np
import pytest
import tifffile
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QTreeWidget

from journeys.clinician import wait_until
from napari_pmrseg.dialogs.measurements import MeasurementTable
from samples import cell_folders, dice, disc, picture_of, save

LEFT_ONE, RIGHT_ONE = disc(30, 25, 10), disc(70, 105, 10)


@pytest.fixture
def two_cells(tmp_path):
    return save(tmp_path / "images" / "=two.png", picture_of(LEFT_ONE | RIGHT_ONE)).parent


def test_each_tool_is_one_undo_step_and_spares_the_brush(user, two_cells):
    user.open(two_cells)
    user.choose(user.panel.model.models, "pmrnet-nuclei")
    user.press("Q")
    user.click_pixel(30, 25)
    assert dice(user.mask.data, LEFT_ONE) > 0.9
    user.predict()
    brushed = user.stroke()
    assert not user.panel.correct.tools.fix.isChecked()
    for key in ("W", "Shift+W", "Shift+K", ",", "Shift+S", "I"):
        before, provenance = user.mask.data.copy(), user.review.open.live.provenance.copy()
        user.press(key)
        assert user.mask.data[brushed].all(), key
        assert not np.array_equal(user.mask.data, before), key
        user.undo()
        assert np.array_equal(user.mask.data, before), key
        assert np.array_equal(user.review.open.live.provenance, provenance), key

    user.press("R")
    user.click_pixel(70, 105)
    assert not user.mask.data[RIGHT_ONE].any()
    user.press(",", ",", ",", ",", ",", ",", ",", ",")
    assert not user.mask.data[disc(70, 105, 14)].any()
    user.click_pixel(*np.argwhere(brushed)[brushed.sum() // 2])
    assert not user.mask.data[brushed].any()
    user.wait_for_autosave()


def test_the_threshold_and_the_views_leave_the_mask_until_asked(user, two_cells):
    user.open(two_cells)
    user.predict()
    predicted, slider = user.mask.data.copy(), user.panel.correct.tools.threshold
    slider.setSliderDown(True)
    slider.setValue(5)
    wait_until(lambda: "overlay" in user.viewer.layers)
    shown = np.array(user.viewer.layers["overlay"].data)
    assert np.array_equal(user.mask.data, predicted)
    slider.setSliderDown(False)
    assert np.array_equal(user.mask.data, shown)
    assert shown.sum() > predicted.sum()
    user.undo()
    wait_until(lambda: slider.value() == 50)
    assert np.array_equal(user.mask.data, predicted)

    user.press("W", "D")
    grown = user.mask.data != predicted
    wait_until(lambda: np.array_equal(user.viewer.layers["overlay"].data, grown))
    zoom = user.viewer.scene.camera.zoom
    user.press("O", "U")
    assert user.mask.contour
    assert user.viewer.scene.camera.zoom > zoom
    with user.holding("H"):
        wait_until(lambda: user.mask.opacity == 0)
    wait_until(lambda: user.mask.opacity > 0)


def test_objects_are_numbered_joined_split_and_measured(user, tmp_path):
    pair = disc(48, 40, 10) | disc(48, 58, 10)
    save(tmp_path / "images" / "=pair.png", picture_of(pair | RIGHT_ONE))
    user.open(tmp_path / "images")
    user.predict()
    user.click(user.panel.export.measure)
    table = user.window.findChild(MeasurementTable)

    def counts(objects):
        wait_until(lambda: len(table.rows.found.objects) == objects)

    user.press("I")
    counts(3)
    user.press("J")
    user.click_pixel(48, 40)
    user.click_pixel(48, 58)
    counts(2)
    user.press("K")
    user.click_pixel(48, 49)
    counts(3)
    assert user.mask.data[48, 40] != user.mask.data[48, 58]
    user.stroke(offset=-150)
    counts(4)

    table.table.selectRow(1)
    wait_until(lambda: "overlay" in user.viewer.layers)
    first = user.mask.data[user.mask.data > 0].min()
    assert np.array_equal(user.viewer.layers["overlay"].data, user.mask.data == first)

    def a_tenth(dialog):
        for box in dialog.findChildren(QDoubleSpinBox):
            box.setValue(0.1)
        dialog.accept()

    user.will_answer(a_tenth)
    user.click(table.calibrate)
    wait_until(lambda: "area_mm2" in table.rows.found.classes[0])
    user.press("N")
    user.choose(user.panel.export.format, "Tables and report")
    user.will_answer(out := tmp_path / "images")
    user.click(user.panel.export.every)
    with (out / "measurements.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["case"], row["approved"], row["count"]) == ("'=pair.png", "yes", "4")
    assert float(row["area_mm2"]) == pytest.approx(np.count_nonzero(user.mask.data) / 100)


def test_a_ruler_calibrates_every_image(user, cells):
    user.open(cells / "images")
    user.click(user.panel.export.measure)
    user.click(user.window.findChild(MeasurementTable).ruler)
    user.click_pixel(10, 10)

    def for_all(dialog):
        dialog.findChild(QCheckBox).setChecked(True)
        dialog.accept()

    user.will_answer(for_all)
    user.click_pixel(10, 110)
    assert {record.spacing_mm for record in user.review.project.records} == {(0.1, 0.1)}


def test_slices_are_copied_and_filled_between(user, tmp_path):
    volume = np.stack([disc(48, 40 + 3 * z, 14) for z in range(9)])
    tifffile.imwrite(path := tmp_path / "stack.tif", picture_of(volume), metadata={"axes": "ZYX"})
    user.open(path)
    user.press("Q")
    for z in (0, 6):
        user.viewer.dims.set_current_step(0, z)
        user.click_pixel(z, 48, 40 + 3 * z)
    user.press("Shift+C")
    assert dice(user.mask.data[:7], volume[:7]) > 0.92
    user.press("C")
    assert np.array_equal(user.mask.data[7], user.mask.data[6])
    user.press("A")
    approved = user.mask.data.copy()
    user.from_menu(user.panel.correct.tools.tools_menu, "Tidy all slices")
    user.press("W")
    assert (user.mask.data != approved).any((1, 2)).tolist() == [True] * 7 + [False] * 2
    for _ in range(3):
        user.undo()
    assert user.mask.data.any((1, 2)).nonzero()[0].tolist() == [0, 6]


def test_the_slice_on_screen_is_shown_first(user, tmp_path):
    volume = np.stack([np.tile(disc(48, 20 + z, 10), (3, 3)) for z in range(41)])
    tifffile.imwrite(path := tmp_path / "stack.tif", picture_of(volume), metadata={"axes": "ZYX"})
    user.open(path)
    user.predict(wait=False)
    wait_until(lambda: "overlay" in user.viewer.layers)
    assert dice(user.viewer.layers["overlay"].data[20], volume[20]) > 0.9
    assert not user.mask.data.any()
    user.settle()
    wait_until(lambda: not user.viewer.layers["overlay"].visible)
    assert dice(user.mask.data, volume) > 0.9
    assert user.panel.model.heading.text().startswith("Model, on the ")


def test_a_whole_review_from_the_keyboard(user, tmp_path):
    images = cell_folders(tmp_path, 4) / "images"
    save(images / "cell2.png", np.full((96, 128), 20, np.uint8))
    user.open(images)
    panel, records = user.panel, user.review.project.records
    user.choose(panel.model.models, "pmrnet-nuclei")
    user.press("N")
    assert user.message.startswith("There is no mask yet")
    user.press("Shift+G")
    assert {record.status for record in records} == {"predicted"}
    user.from_menu(panel.images.show_menu, "Least sure first")
    assert user.review.index == 2
    rows = panel.images.list.model()
    assert rows.index(0).data() == "◐ cell2.png"
    wait_until(lambda: panel.workspace.thumbnails.of(user.review.project.cases[3]) is not None)
    assert not rows.index(0).data(Qt.ItemDataRole.DecorationRole).isNull()

    user.press("Shift+N", "W", "N", "Shift+Q", "PageDown", "PageUp", "N")
    assert panel.images.heading.text() == "Images: 2 of 4 approved"
    assert [effort.changed > 0 for effort in panel.improve.effort.efforts] == [True, False]
    user.from_menu(panel.images.show_menu, "Flagged")
    assert rows.rowCount() == 2  # and the open one

    user.click(panel.correct.keys)
    keys = panel.correct.findChild(QTreeWidget)
    assert keys.findItems("Approve and next", Qt.MatchFlag.MatchRecursive)[0].text(1) == "N"
