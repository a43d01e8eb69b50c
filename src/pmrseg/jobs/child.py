"""The process that runs networks for the viewer."""

import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress

import numpy as np

from pmrseg.core.errors import Cancelled, InternalError, Stopped, WorkerError
from pmrseg.core.progress import OnProgress, Progress
from pmrseg.jobs.messages import Done, Failed, Message, Request, Stop, Working, receive, send

_POLL_SECONDS = 0.05
_KILLED = -9
# Otherwise glibc hands each pass's memory back, and faulting it in again slows the next.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**27), "MALLOC_TRIM_THRESHOLD_": str(2**29)}

type _Reply = tuple[Message, np.ndarray | None]


class Child:
    """A worker process that runs networks.

    It answers one request at a time, and exits by itself when this process dies.
    """

    def __init__(self, **environment: str) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the child
        # Unlike multiprocessing, "-m" does not run the user's script again. "-P" keeps the
        # current folder's files from shadowing our imports.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pmrseg.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=_KEEP_FREED_MEMORY | environment | os.environ,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._replies: queue.Queue[_Reply] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(
        self,
        request: Request,
        pixels: np.ndarray | None,
        on_progress: OnProgress,
        grace_seconds: float = 0,
    ) -> tuple[Done, np.ndarray | None]:
        """Return the answer to a request. If cancelled, the child has `grace_seconds` to finish."""
        self._send(request, pixels)
        try:
            return self._await(on_progress)
        except Cancelled:
            deadline = time.monotonic() + grace_seconds

            def until_deadline(progress: Progress) -> None:
                if time.monotonic() >= deadline:
                    self.kill()
                    raise Cancelled

            with suppress(WorkerError, InternalError):
                self._await(until_deadline)
            raise

    def kill(self) -> None:
        """End the process, and wait until it has gone."""
        self._process.kill()
        self._process.wait()

    def _send(self, message: Message, pixels: np.ndarray | None = None) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # if it is dead, the listener says why
            send(self._process.stdin, message, pixels)

    def _await(self, on_progress: OnProgress) -> tuple[Done, np.ndarray | None]:
        progress = Progress(0)
        while True:
            try:
                on_progress(progress)
            except Stopped:
                self._send(Stop())
            with suppress(queue.Empty):
                match self._replies.get(timeout=_POLL_SECONDS):
                    case Working(progress=progress), _:
                        pass
                    case Done() as done, mask:
                        return done, mask
                    case Failed(sentence=sentence), _:
                        kind = InternalError if InternalError.is_in(sentence) else WorkerError
                        raise kind(sentence)

    def _listen(self) -> None:
        assert self._process.stdin and self._process.stdout
        with suppress(EOFError, ValueError):
            while True:
                self._replies.put(receive(self._process.stdout))
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # for its own exit status, which kill would hide
        self.kill()
        self._replies.put((Failed(sentence=self._cause_of_death()), None))
        for stream in (self._process.stdin, self._process.stdout, self._errors):
            with suppress(OSError):
                stream.close()

    def _cause_of_death(self) -> str:
        self._errors.seek(0)
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        if self._process.returncode == _KILLED:
            why = "the system ended it, perhaps for lack of memory"
        else:
            why = last_words.rstrip(".") or f"exit status {self._process.returncode}"
        return f"The background process stopped ({why}), and starts again when you retry."
