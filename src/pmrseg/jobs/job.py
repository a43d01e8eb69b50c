"""Slow work in a thread, whose outcome is handed over on the thread that owns the state."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from enum import Enum, auto
from typing import Any

from psygnal import Signal

from pmrseg.core.errors import Cancelled, PmrsegError, Stopped
from pmrseg.core.progress import OnProgress, Progress


class JobKind(Enum):
    """At most one job of each kind runs at a time."""

    OPEN = auto()
    PREFETCH = auto()
    THUMBNAIL = auto()
    CAUTION = auto()
    PREDICT = auto()
    PREDICT_ALL = auto()
    WARM_UP = auto()
    EDIT = auto()
    MEASURE = auto()
    CALIBRATE = auto()
    IMPORT = auto()
    EXPORT = auto()
    FINETUNE = auto()
    VALIDATE = auto()
    CONVERT = auto()


# These write files that the user asked for, so a newer one must not silently replace them.
_NEVER_REPLACED = {
    JobKind.CALIBRATE,
    JobKind.IMPORT,
    JobKind.EXPORT,
    JobKind.FINETUNE,
    JobKind.CONVERT,
}


class Job[T]:
    """One function that runs in a thread of its own.

    It starts at once. `label` tells the user what it is doing.
    """

    def __init__(
        self, label: str, work: Callable[[OnProgress], T], then: Callable[[T], None]
    ) -> None:
        self.label, self.then = label, then
        self.progress = Progress(0)
        self.outcome: Future[T] = Future()
        self.cancelled = False
        self.stopping = False  # the work is to end soon, with what it has
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[OnProgress], T]) -> None:
        try:
            self.outcome.set_result(work(self._report))
        except Exception as error:
            self.outcome.set_exception(error)

    def _report(self, progress: Progress) -> None:
        if self.cancelled:
            raise Cancelled
        self.progress = progress
        if self.stopping:
            raise Stopped


class Jobs:
    """The running jobs. Each ends in exactly one way: finished, cancelled or failed."""

    changed = Signal()
    failed = Signal(Exception)

    def __init__(self) -> None:
        self.running: dict[JobKind, Job[Any]] = {}

    def is_running(self, *kinds: JobKind) -> bool:
        """Return whether a job of any of these kinds is running."""
        return any(kind in self.running for kind in kinds)

    def start[T](
        self, kind: JobKind, label: str, work: Callable[[OnProgress], T], then: Callable[[T], None]
    ) -> None:
        """Run `work` in a thread. A later `deliver` hands its result to `then`.

        An older job of this kind is cancelled, so its late result never lands. If that job writes
        files, this one is refused instead.
        """
        if kind in _NEVER_REPLACED and kind in self.running:
            raise PmrsegError(f"{self.running[kind].label} is under way: wait for it, or stop it.")
        self.cancel(kind)
        self.running[kind] = Job(label, work, then)
        self.changed.emit()

    def cancel(self, *kinds: JobKind) -> None:
        """Abandon the jobs of these kinds. Each stops when it next reports progress."""
        for kind in kinds:
            if job := self.running.pop(kind, None):
                job.cancelled = True
                self.changed.emit()

    def wait_for(self, kind: JobKind) -> None:
        """Wait for a kind of job that is always brief, and for those that follow from it."""
        while job := self.running.get(kind):
            wait([job.outcome])
            self.deliver()

    def deliver(self) -> None:
        """Hand over the outcome of each job that has ended."""
        for kind, job in list(self.running.items()):
            if job.outcome.done() and self.running.get(kind) is job:
                del self.running[kind]
                try:
                    job.then(job.outcome.result())
                except Exception as error:
                    self.failed.emit(error)
                self.changed.emit()
