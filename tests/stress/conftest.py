from journeys.conftest import qapp, start, user  # noqa: F401
