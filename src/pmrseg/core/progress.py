"""How long work reports on itself. A callback that raises `Cancelled` stops the work."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """How far some work has come, from 0 to 1. Training adds its latest figures."""

    fraction: float
    loss: float | None = None
    dice: float | None = None  # on the validation cases, if they were scored just now


type OnProgress = Callable[[Progress], None]


def ignore_progress(progress: Progress) -> None:
    """Do nothing, for a caller that does not watch."""


def each[T](items: Collection[T], on_progress: OnProgress) -> Iterator[T]:
    """Yield the items, and report progress before each."""
    for done, item in enumerate(items):
        on_progress(Progress(done / len(items)))
        yield item


def subrange(on_progress: OnProgress, index: int, count: int) -> OnProgress:
    """Return the callback for one of `count` equal stages of some work."""
    return lambda progress: on_progress(Progress((index + progress.fraction) / count))
