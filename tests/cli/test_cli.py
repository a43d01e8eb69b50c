import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import pmrseg
from pmrseg.cli import app
from samples import (
    cell_folders,
    cell_image,
    dice,
    dicom_series,
    expected_formats,
    phantom,
    save,
    shared,
)

NUCLEI = ("--model", "pmrnet-nuclei")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def folders(cells):
    return "--images", cells / "images", "--masks", cells / "masks"


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_models_lists_terms_without_importing_torch():
    script = (
        "import sys; from pmrseg.cli import app; app(['models'], standalone_mode=False);"
        "assert 'torch' not in sys.modules"
    )
    listed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert all(word in listed for word in (b"polyresnet-vessels", b"DRIVE", b"Research use only"))


def test_predict_mirrors_folders_and_writes_nowhere_else(tmp_path, home):
    images, out, image = tmp_path / "in [b]", tmp_path / "out", cell_image()[0]
    for name in ("a.png", "a.jpg", "sub/b.TIF"):
        save(images / name, image)
    dicom_series(images / "ct", phantom())
    nibabel.Nifti1Image(phantom(), np.eye(4)).to_filename(images / "chest.nii.gz")
    before = files_in(images)
    assert run("predict", images, *NUCLEI, "--out", out).exit_code == 0
    assert files_in(out) == {"a.png.png", "a.jpg.png", "sub/b.png", "ct.nii.gz", "chest.nii.gz"}
    assert files_in(images) == before and not files_in(home)
    mask = pmrseg.load_model("pmrnet-nuclei").predict(image)
    np.testing.assert_array_equal(Image.open(out / "sub/b.png"), mask * 255)


