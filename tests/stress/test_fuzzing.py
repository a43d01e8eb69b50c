"""Our own parsers on damaged input: each gives a result or one of our errors, and nothing else."""

import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save as encode_tensors

import pmrseg
from pmrseg.core.classes import Classes
from pmrseg.core.roi import Roi
from pmrseg.core.settings import load_settings, remember
from pmrseg.jobs.job import JobKind
from pmrseg.jobs.messages import Refine, receive, send
from pmrseg.models.library import find_model
from pmrseg.models.model_file import CARD_KEY
from pmrseg.session.review import Review
from samples import cell_image, save
from work import predict

ODD = st.sampled_from(
    [None, True, -1, 0, 7, 10**30, 1e308, float("nan"), "", "a", [], {}, [-5], [[9]]]
)


@st.composite
def damaged(draw, content):
    """One value of its JSON is replaced, or some of its bytes."""
    if draw(st.integers(0, 3)) == 0:
        start = draw(st.integers(0, len(content)))
        return (
            content[:start]
            + draw(st.binary(max_size=3))
            + content[start + draw(st.integers(0, 99)) :]
        )
    node = root = {"whole": json.loads(content)}
    while True:
        key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and draw(st.integers(0, 9))):
            node[key] = draw(ODD)
            return json.dumps(root["whole"]).encode()
        node = node[key]


@settings(max_examples=150)
@given(st.data())
def test_a_card(tmp_path, data):
    card = data.draw(damaged(find_model("pmrnet-nuclei").card.model_dump_json().encode()))
    header = {CARD_KEY: card.decode(errors="replace")}
    (path := tmp_path / "a.safetensors").write_bytes(encode_tensors({"a": np.zeros(1)}, header))
    with suppress(pmrseg.PmrsegError):
        assert find_model(path).card.describe()
    with pytest.raises(pmrseg.PmrsegError):
        pmrseg.load_model(path)


@settings(max_examples=150)
@given(st.data())
def test_a_message(data):
    send(stream := io.BytesIO(), Refine(device="cpu", tta=True), np.ones((2, 3), np.float32))
    line, _, pixels = stream.getvalue().partition(b"\n")
    with suppress(EOFError, ValueError):  # on which the listener ends the child, and says why
        _, array = receive(io.BytesIO(data.draw(damaged(line)) + b"\n" + pixels))
        assert array is None or array.nbytes <= len(pixels)


def opened(folder):
    review = Review()
    review.open_paths([folder])
    review.jobs.wait_for(JobKind.OPEN)
    return review


@pytest.fixture
def project(tmp_path):
    review = opened(save(tmp_path / "a.png", cell_image()[0]).parent)
    predict(review.open, cell_image()[1])
    review.open.approve([0])
    review.open.approve_rois([Roi(plane=0, corners=((0, 0), (0, 9), (9, 9)))])
    review.open.annotate(spacing_mm=(1, 1), note="København")
    review.name_classes(review.project.classes, Classes(names=("kærne",), colours=("#00ff00",)))
    review.close_case()
    remember(model="polyresnet-skin")
    return tmp_path


@settings(max_examples=80)
@given(st.sampled_from(["case.json"] * 3 + ["project.json"]), st.data())
def test_a_project_keeps_its_mask(project, name, data):
    files = {path: path.read_bytes() for path in project.rglob("*.json")}
    path = next(project.rglob(name))
    path.write_bytes(data.draw(damaged(files[path])))
    review = opened(project)
    try:
        if "newer" not in review.notice.text:
            case = review.open
            assert np.array_equal(case.mask, cell_image()[1]), review.notice
            assert case.approved_pixels().shape == case.mask.shape
            pmrseg.measure(case.scan, case.mask, spacing_mm=case.record.spacing_mm)
    finally:
        review.close_case(discard=True)
        for path, content in files.items():
            path.write_bytes(content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_were_saved_in_notepad_read_the_same(project, home, encoding):
    for path in (*project.rglob("*.json"), home / "settings.json"):
        path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    review = opened(project)
    assert (review.open.record.status, review.open.record.note) == ("approved", "København")
    assert (review.project.classes.names, load_settings().model) == (("kærne",), "polyresnet-skin")
    review.close_case()


def test_classes_that_cannot_be_read_are_said_so(project):
    (project / "pmrseg-work/classes.json").write_text('{"names": ["a",]}')
    review = opened(project)
    assert "classes.json could not be read" in review.notice.text
    review.close_case()
