import pytest

from journeys.clinician import Clinician


@pytest.fixture
def start(qtbot, home, monkeypatch):
    """Starts viewers, and closes them afterwards. qtbot fails a test on any error in a slot."""
    monkeypatch.setenv("NAPARI_CONFIG", str(home / "napari.yaml"))
    started = []

    def start_one():
        started.append(Clinician())
        return started[-1]

    yield start_one
    for clinician in started:
        clinician.close()


@pytest.fixture
def user(start):
    return start()