def test_one_bad_file_is_named_and_the_rest_is_done(cells, tmp_path):
    (cells / "images/cell1.png").write_bytes(b"\x89PNG")
    (cells / "images/Thumbs.db").write_bytes(b"litter")
    result = run("predict", cells / "images", *NUCLEI, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert result.stderr == "cell1.png is damaged, or is not an image.\n"
    assert files_in(tmp_path / "out") == {"cell0.png", "cell2.png"}


def test_masks_are_replaced_only_if_asked_and_images_never(cells):
    old = save(cells / "images/out/cell0.png", np.zeros((2, 2), np.uint8)).read_bytes()
    command = ("predict", cells / "images", *NUCLEI, "--out")
    assert "exists already" in run(*command, cells / "images/out").stderr
    assert (cells / "images/out/cell0.png").read_bytes() == old
    assert run(*command, cells / "images/out", "--overwrite").exit_code == 0
    assert files_in(cells / "images/out") == {"cell0.png", "cell1.png", "cell2.png"}
    assert "never replaced" in run(*command, cells / "images", "--overwrite").stderr
    np.testing.assert_array_equal(Image.open(cells / "images/cell0.png"), cell_image(0)[0])


def test_predict_takes_every_real_file(tmp_path):
    assert (
        run("predict", shared("formats"), *NUCLEI, "--out", tmp_path, "--format", "tiff").exit_code
        == 0
    )
    written = files_in(tmp_path)
    for name, answer in expected_formats().items():
        if answer.get("modality") not in ("SR", "SEG"):
            (found,) = written & {f"{name}.tif", f"{name.partition('.')[0]}.tif"}
            sizes = zip(answer["displayed_shape"], answer["axes"], strict=True)
            shape = tuple(size for size, axis in sizes if axis not in "CS")
            assert pmrseg.read_image(tmp_path / found).mask_shape == shape, name


def test_evaluate_scores_and_lists_what_it_left_out(cells):
    save(cells / "masks/cell2.png", np.zeros((3, 3), np.uint8))
    save(cells / "images/extra.png", cell_image()[0])
    result = run("evaluate", *NUCLEI, *folders(cells), "--json")
    scores, model = json.loads(result.stdout), pmrseg.load_model("pmrnet-nuclei")
    by_hand = [dice(model.predict(image), mask) for image, mask in map(cell_image, (0, 1))]
    assert (scores["images"], scores["dice"]) == (2, pytest.approx(np.mean(by_hand)))
    assert all(
        0.7 < scores[name] <= 1 for name in ("iou", "accuracy", "auc", "precision", "recall")
    )
    assert result.exit_code == 1
    assert all(words in result.stderr for words in ("one class", "extra.png", "cell2.png is 3x3"))


def test_a_few_instances_can_be_said_to_be_so(cells):
    save(cells / "masks/cell0.png", cell_image(0)[1] * 3)
    assert "hold 3 classes" in run("evaluate", *NUCLEI, *folders(cells)).stderr
    result = run("evaluate", *NUCLEI, *folders(cells), "--labels", "instances")
    assert result.exit_code == 0 and "IoU" in result.stdout and "instances" in result.stderr


@pytest.mark.parametrize(
    "command", [("finetune", *NUCLEI), ("train", "--net", "polyresnet", "--width", "4")]
)
def test_training_writes_a_model_that_predicts(cells, tmp_path, command):
    out = tmp_path / "models/new.safetensors"
    assert run(*command, *folders(cells), "--out", out, "--seconds", 0.5).exit_code == 0
    assert run("predict", cells / "images", "--model", out, "--out", tmp_path / "o").exit_code == 0
    assert "exists already" in run(*command, *folders(cells), "--out", out).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("predict images --model nuclei --out o", "the models are pmrnet-lungs"),
        ("predict nowhere --model pmrnet-nuclei --out o", "no file or folder"),
        (
            "predict images/cell0.png --model pmrnet-nuclei --out o --format dicom-seg",
            "needs a DICOM",
        ),
        ("finetune --model pmrnet-nuclei --images images --masks masks --out m.pt", "ends in"),
        ("train --net pmrnet --images images --masks images --out m.safetensors", "no mask"),
        (
            "train --net pmrnet --images images --masks masks --out m.safetensors --seconds 0",
            "no time",
        ),
        (
            "train --net pmrnet --images images --masks masks --out m.safetensors --layers 1",
            "layers",
        ),
        pytest.param(
            "predict images --model pmrnet-nuclei --out o --device cuda",
            "no NVIDIA GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is one"),
        ),
    ],
)
def test_a_mistake_gets_one_line(cells, monkeypatch, arguments, cause):
    monkeypatch.chdir(cells)
    result = run(*arguments.split())
    assert result.exit_code == 1
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_finetune_prints_the_verdict_and_ctrl_c_keeps_the_result(tmp_path):
    out = tmp_path / "new.safetensors"
    script = (
        "import signal, pmrseg.training.finetune.monitor as m; from pmrseg.cli import app;"
        "call = m.Monitor.__call__;"
        "m.Monitor.__call__ = lambda *a: (call(*a), signal.raise_signal(signal.SIGINT)); app()"
    )
    command = ("finetune", *NUCLEI, *folders(cell_folders(tmp_path, 6)), "--out", out)
    done = subprocess.run(
        [sys.executable, "-c", script, *command], capture_output=True, text=True, check=True
    )
    assert "1 held-back case" in done.stdout and ".png" in done.stdout.splitlines()[-1]
    assert pmrseg.load_model(out).card.training.steps == 2


def test_masks_are_read_as_the_options_say(cells, tmp_path):
    folders = ["--images", cells / "images", "--masks", cells / "masks", "--out", tmp_path / "t"]
    arguments = ["measure", *map(str, folders), "--edges", "hard", "--value"]
    result = CliRunner().invoke(app, [*arguments, "255"])
    assert result.exit_code == 1 and "as in 255=ignore" in result.output
    result = CliRunner().invoke(app, [*arguments, "255=kærne"])
    assert result.exit_code == 0 and "255 is kærne" in result.output
    assert ",kærne," in (tmp_path / "t/measurements.csv").read_text("utf-8")
