"""Errors whose message is one plain sentence for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class PmrsegError(Exception):
    """Something that the user can understand and put right."""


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


class UnfamiliarImage(UserWarning):
    """An image is far from what the model learned from."""


class GpuFull(UserWarning):
    """The work went on, more slowly, on the CPU."""


class NoMemoryError(TrainingError):
    """Even the smallest batch does not fit."""


class Cancelled(Exception):  # noqa: N818 - a request, not a fault
    """Raised by a progress callback to stop the work that called it."""


class Stopped(Exception):  # noqa: N818
    """Raised by a progress callback to end training early, and keep its best result so far."""


def cause(error: BaseException) -> str:
    """The gist of any exception as one line with no full stop, to end a sentence with."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return text.strip().partition("\n")[0].rstrip(".:") or type(error).__name__


def sentence(error: BaseException) -> str:
    """What to tell the user about an exception."""
    return str(error) if isinstance(error, PmrsegError) else f"That did not work: {cause(error)}."


@contextmanager
def explained(kind: type[PmrsegError], lead: str) -> Iterator[None]:
    """Turn whatever a library raises into `kind("<lead>: <cause>.")`."""
    try:
        yield
    except PmrsegError, Cancelled:
        raise
    except Exception as error:
        raise kind(f"{lead}: {cause(error)}.") from error
