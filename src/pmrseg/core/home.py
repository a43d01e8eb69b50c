"""The folder that holds one user's models, settings and log."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """Return the folder that PMRSEG_HOME names, or else the system's folder for user data."""
    return Path(os.environ.get("PMRSEG_HOME") or user_data_path("pmrseg", appauthor=False))
