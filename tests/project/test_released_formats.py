"""Projects of formats 1 to 3 and cards of formats 1 and 2 must open in every later release.

Each archive in released/ was written by the commit that it is named after, from simulated images.
It holds a project, the small model that predicted it, and the arrays that its window held.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import pmrseg
from pmrseg.core.probabilities import labels_at
from pmrseg.models.card import ModelCard
from pmrseg.project.history import History
from pmrseg.project.project import Project
from pmrseg.project.provenance import Provenance
from pmrseg.project.storage.case_store import StoredArray
from pmrseg.session.editing.replacing import restore_version
from samples import dice, shared
from work import learned_from, stored

CARD = {
    "format_version": 1,
    "id": "abc",
    "parent": "def",
    "purpose": "Lungs",
    "network": {"kind": "pmrnet", "layers": 4, "branches": 3, "width": 8},
    "classes": ["lung"],
    "preprocessing": {
        "colour": "grey",
        "intensity": "range",
        "dark_background": True,
        "field_px": 99,
    },
    "training_data": [{"name": "own", "images": 2, "credit": "", "terms": ""}],
    "training": {"steps": 5, "seconds": 1.5},
    "scores": [{"test_set": "own", "images": 1, "dice": 0.5, "iou": 0.25}],
    "terms": "",
}
CARD_2 = CARD | {
    "format_version": 2,
    "network": {"kind": "polyresnet", "layers": 4, "width": 24, "patch": 4},
    "colours": ["#00ff00"],
    "preprocessing": {
        "intensity": "hounsfield",
        "negative": True,
        "framing": "square",
        "zoom": 0.5,
        "views": 8,
    },
    "object_px": 18.8,
    "looks": [{"centre": [0.5] * 19, "spread": [0.1] * 19}],
    "learned": ["0000beef"],
    "held_back": ["0000cafe"],
}
CASE = {"files": ["a.png"], "name": "a.png", "stem": "a", "key": "a.png", "series_uid": ""}
HISTORY_2 = {
    "rival": "def",
    "cases": [{"case": CASE, "work": "work", "sub_folder": ""}],
    "verdict": {
        "trained_on": 5,
        "scores": [{"case": CASE, "old": 0.5, "new": 0.75, "has_objects": True}],
    },
}


@pytest.fixture(params=["030c8cd", "7c0cee9", "5e68f18"])
def released(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released") / f"{request.param}.zip", tmp_path)
    return tmp_path


def test_a_released_project_opens_whole_and_stays_so_once_it_is_saved(released, opened):
    expected, study = np.load(released / "expected.npz"), released / "study"
    for row in range(6):
        for note in ("", " again"):
            review = opened(study, row)
            case, name = review.open, review.open.source.case.stem
            assert not case.warnings and not review.project.damage
            np.testing.assert_array_equal(case.scan.pixels, expected[f"{name} image"])
            np.testing.assert_array_equal(case.mask, expected[name])
            prediction = stored(case.store, StoredArray.PREDICTION)
            np.testing.assert_array_equal(prediction, expected[f"{name} prediction"])
            brushed = case.live.provenance == Provenance.BRUSH
            np.testing.assert_array_equal(brushed, case.mask == 2)
            assert case.record.classes[1] == "cell" and case.record.model.name == "mine"
            was_edited = name not in ("predicted", "skipped")
            assert case.record.flagged == was_edited
            assert case.record.note == ("København" if was_edited else "") + note
            assert case.record.approved == (
                (0,) if name in ("approved", "sagittal", "series") else ()
            )
            case.annotate(note=f"{case.record.note} again")
    statuses = [record.status for record in Project.open([study]).records]
    assert statuses == ["approved", "edited", "predicted", "edited", "edited", "skipped"]
    assert json.loads((study / "pmrseg-work/project.json").read_text())["format_version"] == 4

    review = opened(study)
    assert len(learned_from(review.project)) == 3
    restore_version(review.open, review.open.store.versions.listed()[-1])
    np.testing.assert_array_equal(review.open.mask, expected["approved prediction"])


def test_a_released_model_gives_its_mask(released):
    expected = np.load(released / "expected.npz")
    mask = pmrseg.load_model(released / "mine.safetensors").predict(expected["predicted image"])
    assert dice(mask, expected["predicted prediction"]) > 0.99


def test_the_sample_of_format_3_measures_and_predicts_as_it_did(tmp_path, opened):
    def rows(folder):
        with (folder / "measurements.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    sample = shutil.copytree(
        shared("released/5e68f18"), tmp_path / "s", copy_function=shutil.copyfile
    )
    for path in (sample, *sample.rglob("*")):
        path.chmod(0o755)
    pmrseg.measure_files(sample / "study", tmp_path / "before")
    for row in range(6):
        case = opened(sample / "study", row).open
        assert not case.warnings
        case.annotate(note=f"{case.record.note}.")
    opened(sample / "study")
    pmrseg.measure_files(sample / "study", tmp_path / "after")
    for was, now, later in zip(
        *map(rows, (sample, tmp_path / "before", tmp_path / "after")), strict=True
    ):
        assert now == later
        if was["volume_ml"]:  # that release measured a ball half a voxel too wide
            shorter = float(was.pop("longest_diameter_mm")) - float(now["longest_diameter_mm"])
            assert 0 < shorter <= 0.25
        assert was.items() <= now.items()
    image = pmrseg.read_image(sample / "study/predicted.png")
    mask = pmrseg.load_model(sample / "finetuned.safetensors").predict(image)
    assert dice(mask, np.load(sample / "finetuned_on_predicted.npy")) > 0.99


@pytest.mark.parametrize(("kind", "fields"), [(ModelCard, CARD), (ModelCard, CARD_2)])
def test_every_field_is_kept(kind, fields):
    assert kind.model_validate(fields).model_dump(mode="json", exclude_unset=True) == fields


def test_a_released_history_is_read():
    history = History.model_validate(HISTORY_2)
    assert (history.reference, history.cases[0].case.key, history.verdict.new) == (
        "def",
        "a.png",
        0.75,
    )


def test_stored_probabilities_keep_their_meaning():
    probabilities = np.array([127, 128, 160, 2 << 8 | 255, 7 << 13 | 1 << 8 | 200], np.uint16)
    assert labels_at(probabilities).tolist() == [0, 1, 1, 3, 2]
    assert labels_at(probabilities, 0.9).tolist() == [0, 0, 0, 3, 2]


def test_a_mask_of_many_objects_from_format_2_opens_as_numbered(released, opened):
    numbers = np.arange(48 * 64, dtype=np.uint16).reshape(48, 64)
    tifffile.imwrite(released / "study/pmrseg-work/cases/edited.png/mask.tif", numbers)
    assert opened(released / "study/edited.png").open.record.instance_label == 1


def test_an_unknown_key_in_an_old_record_loses_nothing(released, opened):
    path = released / "study/pmrseg-work/cases/approved.png/case.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"colour": "red"}))
    record = opened(released / "study/approved.png").open.record
    assert (record.status, record.note) == ("approved", "København")
