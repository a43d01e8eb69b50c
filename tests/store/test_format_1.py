"""Work and models as format 1 stores them. These must open in every later release."""

import json

import numpy as np
import tifffile

from pmrseg.core.card import ModelCard
from pmrseg.formats.listing import list_cases
from pmrseg.store.case_files import CaseFiles
from pmrseg.store.saved import Saved, Source
from pmrseg.store.work_folder import Places
from samples import dicom_series, phantom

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


def test_a_card_keeps_every_field():
    assert ModelCard.model_validate(CARD).model_dump(mode="json", exclude_unset=True) == CARD
