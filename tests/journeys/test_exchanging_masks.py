"""Masks from other programs into the panel, and out again."""

import numpy as np
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication

import pmrseg
from dicom_samples import save_rtstruct, save_series, square
from journeys.clinician import LEFT, NO_KEY
from napari_pmrseg.dialogs.mask_reading import MaskReading
from samples import disc, picture_of, save
from work import learned_from


def import_folder(user, folder):
    user.will_answer(folder)
    user.from_menu(user.panel.images.menu, "Import masks")


def take_as(reading, source, text):
    (line,) = reading.values.findItems(source, Qt.MatchFlag.MatchExactly)
    reading.values.itemWidget(line, 2).setCurrentText(text)


def test_a_reading_is_shown_changed_and_remembered(user, tmp_path):
    shades = np.uint8([0, 128, 200])[disc(30, 30, 20) + 2 * disc(60, 90, 25)]
    for name in "ab":
        save(tmp_path / f"images/{name}.png", picture_of(shades > 0))
    user.open(tmp_path / "images")
    import_folder(user, save(tmp_path / "monday/a.png", shades).parent)
    reading = user.window.findChild(MaskReading)
    assert "2 classes" in reading.summary.text() and not reading.again.isEnabled()

    take_as(reading, "128", "ignore")
    take_as(reading, "200", "<b>cup")
    user.click(reading.again)
    assert user.review.project.classes.names == ("<b>cup",) and "128 is ignored" in user.message
    np.testing.assert_array_equal(user.mask.data > 0, shades == 200)
    user.review.open.approve([0])
    (example,) = learned_from(user.review.project)
    np.testing.assert_array_equal(example.labels == 255, shades == 128)

    import_folder(user, save(tmp_path / "tuesday/b.png", shades).parent)
    assert user.review.project.classes.names == ("<b>cup",)
    user.open(tmp_path / "monday")
    assert not any(each.isVisible() for each in user.window.findChildren(MaskReading))


def test_an_atlas_can_be_taken_for_classes_and_exported(user, tmp_path):
    atlas = np.kron(np.arange(120, dtype=np.uint8).reshape(10, 12), np.ones((8, 8), np.uint8))
    user.open(save(tmp_path / "images/a.png", atlas).parent)
    import_folder(user, save(tmp_path / "masks/a.png", atlas).parent)
    reading = user.window.findChild(MaskReading)
    reading.kind.value = "classes"
    user.click(reading.again)
    assert len(user.review.project.classes.names) == 119
    user.mask.selected_label = 117
    painted = user.stroke()
    user.choose(user.panel.export.format, "NRRD")
    user.will_answer(tmp_path)
    user.click(user.panel.export.this)
    found = pmrseg.read_mask(tmp_path / "a.seg.nrrd", user.review.open.scan)
    np.testing.assert_array_equal(found.labels, np.where(painted, 117, atlas))
    assert not found.instances


def test_an_rtstruct_is_dropped_and_leaves_in_each_new_format(user, tmp_path):
    save_series(tmp_path / "ct", np.zeros((6, 32, 32)))
    lesion = {"GTV": [square(9.5, 19.5, z) for z in range(2, 12, 2)], "Iso": [[(1, 1, 2)]]}
    path = save_rtstruct(tmp_path / "ct/rt.dcm", lesion)
    user.open(tmp_path / "ct")
    assert "Found 1 mask file" in user.message

    other = save_rtstruct(tmp_path / "other/rt.dcm", lesion, who="b")
    with user.meeting_an_error():
        import_folder(user, other.parent)
    assert "RTSTRUCT" in user.message and user.review.open and "mask" in user.viewer.layers

    data, copy = QMimeData(), Qt.DropAction.CopyAction
    data.setUrls([QUrl.fromLocalFile(str(path))])
    with user.acting():
        QApplication.sendEvent(user.window, QDragEnterEvent(QPoint(), copy, data, LEFT, NO_KEY))
        QApplication.sendEvent(user.window, QDropEvent(QPointF(), copy, data, LEFT, NO_KEY))
    assert user.mask.data.sum() == 500 and "GTV" in user.message
    study = pmrseg.measure_files(tmp_path / "ct", tmp_path / "tables")
    assert study.sheets[0].found.warnings == ("Points and lines are left out: Iso.",)

    for title in ("RTSTRUCT", "NRRD", "DICOM-SEG", "STL"):
        user.choose(user.panel.export.format, title)
        user.will_answer(tmp_path / "other")
        user.click(user.panel.export.this)
    for name in ("ct_rtstruct.dcm", "ct.seg.nrrd", "ct.dcm"):
        found = pmrseg.read_mask(tmp_path / "other" / name, user.review.open.scan)
        np.testing.assert_array_equal(found.labels, user.mask.data)
        assert found.classes.names == ("GTV",)
    assert b"GTV" in (tmp_path / "other/ct.stl").read_bytes()[:80]
