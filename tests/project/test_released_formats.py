"""Work and models as formats 1 to 3 store them. These must open in every later release."""

import json

import numpy as np
import pytest
import tifffile

from pmrseg.core.classes import Classes
from pmrseg.core.probabilities import labels_at
from pmrseg.io.listing import list_cases
from pmrseg.models.card import ModelCard
from pmrseg.project.case_files import CaseFiles
from pmrseg.project.history import History
from pmrseg.project.record import CaseRecord
from pmrseg.project.saved import Saved, Source
from pmrseg.project.work_folder import Places, WorkFolder
from samples import dicom_series, phantom, save

RECORD = {
    "status": "edited",
    "approved": [0, 3],
    "note": "check slice 4",
    "flagged": True,
    "model": {"name": "mine", "id": "abc", "classes": ["lung"]},
    "image": {"files": 0, "pixels": 4251133697},
    "axes": None,
    "channel": None,
}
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
RECORD_2 = RECORD | {"parts": [{"plane": 1, "corners": [[0, 0], [0, 5.5], [5, 5]]}]}
RECORD_3 = RECORD_2 | {
    "numbered": True,
    "threshold": 0.35,
    "doubt": 0.25,
    "effort": {"time": 1.8e9, "changed": 0.125, "model": "mine"},
    "spacing_mm": [2.0, 0.5, 0.5],
}
CLASSES_2 = {"names": ["rim", "cup"], "colours": ["#00ff00", "#ff00ff"]}
CASE = {"files": ["a.png"], "name": "a.png", "stem": "a", "key": "a.png", "series_uid": ""}
HISTORY_2 = {
    "rival": "def",
    "cases": [{"case": CASE, "work": "work", "sub_folder": ""}],
    "verdict": {
        "trained_on": 5,
        "scores": [{"case": CASE, "old": 0.5, "new": 0.75, "has_objects": True}],
    },
}


def test_a_series_finds_its_work(tmp_path):
    folder = dicom_series(tmp_path, phantom()) / "pmrseg-work/cases/series-e4c9205f0a7c"
    folder.mkdir(parents=True)
    (folder / "case.json").write_text(json.dumps(RECORD))
    tifffile.imwrite(folder / "mask.tif", phantom(), photometric="minisblack")
    (case,) = list_cases([tmp_path]).cases
    saved = Saved.read(Source.read(case), CaseFiles(Places().case_folder(case)))
    assert not saved.trouble
    assert saved.record.model_dump(mode="json").items() >= RECORD.items()
    np.testing.assert_array_equal(saved.mask, phantom())


@pytest.mark.parametrize(
    ("kind", "stored"),
    [
        (ModelCard, CARD),
        (ModelCard, CARD_2),
        (CaseRecord, RECORD_2),
        (CaseRecord, RECORD_3),
        (Classes, CLASSES_2),
        (History, HISTORY_2),
    ],
)
def test_every_field_is_kept(kind, stored):
    assert kind.model_validate(stored).model_dump(mode="json", exclude_unset=True) == stored


def test_stored_probabilities_keep_their_meaning():
    probabilities = np.array([127, 128, 160, 2 << 8 | 255, 7 << 13 | 1 << 8 | 200], np.uint16)
    assert labels_at(probabilities).tolist() == [0, 1, 1, 3, 2]
    assert labels_at(probabilities, 0.9).tolist() == [0, 0, 0, 3, 2]


def test_a_mask_of_many_objects_from_format_2_opens_as_numbered(tmp_path):
    numbers = np.arange(100, dtype=np.uint8).reshape(10, 10)
    (case,) = list_cases([save(tmp_path / "a.png", numbers)]).cases
    (files := CaseFiles(Places().case_folder(case))).write("mask", numbers)
    assert Saved.read(Source.read(case), files).record.numbered


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_project_becomes_one_of_format_3(tmp_path, version):
    (tmp_path / "project.json").write_text(json.dumps({"format_version": version}))
    WorkFolder(tmp_path).release()
    assert json.loads((tmp_path / "project.json").read_text()) == {"format_version": 3}
