import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import pmrseg
from pmrseg.models.library import BUNDLED, add_model, find_model, path_for_improved
from pmrseg.models.model_file import CARD_KEY
from samples import in_other_case

GOOD = BUNDLED / "pmrnet-nuclei.safetensors"


def with_card(path, tensors=None, **changes):
    card = find_model(GOOD).card.model_dump(mode="json") | changes
    save_file(load_file(GOOD) | (tensors or {}), path, {CARD_KEY: json.dumps(card)})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no model or file"),
        (lambda path: path.write_bytes(b""), "not a whole"),
        (lambda path: path.write_bytes(GOOD.read_bytes()[:-9]), "not a whole"),
        (lambda path: torch.save(load_file(GOOD), path), "not a whole"),
        (lambda path: save_file(load_file(GOOD), path), "no model card"),
        (lambda path: with_card(path, format_version=4, more=1), "newer PMR Segment"),
        (lambda path: with_card(path, classes=[]), "classes"),
        (lambda path: with_card(path, network={"kind": "pmrnet", "width": 512}), "do not fit"),
        (lambda path: with_card(path, {"head.bias": torch.tensor([torch.nan])}), "not numbers"),
    ],
)
def test_a_wrong_file_gets_one_sentence(tmp_path, make, cause):
    make(tmp_path / "wrong.safetensors")
    with pytest.raises(pmrseg.PmrsegError, match=cause) as caught:
        pmrseg.load_model(tmp_path / "wrong.safetensors")
    assert "wrong.safetensors" in str(caught.value) and "\n" not in str(caught.value)


@given(st.data())
def test_any_changed_byte_is_noticed(tmp_path, data):
    content = bytearray(GOOD.read_bytes())
    card_at = content.index(b'\\"format_version')
    in_card, in_weights = st.integers(card_at, card_at + 2000), st.integers(-800_000, -1)
    content[data.draw(in_card | in_weights)] ^= data.draw(st.integers(1, 255))
    (path := tmp_path / "changed.safetensors").write_bytes(content)
    with pytest.raises(pmrseg.PmrsegError, match="changed"):
        pmrseg.load_model(path)


@pytest.mark.parametrize("share", [0.002, 0.25])
@pytest.mark.parametrize("has_checksum", [True, False])
def test_a_file_that_ends_in_zeros_is_refused(tmp_path, has_checksum, share):
    with_card(path := tmp_path / "copy.safetensors", format_version=2)
    content = (GOOD if has_checksum else path).read_bytes()
    path.write_bytes(content[: -int(share * len(content))].ljust(len(content), b"\0"))
    for use in (pmrseg.load_model, add_model):
        with pytest.raises(pmrseg.PmrsegError, match="is damaged"):
            use(path)


def test_the_library_never_overwrites(tmp_path):
    with_card(tmp_path / GOOD.name, purpose="another")
    added = add_model(tmp_path / GOOD.name)
    assert added.name == "pmrnet-nuclei-2" and add_model(tmp_path / GOOD.name) == added
    assert pmrseg.load_model("pmrnet-nuclei-2").card.purpose == "another"
    path_for_improved("mine").touch()
    assert path_for_improved("mine-improved").stem == "mine-improved-2"


def test_fine_tuning_never_replaces_its_parent_under_another_name(cells):
    parent = GOOD.copy(cells / "mine.safetensors")
    folders = cells / "images", cells / "masks"
    with pytest.raises(pmrseg.PmrsegError, match="the model to start from"):
        pmrseg.finetune(parent, *folders, in_other_case(parent), seconds=1, overwrite=True)
