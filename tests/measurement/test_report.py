import csv
import html
import os
import re

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import pmrseg
from pmrseg.cli import app
from samples import dicom_series, disc, phantom, picture_of, save

NAME = "=1+<b>København" if os.name == "posix" else "=1+&b;København"  # Windows forbids <


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def rows_of(path):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_pixels_and_millimetres_never_share_a_column_and_names_stay_text(tmp_path):
    images, masks, out = (tmp_path / name for name in ("images", "masks", "out"))
    save(images / f"{NAME}.png", picture_of(disc(40, 40, 20)))
    save(masks / f"{NAME}.png", disc(40, 40, 20).astype(np.uint8))
    series = pmrseg.read_image(dicom_series(images / "ct", phantom() * np.int16(-100)))
    pmrseg.write_mask(masks / "ct.nii.gz", phantom(), series)
    command = ("measure", "--images", images, "--masks", masks, "--out", out, "--classes", "@a,b")
    assert run(*command).exit_code == 0

    rows = {(row["case"], row["class"]): row for row in rows_of(out / "measurements.csv")}
    flat, solid = rows[f"'{NAME}.png", "'@a"], rows["ct", "b"]
    assert (float(flat["area_px2"]), flat["volume_ml"]) == (disc(40, 40, 20).sum(), "")
    assert float(solid["volume_ml"]) == pytest.approx(4 * 2.5 * 0.5 * 0.8 / 1000)
    assert (solid["mean_intensity"], solid["approved"]) == ("-200.0", "unknown")
    assert len(rows_of(out / "objects.csv")) == 3
    page = (out / "report.html").read_text(encoding="utf-8")
    assert html.escape(NAME) in page
    assert re.findall('(?:src|href)="(.{10})', page) == ["data:image"] * 2

    assert "exists already" in run(*command).output
    assert run(*command, "--overwrite", "--anonymous", "--pixel-mm", 0.5).exit_code == 0
    assert not any("København" in path.read_text(encoding="utf-8") for path in out.iterdir())
    assert float(rows_of(out / "objects.csv")[0]["area_mm2"]) == disc(40, 40, 20).sum() / 4


def test_without_masks_there_is_nothing_to_measure(cells, tmp_path):
    result = run("measure", "--images", cells / "images", "--out", tmp_path / "out")
    assert (result.exit_code, result.output) == (
        1,
        "No image has a mask to measure: predict first.\n",
    )


@pytest.mark.parametrize("count", [1, 2])
def test_instances_are_stored_as_their_numbers(tmp_path, count):
    marked = np.any([disc(48, 40 + 18 * n, 10) for n in range(count)], axis=0)
    image = save(tmp_path / "a.png", picture_of(marked))
    run("predict", image, "--model", "pmrnet-nuclei", "--out", tmp_path / "out", "--instances")
    stored = np.array(Image.open(tmp_path / "out" / "a.png"))
    assert set(stored.ravel()) == set(range(count + 1))
    model = pmrseg.load_model("pmrnet-nuclei")
    assert np.array_equal(stored, model.predict(picture_of(marked), instances=True))
