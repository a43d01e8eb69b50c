import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QScrollArea, QTreeWidget

from journeys.clinician import LEFT, NO_KEY, wait_until
from pmrseg.jobs.job import JobKind
from pmrseg.models.library import list_models
from samples import dice, dicom_series, phantom, ring_folders, ring_image, workers


def test_learn_stop_compare_switch_and_go_back(user, tmp_path):
    panel, improve = user.panel, user.panel.improve
    user.open(ring_folders(tmp_path, 7) / "images")
    assert "Approve" in improve.improve.toolTip()
    user.predict("polyresnet-nuclei")
    for number in range(6):
        user.mask.data[:] = ring_image(number)[1]
        user.click(panel.correct.approve)

    user.learn_for(100)
    user.click(improve.improve)
    curves = panel.workspace.finetuning.curves
    wait_until(lambda: curves.dice and max(curves.dice.values()) > 0.7, seconds=100)
    assert improve.curves.isVisible() and improve.progress.bar.text().endswith("left")
    user.click(improve.progress.stop)
    wait_until(improve.verdict.isVisible)
    assert improve.verdict.text().startswith("Better")
    assert panel.model.models.currentText() == "polyresnet-nuclei", "the user decides"
    assert len(workers()) == 1
    assert panel.findChild(QScrollArea).horizontalScrollBar().maximum() == 0

    user.click(improve.compare)
    table = improve.findChild(QTreeWidget)
    item = table.topLevelItem(0)
    QTest.mouseClick(table.viewport(), LEFT, NO_KEY, table.visualItemRect(item).center())
    user.settle()
    assert user.review.source.case.name == item.text(0)
    for column, name in ((1, "old model"), (2, "new model")):
        assert f"{dice(user.viewer.layers[name].data, user.mask.data):.3f}" == item.text(column)
    assert user.review.open.record.status == "approved"

    user.click(improve.use_new)
    user.click(panel.model.predict_all)
    user.go_to(6)
    assert dice(user.mask.data, ring_image(6)[1]) > 0.6 and "old model" not in user.viewer.layers

    library = user.library()
    assert library.list.currentItem().parent().text(0) == "polyresnet-nuclei"
    assert library.list.currentItem().text(1) == "5"
    user.will_answer("rings & more")
    user.from_menu(library.menu, "Rename")
    assert panel.model.models.currentText() == library.selected.name == "rings & more"
    user.will_answer(tmp_path / "shared")
    user.from_menu(library.menu, "Export")
    user.click(library.go_back)
    assert panel.model.models.currentText() == "polyresnet-nuclei"
    user.will_answer("Delete")
    user.from_menu(library.menu, "Delete")
    assert all(model.bundled for model in list_models()) and not improve.verdict.isVisible()
    user.will_answer(tmp_path / "shared.safetensors")
    user.from_menu(library.menu, "Import")
    assert panel.model.models.currentText() == "shared"


def test_one_can_predict_while_it_learns_and_closing_napari_ends_that(user, cells):
    user.open(cells / "images")
    user.click(user.panel.correct.approve)
    finetuning, choices = user.panel.workspace.finetuning, user.panel.options.form
    user.choose(choices.rate.native, "0.001")
    user.choose(choices.loss.native, "Weighted")
    user.choose(choices.augmentation.native, "The same, but upright")
    assert (finetuning.options.learning_rate, choices.rate.native.currentText()) == (0.001, "0.001")
    user.click(user.panel.improve.improve)
    wait_until(lambda: finetuning.curves.loss)
    user.predict()
    assert user.mask.data.any() and user.review.jobs.is_running(JobKind.FINETUNE)
    user.close()
    wait_until(lambda: not workers())
    assert all(model.bundled for model in list_models())


def test_own_classes_and_a_drawn_part_of_a_slice(user, tmp_path):
    def name_them(dialog):
        dialog.add.click()
        dialog.list.closePersistentEditor(dialog.list.item(1))
        dialog.list.item(0).setText("class 2")
        dialog.accept()
        assert dialog.isVisible(), "two have one name"
        dialog.list.item(0).setText("<i>liver")
        dialog.list.item(1).setData(Qt.ItemDataRole.UserRole, "#ff0000")
        dialog.accept()

    painting = user.panel.correct.painting
    user.open(dicom_series(tmp_path / "ct", phantom((5, 100, 100))))
    user.will_answer(name_them)
    user.click(painting.classes)
    user.choose(painting.class_choice, "class 2")
    stroke = user.stroke()
    assert (user.mask.data[stroke] == 2).all() and painting.class_choice.itemText(0) == "<i>liver"
    np.testing.assert_array_equal(user.mask.get_color(2), (1, 0, 0, 1))

    user.click(painting.roi)
    user.drag((-110, -60), (0, 0), (110, 60))
    user.click(painting.roi)
    (part,) = user.review.open.store.read_record()[0].rois
    assert part.plane == 2 and part.inside((100, 100))[stroke[2]].all()
    assert user.panel.improve.improve.isEnabled()
    user.click(user.panel.correct.approve)
    assert not user.review.open.record.approved, "the habitual click approves no more than that"

    user.open(tmp_path / "ct")
    assert len(user.viewer.layers["approved parts"].data) == 1
    user.stroke(offset=-150)
    user.wait_for_autosave()
    assert user.review.open.record.rois
    user.stroke(offset=40)
    wait_until(lambda: not user.viewer.layers["approved parts"].data)
