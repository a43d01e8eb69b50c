import pytest
from napari.qt import get_qapp

from journeys.clinician import Clinician


@pytest.fixture(scope="session")
def qapp():
    """napari's own application, as users have it."""
    return get_qapp()


@pytest.fixture
def start(qtbot):
    """Starts viewers, and closes them afterwards. qtbot fails a test on any error in a slot."""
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
