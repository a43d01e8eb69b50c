import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from napari._app_model import get_app_model
from npe2 import PluginManifest
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QScrollArea
from typer.testing import CliRunner

import pmrseg
from journeys.clinician import wait_until
from napari_pmrseg.contributions.dock import Panel
from pmrseg.cli import app
from pmrseg.models.library import BUNDLED, find_model
from pmrseg.models.weights import load_network, save_network
from samples import cell_image, dice, lesion, save, workers


def test_whole_loop_without_torch_in_the_viewer(cells):
    run = subprocess.run(
        [sys.executable, "-m", "journeys.whole_loop", cells / "images"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert run.returncode == 0, run.stderr
    assert "the whole loop ran" in run.stdout
    assert "Traceback" not in run.stderr


def test_manifest_resolves():
    PluginManifest.from_distribution("napari-pmrseg").validate_imports()


def test_menu_has_the_panel_then_the_library(user):
    items = user.plugin_menu().actions()
    assert [item.text() for item in items] == ["Segment", "Model library"]
    library = user.library()
    library.list.setCurrentItem(*library.list.findItems("pmrnet-nuclei", Qt.MatchFlag.MatchExactly))
    assert "Caicedo" in library.card.text()
    user.click(library.use)
    assert user.panel.model.models.currentText() == "pmrnet-nuclei"


def test_panel_fits_a_small_laptop(user, cells):
    user.open(cells / "images")
    scroll = user.panel.findChild(QScrollArea)
    assert user.panel.width() >= 280
    assert scroll.verticalScrollBar().maximum() == scroll.horizontalScrollBar().maximum() == 0


def test_a_large_case_is_let_go_when_it_is_put_away(user, cells, monkeypatch):
    monkeypatch.setattr("napari_pmrseg.layers.reuse._LARGE_PIXELS", 0)
    user.open(cells / "images")
    user.predict()
    stroke, case = user.stroke(), weakref.ref(user.review.open)
    user.review.close_and_clear()
    wait_until(lambda: case() is None, seconds=5)
    user.go_to(0)
    assert user.mask.data[stroke].all()


def test_two_panels_share_one_state(user, cells):
    _, second = user.viewer.window.add_plugin_dock_widget("napari-pmrseg", "Segment")
    user.open(cells / "images")
    assert isinstance(second, Panel)
    assert second.images.list.model().rowCount() == 3


def test_sample_gets_a_vessel_tree_in_one_click(user):
    user.viewer.open_sample("napari-pmrseg", "retina")
    user.predict("pmrnet-vessels")
    mask, lit = user.mask.data > 0, user.viewer.layers["retina"].data.max(-1) > 30
    assert 0.06 < mask[lit].mean() < 0.15
    assert mask[~lit].mean() < 0.001


def test_mask_lies_on_an_open_layer_and_is_found_again(start):
    image, truth = cell_image()
    placing = {"scale": (0.5, 2), "translate": (7, -3), "rotate": 30, "units": ("um", "um")}
    user = start()
    layer = user.viewer.add_image([image, image[::2, ::2]], **placing)
    user.predict()
    assert dice(user.mask.data, truth) > 0.85
    assert user.mask.units == layer.units
    layer.translate = (100, 50)
    for corner in ((0, 0), (95, 127)):
        assert user.mask.data_to_world(corner) == pytest.approx(layer.data_to_world(corner))
    user.mask.paint((40, 40), 2)
    user.close()

    user = start()
    user.viewer.add_image(image, name="again")
    user.from_menu(user.panel.images.menu, "Use the layer “again”")
    assert user.mask.data[40, 40] == 2


def test_new_pixels_in_an_open_layer_get_a_mask_of_their_own(user):
    layer = user.viewer.add_image(cell_image(0)[0])
    user.predict()
    layer.data = cell_image(1)[0]
    assert "mask" not in user.viewer.layers
    user.predict()
    assert dice(user.mask.data, cell_image(1)[1]) > 0.85


def test_a_mask_is_shown_directly_on_its_own_layer(user):
    for seed in (0, 1):
        user.viewer.add_image(cell_image(seed)[0], name=f"image {seed}")
        user.predict()
    user.go_to(0)
    assert [layer.name for layer in user.viewer.layers] == ["image 1", "image 0", "mask"]
    assert dice(user.mask.data, cell_image(0)[1]) > 0.85
    assert all(user.mask.get_color(label)[3] == 1 for label in range(1, 40))

    get_app_model().commands.execute_command("napari.layer.duplicate").result()
    np.testing.assert_array_equal(user.viewer.layers[-1].data, user.mask.data)
    assert len(user.viewer.layers) == 4


def test_a_layer_past_the_limit_is_refused(user):
    user.viewer.add_image([np.broadcast_to(np.uint8(0), (side, side)) for side in (90_000, 900)])
    with user.meeting_an_error():
        user.predict()
    assert "over the limit" in user.message


def test_a_layer_from_a_file_keeps_its_work_beside_the_file(user, cells):
    user.viewer.open(cells / "images/cell1.png", plugin="napari")
    user.predict()
    assert (cells / "images/pmrseg-work/cases/cell1.png/mask.tif").exists()
    assert len(user.viewer.layers) == 2


def test_each_fault_is_one_sentence_and_the_panel_goes_on(user, cells, tmp_path):
    def said(*words):
        assert all(word in user.message for word in words), user.message
        assert user.message.endswith(".") and ". " not in user.message and "\n" not in user.message

    (cells / "images/cell0.png").write_bytes(b"not a picture")
    with user.meeting_an_error():
        user.open(cells / "images")
    said("cell0.png", "damaged")
    user.click(user.panel.correct.skip)
    assert user.review.index == 1

    (tmp_path / "wrong.safetensors").write_bytes(b"not weights at all")
    user.will_answer(tmp_path / "wrong.safetensors")
    with user.meeting_an_error():
        user.click(user.panel.model.from_file)
    said("wrong.safetensors", "not a PMR Segment model")

    user.choose(
        user.panel.options.form.run_on.native, "NVIDIA" if sys.platform == "darwin" else "Apple"
    )
    with user.meeting_an_error():
        user.predict()
    said("finds no", "GPU")
    user.choose(user.panel.options.form.run_on.native, "Automatic")

    (worker,) = workers()
    worker.suspend()
    user.predict(wait=False)
    wait_until(user.panel.model.progress.isVisible)
    worker.kill()
    user.settle()
    said("background process stopped")

    user.predict()
    assert dice(user.mask.data, cell_image(1)[1]) > 0.85
    assert user.message == ""


def test_a_model_file_joins_the_picker_and_names_stay_text(user, tmp_path):
    name = "<b>mine & yours" if os.name == "posix" else "mine & yours"
    file = tmp_path / f"{name}.safetensors"
    file.write_bytes((BUNDLED / "pmrnet-nuclei.safetensors").read_bytes())
    user.open(save(tmp_path / f"{name}.png", np.zeros((20, 20), np.uint8)))
    user.will_answer(file)
    user.click(user.panel.model.from_file)
    assert user.panel.model.models.currentText() == "pmrnet-nuclei", "it is there already"

    bundled = find_model("pmrnet-nuclei")
    card = bundled.card.model_copy(update={"purpose": "<i>Mine</i>"})
    save_network(file, load_network(bundled), card)
    user.will_answer(file)
    user.click(user.panel.model.from_file)
    assert user.panel.model.models.currentText() == name
    assert "&lt;i&gt;" in user.panel.model.models.toolTip()
    cases = user.panel.images.list.model()
    assert "&amp;" in cases.index(0).data(Qt.ItemDataRole.ToolTipRole)
    fixed = user.panel.options.findChildren(QLabel)  # which never hold a user's text
    shown = [each for each in user.panel.findChildren(QLabel) if each.text() and each not in fixed]
    assert {label.textFormat() for label in shown} == {Qt.TextFormat.PlainText}


def test_a_caution_and_the_object_size(user):
    image, truth = (each.repeat(6, 0).repeat(6, 1) for each in cell_image())
    user.viewer.add_image(image)
    user.predict("pmrnet-lungs")
    step = user.panel.model
    assert step.caution.isVisible() and not step.object_size.isVisible()
    user.choose(step.models, "pmrnet-nuclei")
    step.object_size.setValue(100)
    user.click(step.predict)
    assert user.panel.workspace.picker.model.card.preprocessing.zoom < 0.2
    assert dice(user.mask.data, truth) > 0.85


@pytest.mark.parametrize("model", ["pmrnet-nuclei", "polyresnet-skin"])
def test_panel_command_line_and_python_give_one_mask(user, tmp_path, model):
    picture = lesion() if "skin" in model else cell_image(shape=(300, 1100))[0]
    for name in "ab":
        path = save(tmp_path / "images" / f"{name}.png", picture)
    wanted = pmrseg.load_model(model).predict(pmrseg.read_image(path))
    assert wanted.any()
    command = ["predict", path.parent, "--model", model, "--out", tmp_path / "out"]
    assert CliRunner().invoke(app, list(map(str, command))).exit_code == 0
    np.testing.assert_array_equal(pmrseg.read_image(tmp_path / "out/b.png").pixels, 255 * wanted)
    user.open(path.parent)
    user.predict(model)
    np.testing.assert_array_equal(user.mask.data, wanted)
    user.press("Shift+G", "PageDown")  # by the child in the background, on fewer threads
    np.testing.assert_array_equal(user.mask.data, wanted)


def test_a_state_dict_is_imported_and_a_model_exported(user, tmp_path):
    torch.save(load_network(find_model("pmrnet-nuclei")).state_dict(), tmp_path / "theirs.pth")
    user.will_answer(tmp_path / "theirs.pth", lambda dialog: dialog.accept())
    user.click(user.panel.model.from_file)
    assert user.panel.model.models.currentText() == "theirs", user.message
    pytest.importorskip("onnxscript")
    user.will_answer(tmp_path / "shared.onnx")
    user.from_menu(user.library().menu, "Export as ONNX")
    assert (tmp_path / "shared.onnx").stat().st_size > 10**6, user.message
