import os
import re

import pytest
from hypothesis import HealthCheck, settings

import samples
from pmrseg.session.review import Review
from work import settle

os.environ["NAPARI_CONFIG"] = ""  # napari then keeps its settings in memory

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, request):
    """No test sees the user's own models and settings, and none passes after a bug was logged."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("PMRSEG_HOME", str(folder))
    yield folder
    if "expected_bugs" not in request.fixturenames:
        assert not logged_bugs(folder), (folder / "pmrseg.log").read_text("utf-8")


def logged_bugs(home):
    text = "".join(path.read_text("utf-8") for path in home.glob("pmrseg.log*"))
    return re.findall(r"^\S+ \S+ ERROR .*?^(\w+)$", text, re.MULTILINE | re.DOTALL)


@pytest.fixture
def expected_bugs(home):
    """For a test that plants a bug. It gives the types of the exceptions that were logged."""
    return lambda: logged_bugs(home)


@pytest.fixture
def cells(tmp_path):
    """A folder with images/ and masks/ of simulated nuclei."""
    return samples.cell_folders(tmp_path / "cells", count=3)


@pytest.fixture
def opened():
    """Opens a folder as a new window would, after closing what it opened before."""
    reviews = []

    def open_folder(folder, index=0, prepare=lambda review: None):
        if reviews:
            reviews[-1].close_and_clear()
        review = Review()
        reviews.append(review)
        prepare(review)
        review.open_paths([folder])
        settle(review)
        if review.index != index:
            review.go_to(index)
            settle(review)
        return review

    yield open_folder
    for review in reviews:
        review.jobs.cancel(*review.jobs.running)
        review.close_case(discard=True)
