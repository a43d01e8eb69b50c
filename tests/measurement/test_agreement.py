"""The stored figures are those of surface-distance 0.1 and pingouin 0.7."""

import json
from dataclasses import astuple

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from typer.testing import CliRunner

import pmrseg
from pmrseg.cli import app
from pmrseg.measurement.agreement import Agreement, Reliability
from pmrseg.measurement.ruler import Ruler
from samples import dicom_series, disc, phantom, picture_of, save, shared


@pytest.mark.parametrize(
    ("seed", "shape", "spacing", "expected"),
    [
        (0, (50, 60), (0.4, 0.9), (0.76026, 3.13847, 0.89681)),
        (1, (20, 40, 44), (3, 0.7, 0.7), (0.70868, 2.21359, 0.85754)),
        (2, (24, 30, 36), (2.5, 0.5, 0.8), (0.83345, 1.6, 0.93135)),
    ],
)
def test_anisotropic_masks(seed, shape, spacing, expected):
    rng = np.random.default_rng(seed)
    field, noise = (gaussian_filter(rng.normal(size=shape), sigma) for sigma in (3, 2))
    one, other = field > 0.7 * field.std(), field + noise / 4 > 0.7 * field.std()
    ruler = Ruler.of(pmrseg.Scan.from_array(field, "ZYX"[-field.ndim :]), spacing)
    for pair in ((one, other), (other, one)):
        assert astuple(Agreement.of(*pair, ruler, 1)) == pytest.approx(expected, abs=1e-5)


def test_icc():
    found = Reliability.of([(9, 2), (6, 1), (8, 4), (7, 1), (10, 5), (6, 2)])
    assert (found.icc, *found.icc_interval) == pytest.approx(
        (0.125654, -0.023653, 0.599851), abs=1e-6
    )
    assert (found.bias, *found.limits) == pytest.approx((-5.1667, -7.4580, -2.8753), abs=1e-4)
    assert Reliability.of([(1, 1), (2, 2), (4, 4)]).icc_interval == (1, 1)
    assert Reliability.of([(1, 2)] * 3) is None


def test_the_two_observers_of_drive():
    drive = shared("data/drive/test")
    found = pmrseg.compare(drive / "images", drive / "masks", drive / "masks_observer2")
    assert list(found.means().values()) == pytest.approx((0.787928, 8.307944, 0.863959), abs=1e-5)
    (sizes,) = found.reliability().values()
    assert (sizes.icc, *sizes.icc_interval) == pytest.approx(
        (0.373402, -0.046944, 0.688974), abs=1e-6
    )


def compare(folder, *options):
    masks = ["--masks", folder / "a", "--masks", folder / "b"]
    arguments = ["compare", "--images", folder / "images", *masks, *options]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_classes_meet_by_name_and_distances_are_in_millimetres(tmp_path):
    scan, labels = pmrseg.read_image(dicom_series(tmp_path / "images/ct", phantom())), phantom()
    pmrseg.write_mask(tmp_path / "a/ct.dcm", labels, scan, classes=["liver", "cyst"])
    swapped = np.roll(np.array([0, 2, 1], np.uint8)[labels], 1, axis=2)
    pmrseg.write_mask(tmp_path / "b/ct.nii.gz", swapped, scan, classes=["Cyst", "liver"])
    found = json.loads(compare(tmp_path, "--json", "--tolerance", 0.8).stdout)
    assert found["classes"]["liver"]["dice"] == pytest.approx(6 / 7)
    assert (found["hd95"], found["surface_dice"]) == pytest.approx((0.8, 1))
    assert found["unit"] == "mm" and found["cases"][0]["sizes"] == pytest.approx([42, 42])

    pmrseg.write_mask(tmp_path / "b/ct.nii.gz", labels, scan, classes=["x", "y"], overwrite=True)
    assert "share no class" in compare(tmp_path).stderr


def test_empty_missing_and_damaged_masks(tmp_path):
    cell, empty = disc(40, 40, 9), disc(0, 0, 0)
    for name, pair in enumerate(
        [(cell, cell), (cell, empty), (empty, empty), (cell, cell[1:]), (cell,)]
    ):
        save(tmp_path / f"images/{name}.png", picture_of(cell))
        for folder, marked in zip("ab", pair, strict=False):
            save(tmp_path / f"{folder}/{name}.png", marked * np.uint8(255))
    result = compare(tmp_path)
    assert "over 3 images" in result.stdout and "Dice 0.6667, HD95 0.0000 px" in result.stdout
    assert all(words in result.stderr for words in ("3.png", "4.png", "only one mask has: 1"))
    assert result.exit_code == 1
