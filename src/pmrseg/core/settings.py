"""What is remembered for one user, and where."""

import json
from pathlib import Path

from pydantic import BaseModel

from pmrseg.core.files import write_atomically
from pmrseg.core.home import home as home


class Settings(BaseModel):
    model: str = "pmrnet-vessels"
    trial: str = ""  # the newest model that was improved here
    work_homes: dict[Path, Path] = {}  # for a folder of images, where its work goes instead


def load_settings() -> Settings:
    try:
        return Settings.model_validate(json.loads((home() / "settings.json").read_bytes()))
    except FileNotFoundError, ValueError:
        return Settings()


def remember(**changes: object) -> None:
    settings = load_settings().model_copy(update=changes)
    write_atomically(home() / "settings.json", settings.model_dump_json(indent=2).encode())
