"""The ways in which people have lost work in other tools."""

from contextlib import contextmanager

import numpy as np
import pytest
from qtpy.QtTest import QTest

from journeys.clinician import wait_until
from samples import cell_folders, cell_image, dice


@pytest.fixture
def user(user, cells):
    user.open(cells / "images")
    return user


def test_paint_then_at_once_delete_move_on_or_close(user, start, cells):
    first = user.stroke()
    user.viewer.layers.remove("mask")
    user.go_to(0)
    assert user.mask.data[first].all()

    user.mask.data[:5, :5] = 1  # napari sends no event for this
    user.go_to(1)
    user.mask.paint((50, 50), 1)
    user.close()

    user = start()
    user.open(cells / "images")
    assert user.mask.data[first].all() and user.mask.data[:5, :5].all()
    user.go_to(1)
    assert user.mask.data[50, 50] == 1


def test_undo_redo_and_a_swapped_array_reach_the_disk(user):
    user.stroke()
    user.wait_for_autosave()
    user.mask.visible = False  # now napari sends no event for undo
    user.mask.undo()
    user.wait_for_autosave()
    assert not user.on_disk().any()
    user.mask.redo()
    user.wait_for_autosave()
    assert user.on_disk().any()
    user.mask.data = np.asfortranarray(cell_image(5)[1].astype(np.int64) * 70_000)
    user.wait_for_autosave()
    assert user.on_disk().max() == 70_000


def test_masks_are_saved_after_the_panel_is_closed(user):
    user.viewer.window.remove_dock_widget("all")
    QTest.qWait(50)
    user.stroke()
    user.wait_for_autosave()
    assert user.on_disk().any()


def test_each_of_our_tools_is_one_undo_step(user):
    user.choose(user.panel.model.models, "pmrnet-nuclei")
    user.stroke()
    painted = user.mask.data.copy()
    user.predict()
    predicted = user.mask.data.copy()
    for row, tool in enumerate(("Go back to the model", "Restore")):
        user.mask.data[row] = 2
        before = user.mask.data.copy()
        user.from_menu(user.panel.correct.menu, tool)
        assert not np.array_equal(user.mask.data, before)
        user.undo()
        np.testing.assert_array_equal(user.mask.data, before)
        user.mask.data[row] = predicted[row]
    user.undo()
    np.testing.assert_array_equal(user.mask.data, painted)

    user.predict()
    np.testing.assert_array_equal(user.mask.data, predicted, "undoing is not erasing")


def test_undo_after_changing_case_brings_nothing_along(user):
    user.stroke()
    user.mask.brush_size = 3
    user.go_to(1)
    user.undo()
    user.mask.redo()
    assert not user.mask.data.any()
    assert (user.mask.mode, user.mask.brush_size) == ("paint", 3)


def test_a_late_prediction_never_lands_on_another_image(user):
    user.predict(wait=False)
    user.review.go_to(1)
    user.settle()
    assert not user.mask.data.any() or dice(user.mask.data, cell_image(1)[1]) > 0.85

    user.predict(wait=False)
    user.viewer.layers.clear()
    user.settle()
    assert (len(user.viewer.layers), user.message) == (0, "")

    user.go_to(2)
    user.predict(wait=False)
    user.mask.name, user.viewer.layers[0].name = "renamed", "mask"
    user.settle()
    assert dice(user.viewer.layers["renamed"].data, cell_image(2)[1]) > 0.85


def test_an_edit_takes_approval_back_visibly(user):
    user.stroke()
    user.click(user.panel.correct.approve)
    user.go_to(0)
    row = user.panel.images.list.model().index(0)
    assert "Approved" in user.panel.correct.state.text() and row.data().startswith("✔")
    user.stroke(offset=50)
    wait_until(lambda: "Not approved" in user.panel.correct.state.text())
    assert row.data().startswith("✎")
    assert not user.panel.improve.improve.isEnabled()


def test_note_flag_and_skip_are_kept(user, start, cells):
    QTest.keyClicks(user.panel.correct.note, "blurred")
    user.panel.correct.flag.click()
    user.click(user.panel.correct.skip)
    user.close()
    user = start()
    user.open(cells / "images")
    assert user.review.index == 1
    user.go_to(0)
    assert user.panel.correct.state.text() == "Skipped."
    assert user.panel.correct.note.text() == "blurred" and user.panel.correct.flag.isChecked()


@contextmanager
def unreachable(folder):
    """Permissions do not stop an administrator, but a file in a folder's place does."""
    away = folder.rename(folder.with_name("away"))
    folder.touch()
    yield
    folder.unlink()
    away.rename(folder)


def test_a_failing_disk_is_visible_and_loses_nothing(user):
    user.stroke()
    user.wait_for_autosave()
    with unreachable(user.review.open.store.path):
        stroke = user.stroke(offset=50)
        wait_until(lambda: "could not be" in user.message and "still here" in user.message)
        user.go_to(1)
        assert user.review.index == 0
        user.viewer.layers.remove("mask")  # this also crashes napari in the wrong GL context
        wait_until(lambda: "mask" in user.viewer.layers)
        user.will_answer("Cancel")
        user.window.close()
        assert user.window.isVisible()
        assert user.mask.data[stroke].all()
    user.wait_for_autosave()
    wait_until(lambda: "saved now" in user.message)


def test_read_only_images_ask_for_a_work_folder(start, tmp_path):
    images = cell_folders(tmp_path / "disc", 2) / "images"
    (tmp_path / "mine").mkdir()
    images.chmod(0o555)
    user = start()
    with user.meeting_an_error():
        user.open(images)
    assert "choose a folder" in user.message and len(user.viewer.layers) == 1
    user.will_answer(tmp_path / "mine")
    user.click(user.panel.message.work_folder)
    stroke = user.stroke()
    user.close()

    user = start()
    user.open(images / "cell0.png")
    assert user.mask.data[stroke].all()
    assert sorted(path.name for path in images.iterdir()) == ["cell0.png", "cell1.png"]


def test_a_second_viewer_is_told_and_changes_nothing(user, start, cells):
    stroke = user.stroke()
    second = start()
    with second.meeting_an_error():
        second.open(cells / "images")
    assert "another window" in second.message
    assert "mask" not in second.viewer.layers and not second.panel.correct.approve.isEnabled()
    with second.meeting_an_error():
        second.predict()
    assert "another window" in second.message
    user.close()
    second.go_to(0)
    np.testing.assert_array_equal(second.mask.data > 0, stroke)
