"""Slow work in a thread, whose outcome is handed over on the thread that owns the state."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from psygnal import Signal

from pmrseg.core.errors import Cancelled, Stopped
from pmrseg.core.progress import OnProgress, Progress


class Job[T]:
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
    """At most one job of each kind. Each ends in exactly one of finished, cancelled, failed."""

    changed = Signal()
    failed = Signal(Exception)

    def __init__(self) -> None:
        self.running: dict[str, Job[Any]] = {}

    def start[T](
        self, kind: str, label: str, work: Callable[[OnProgress], T], then: Callable[[T], None]
    ) -> None:
        """An older job of this kind is cancelled, so its late result never lands."""
        self.cancel(kind)
        self.running[kind] = Job(label, work, then)
        self.changed.emit()

    def cancel(self, *kinds: str) -> None:
        for kind in kinds:
            if job := self.running.pop(kind, None):
                job.cancelled = True
                self.changed.emit()

    def finish(self, kind: str) -> None:
        """Wait for a kind of job that is always brief, and for those that follow from it."""
        while job := self.running.get(kind):
            wait([job.outcome])
            self.deliver()

    def deliver(self) -> None:
        for kind, job in list(self.running.items()):
            if job.outcome.done() and self.running.get(kind) is job:
                del self.running[kind]
                try:
                    job.then(job.outcome.result())
                except Exception as error:
                    self.failed.emit(error)
                self.changed.emit()
