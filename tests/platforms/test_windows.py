"""The main job on Windows, and its rules for files. `scripts/wine.py` runs these on Linux."""

import errno
import os
import random
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from platforms.keep_saving import approves, mask_of
from platforms.user import User
from pmrseg.core.errors import StorageError
from pmrseg.core.files import require_writable
from samples import cell_folders, cell_image, dice, save

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows, or scripts/wine.py")

TESTS = Path(__file__).parents[1]
AWKWARD_NAME = "København 眼底 [1]"
# These hold unless an administrator has allowed long paths.
LONGEST_PATHS = {"open": 259, "os.rename": 259, "os.mkdir": 247}
HOLD_FILES = """
import pathlib, sys, time
paths = [path for path in pathlib.Path(sys.argv[1]).rglob("*") if path.is_file()]
files = [path.open("rb") for path in paths]
print(len(files), flush=True)
time.sleep(1.5)
"""


def run_command(*arguments):
    command = [sys.executable, "-c", "from pmrseg.cli import app; app()", *arguments]
    done = subprocess.run(command, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr


def predict_by_command(images, model, out):
    run_command("predict", images, "--model", model, "--out", out)
    (mask,) = out.glob("*.png")
    return mask


def read_png(path):
    with Image.open(path) as picture:
        return np.array(picture) > 0


def correct_approve_and_reopen(folder):
    with User(folder) as user:
        user.mask[5:9, 5:9] = 1
        user.approve()
    with User(folder) as user:
        assert user.approved and user.mask.sum() == 16


@contextmanager
def audited_by(hook):
    """Call an audit hook for a while. It cannot be removed, so afterwards it is passed over."""
    is_active = True
    sys.addaudithook(lambda event, arguments: is_active and hook(event, arguments))
    try:
        yield
    finally:
        is_active = False


def refuse_long_paths(event, arguments):
    """Refuse long paths as Windows does by default, which Wine does not."""
    if event not in LONGEST_PATHS:
        return
    for path in arguments[: 2 if event == "os.rename" else 1]:
        if len(str(path)) > LONGEST_PATHS[event] and not str(path).startswith("\\\\?\\"):
            raise FileNotFoundError(errno.ENOENT, "The path is too long", str(path))


@pytest.mark.parametrize("ending", ["stopped", pytest.param("finished", marks=pytest.mark.slow)])
def test_the_loop_through_the_session(tmp_path, ending):
    root = cell_folders(tmp_path / AWKWARD_NAME, count=1)
    truth = cell_image(0)[1]
    with User(root / "images") as user:
        user.predict("pmrnet-nuclei")
        assert dice(user.mask, truth) > 0.85
        user.mask[:] = truth
        user.approve()

        if ending == "stopped":
            user.start_improving(steps=None, seconds=3600, crop_px=64)
            user.stop_improving_after_a_step()
        else:
            user.start_improving(steps=2, crop_px=64)
        improved = user.improved_model()
        assert improved != "pmrnet-nuclei"

        user.export(root / "exported")
        (exported,) = (root / "exported").glob("*.png")
        np.testing.assert_array_equal(read_png(exported), truth)

        user.open(save(tmp_path / "next" / "cell1.png", cell_image(1)[0]).parent)
        user.predict(improved)
        assert dice(user.mask, cell_image(1)[1]) > 0.7


def test_a_command_predicts(tmp_path):
    root = cell_folders(tmp_path / AWKWARD_NAME, count=1)
    predicted = predict_by_command(root / "images", "pmrnet-nuclei", root / "predicted")
    assert dice(read_png(predicted), cell_image(0)[1]) > 0.85


@pytest.mark.slow
def test_the_loop_by_command(tmp_path):
    root = tmp_path / AWKWARD_NAME
    images, masks, model = root / "images", root / "masks", root / "mine.safetensors"
    image, truth = cell_image(0)
    save(images / "cell.png", image)
    save(predict_by_command(images, "pmrnet-nuclei", masks), truth * 255)

    data = ["--images", images, "--masks", masks]
    run_command("finetune", "--model", "pmrnet-nuclei", *data, "--out", model, "--seconds", "3")
    exported = predict_by_command(images, model, root / "exported")
    assert dice(read_png(exported), truth) > 0.7


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_kills_lose_nothing_that_was_saved(tmp_path, kills):
    save(tmp_path / "a.png", cell_image()[0])
    delays = random.Random(0)
    for first_turn in range(0, kills * 1000, 1000):
        command = [sys.executable, "-m", "platforms.keep_saving", tmp_path, str(first_turn)]
        with subprocess.Popen(command, cwd=TESTS, stdout=subprocess.PIPE) as saver:
            finished = [saver.stdout.readline()]
            time.sleep(delays.uniform(0, 0.3))
            saver.kill()
            finished += saver.stdout.readlines()
        last = int(finished[-1])

        with User(tmp_path) as user:
            shape = user.mask.shape
            kept = [t for t in (last, last + 1) if np.array_equal(user.mask, mask_of(t, shape))]
            assert kept, "the mask is the last one saved, or the one that was being saved"
            assert approves(kept[0]) or not user.approved


def test_a_save_waits_for_another_process_that_holds_the_files(tmp_path):
    save(tmp_path / "a.png", cell_image()[0])
    with User(tmp_path) as user:
        user.mask[1, 1] = 1
        user.save()
        command = [sys.executable, "-c", HOLD_FILES, tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as scanner:
            assert int(scanner.stdout.readline()) > 1
            user.mask[2, 2] = 1
            user.approve()
    with User(tmp_path) as user:
        assert user.approved and user.mask.sum() == 2


@pytest.mark.parametrize("name", ["a.png", "a" * 90 + ".png"], ids=["long folder", "long name"])
def test_an_image_with_a_path_of_200_characters_is_approved(tmp_path_factory, name):
    root = tmp_path_factory.mktemp("long")
    folder = root / ("d" * (200 - len(str(root / "d" / name)) + 1))
    assert len(str(save(folder / name, cell_image()[0]))) == 200
    with audited_by(refuse_long_paths):
        with pytest.raises(FileNotFoundError):
            (folder / ("x" * 160)).write_bytes(b"")
        correct_approve_and_reopen(folder)


def test_a_folder_that_denies_writing_is_refused_at_once(tmp_path):
    """tempfile takes the refusal for a clash of names, and would try two billion others."""
    refusals = []

    def deny(event, arguments):
        if event == "open" and str(arguments[0]).startswith(f"{tmp_path}{os.sep}"):
            refusals.append(arguments[0])
            assert len(refusals) < 100
            raise PermissionError(errno.EACCES, "Access is denied")

    with audited_by(deny), pytest.raises(StorageError, match="Access is denied"):
        require_writable(tmp_path)


def test_a_folder_with_the_read_only_attribute_takes_work(tmp_path, monkeypatch):
    """Windows sets that attribute on Documents and Pictures, and ignores it. Wine drops it."""
    folder = tmp_path / "Pictures"
    save(folder / "a.png", cell_image()[0])
    real_stat = os.stat

    def stat_with_attribute(path, **options):
        result = real_stat(path, **options)
        if str(path).endswith(folder.name):
            return os.stat_result((stat.S_IFDIR | 0o555, *result[1:]))
        return result

    monkeypatch.setattr(os, "stat", stat_with_attribute)
    correct_approve_and_reopen(folder)
