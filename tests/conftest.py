import os

import pytest
from hypothesis import HealthCheck, settings

import samples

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
def home(tmp_path_factory, monkeypatch):
    """No test sees, or changes, the user's own models and settings."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("PMRSEG_HOME", str(folder))
    return folder


@pytest.fixture
def cells(tmp_path):
    """A folder with images/ and masks/ of simulated nuclei."""
    return samples.cell_folders(tmp_path / "cells", count=3)
