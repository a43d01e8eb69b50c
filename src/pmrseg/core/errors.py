"""Errors whose message is one plain sentence for the user."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from pmrseg.core.log import log_exception, log_path


class PmrsegError(Exception):
    """The base of every error that is meant for the user to read."""


class ImageError(PmrsegError):
    """An image or a mask cannot be read or used."""


class ModelError(PmrsegError):
    """A model cannot be found or loaded."""


class DeviceError(PmrsegError):
    """The device that was asked for is not there."""


class TrainingError(PmrsegError):
    """Training cannot start or go on."""


class StorageError(PmrsegError):
    """Work cannot be read from, or written to, its folder."""


class ReadOnlyError(StorageError):
    """Work cannot be kept beside its images."""


class WorkerError(PmrsegError):
    """The child process failed, or died."""


class InternalError(PmrsegError):
    """A bug, whose traceback is in the log already."""

    LEAD = "PMR Segment met a fault of its own"

    @classmethod
    def is_in(cls, text: str) -> bool:
        """Return whether some text reports a bug."""
        return cls.LEAD in text


class UnfamiliarImage(UserWarning):
    """An image is far from what the model learned from."""


class GpuFull(UserWarning):
    """The GPU could not do the work, so it went on, more slowly, on the CPU."""


class NoMemoryError(TrainingError):
    """Even the smallest batch does not fit."""


class Cancelled(Exception):  # noqa: N818 - a request, not a fault
    """A progress callback raises this to abandon the work that called it."""


class Stopped(Exception):  # noqa: N818
    """A progress callback raises this to end training early, and keep its best result so far."""


def cause(error: BaseException) -> str:
    """Return the gist of any exception as one line with no full stop, to end a sentence with."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return text.strip().partition("\n")[0].rstrip(".:") or type(error).__name__


def for_user(error: BaseException) -> PmrsegError:
    """Return any exception as one that the user can read. A bug is logged, and called a bug."""
    if isinstance(error, PmrsegError):
        return error
    if isinstance(error, OSError | MemoryError):
        return PmrsegError(f"That did not work: {cause(error)}.")
    log_exception(error)
    return InternalError(
        f"{InternalError.LEAD} ({type(error).__name__}). "
        f"Please send {log_path()} to its developers."
    )


def sentence(error: BaseException) -> str:
    """Return what to tell the user about any exception. A bug is logged too."""
    return str(for_user(error))


@contextmanager
def explained(kind: type[PmrsegError], lead: str) -> Iterator[None]:
    """Turn whatever a library raises on bad input into `kind("<lead>: <cause>.")`."""
    try:
        yield
    except PmrsegError, Cancelled, Stopped, NameError:
        raise
    except Exception as error:
        # Parsers raise anything at all on a damaged file, but such an error may also be our bug.
        if not isinstance(error, OSError | ValueError | MemoryError):
            log_exception(error, logging.WARNING)
        raise kind(f"{lead}: {cause(error)}.") from error


@contextmanager
def collecting(problems: list[str], about: Callable[[str], str] = str) -> Iterator[None]:
    """Let a batch go on when one item fails, and add a sentence about that to `problems`.

    `about` makes the sentence name the item, as `Case.about` does.
    """
    try:
        yield
    except Cancelled, Stopped:
        raise
    except Exception as error:
        problems.append(about(sentence(error)))
