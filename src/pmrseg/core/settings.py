"""What is remembered for one user, across all projects."""

from pathlib import Path

from pmrseg.core.backed_up import (
    copy_to_damaged_folder,
    describe_damage,
    read_with_backup,
    write_with_backup,
)
from pmrseg.core.files import require_writable
from pmrseg.core.home import home as home
from pmrseg.core.record import Record


class Settings(Record):
    model: str = "pmrnet-vessels"  # for a project that has not chosen one
    trial: str = ""  # the newest model that was improved here
    work_homes: dict[str, str] = {}  # noqa: RUF012 - for a folder of images, where its work goes


def load_settings() -> Settings:
    """Return the settings, from their backup if their file is damaged."""
    return read_with_backup(Settings, _path(), check_backup=False)[0] or Settings()


def remember(**changes: object) -> None:
    """Change some settings."""
    repair_settings()
    require_writable(home())
    write_with_backup(_path(), load_settings().model_copy(update=changes))


def repair_settings() -> str:
    """Set a damaged settings file aside, and return a sentence about that if there was one."""
    settings, damaged = read_with_backup(Settings, _path())
    if not damaged:
        return ""
    copy_to_damaged_folder(damaged, home())
    write_with_backup(_path(), settings or Settings())
    outcome = "Nothing was lost." if settings else "If you kept work elsewhere, choose that again."
    return f"{describe_damage(damaged, 'your settings')} {outcome}"


def _path() -> Path:
    return home() / "settings.json"
