"""Models in other tools, and other tools' weights here."""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from skimage import data
from typer.testing import CliRunner

import pmrseg
from pmrseg.cli import app
from pmrseg.models.library import find_model
from pmrseg.models.weights import load_network
from pmrseg.nets import PMRNet, PolyResNet
from samples import cell_image, chest_slice, dice, lesion

PICTURES = {
    "pmrnet-vessels": [data.retina()[::2, 100::2]],
    "polyresnet-nuclei": [cell_image()[0], 255 - cell_image(1, (75, 201))[0]],
    "polyresnet-skin": [lesion(), np.pad(lesion(), [(30, 5), (0, 17), (0, 0)])],
    "pmrnet-lungs": [chest_slice()[20:-20]],
}


def in_onnx_runtime(model, picture):
    onnxruntime = pytest.importorskip("onnxruntime")
    onnxruntime.disable_telemetry_events()
    image = np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3)).transpose(2, 0, 1)
    session = onnxruntime.InferenceSession(model)
    return session.run(["probabilities"], {"image": image[None].astype(np.float32)})[0]


def test_onnx_gives_our_mask_from_the_raw_image(tmp_path):
    name = "polyresnet-nuclei"
    pmrseg.export(name, path := tmp_path / "model.onnx")
    assert os.fsencode(Path(pmrseg.__file__).parent) not in path.read_bytes()
    for picture in PICTURES[name]:
        mask = in_onnx_runtime(path, picture)[0].argmax(0)
        assert dice(mask, pmrseg.load_model(name).predict(picture)) > 0.99


# Between them, these three have every kind of preprocessing and both networks.
@pytest.mark.parametrize("name", ["pmrnet-lungs", "pmrnet-vessels", "polyresnet-skin"])
def test_a_package_passes_bioimageios_own_test(name, tmp_path, monkeypatch):
    monkeypatch.setenv("BIOIMAGEIO_PERFORM_IO_CHECKS", "false")  # they would go online
    pytest.importorskip("onnxruntime")
    from bioimageio.core import test_model

    path = tmp_path / "model.zip"
    assert CliRunner().invoke(app, ["export", "--model", name, "--out", str(path)]).exit_code == 0
    summary = test_model(path)
    assert summary.status == "passed", summary.format()
    with zipfile.ZipFile(path) as package:
        model = package.read("weights.onnx")
    for picture in PICTURES[name]:
        mask = in_onnx_runtime(model, picture)[0].argmax(0)
        assert dice(mask, pmrseg.load_model(name).predict(picture)) > 0.99


@pytest.mark.parametrize("network", [PMRNet(3, 4, 5, classes=2, patch=2), PolyResNet(6, 3)])
def test_a_state_dict_becomes_a_model(network, tmp_path):
    torch.save(network.state_dict(), path := tmp_path / "net.pth")
    pmrseg.import_weights(path, out := tmp_path / "net.safetensors")
    images = torch.randn(1, 3, 40, 40)
    torch.testing.assert_close(
        load_network(find_model(out))(images), network.eval()(images), atol=2e-3, rtol=0
    )


class RunsCode:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("saved", "reason"),
    [
        (RunsCode(), "could run code"),
        (PolyResNet(8, 2), "could run code"),
        ({"epoch": 3, "model": PolyResNet(8, 2).state_dict()}, "more than tensors"),
        (torch.nn.Conv2d(3, 1, 1).state_dict(), "other names"),
        (PolyResNet(8, 2, channels=4).state_dict(), "do not fit"),
    ],
)
def test_anything_else_is_refused_with_the_reason(saved, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(saved, "net.pt")
    with pytest.raises(pmrseg.PmrsegError, match=reason):
        pmrseg.import_weights("net.pt", "net.safetensors")
    assert [path.name for path in tmp_path.iterdir()] == ["net.pt"]


def test_the_doctor_names_a_damaged_model(home, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    result = CliRunner().invoke(app, ["doctor"])
    assert (result.exit_code, torch.__version__ in result.output) == (0, True), result.output
    (home / "models").mkdir()
    (home / "models" / "mine.safetensors").write_bytes(b"cut short")
    result = CliRunner().invoke(app, ["doctor"])
    assert (result.exit_code, "WRONG: mine.safetensors" in result.output) == (1, True)
