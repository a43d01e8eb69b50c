"""The log of unexpected exceptions, which a user can send to the developers.

An exception's message may quote pixels, DICOM tags or file names. So the log holds only the type of
each exception and the lines of code that led to it.
"""

import logging
import traceback
from contextlib import closing, suppress
from importlib.metadata import version
from logging.handlers import RotatingFileHandler
from pathlib import Path

from pmrseg.core.home import home

_MAX_BYTES = 2**20
_OLDER_FILES = 2
_FORMATTER = logging.Formatter("%(asctime)s %(levelname)s %(message)s")


def log_path() -> Path:
    """Return the newest log file, which may not exist yet."""
    return home() / "pmrseg.log"


def log_exception(error: BaseException, level: int = logging.ERROR) -> None:
    """Append an exception's traceback to the log. A bug has the level ERROR."""
    text = f"PMR Segment {version('napari-pmrseg')}\n{_traceback_without_messages(error)}"
    record = logging.LogRecord("pmrseg", level, "", 0, text, None, None)
    # The file is open only for a moment, because the viewer and its children share it.
    with suppress(OSError):
        home().mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(log_path(), "a", _MAX_BYTES, _OLDER_FILES, "utf-8")
        with closing(handler):
            handler.setFormatter(_FORMATTER)
            handler.emit(record)


def _traceback_without_messages(error: BaseException) -> str:
    lines = ["Traceback (most recent call last):\n", *traceback.format_tb(error.__traceback__)]
    lines.append(f"{type(error).__qualname__}\n")
    if earlier := error.__cause__ or error.__context__:
        lines += ["It came from this one:\n", _traceback_without_messages(earlier)]
    return "".join(lines)
