"""Saving without being asked."""

import threading

from pmrseg.core.errors import sentence
from pmrseg.session.open_case import OpenCase

_INTERVAL_SECONDS = 0.3


class Autosave:
    """A thread that saves the open case whenever it has changed.

    So saving neither stalls the window nor stops when that is busy.
    """

    def __init__(self, case: OpenCase) -> None:
        self.error = ""  # a sentence, for as long as the latest edits are not on disk
        self._case = case
        case.autosaved = True
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Wait for a save that is under way, and start no other."""
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stop.wait(_INTERVAL_SECONDS):
            try:
                self._case.save()
                self.error = ""
            except Exception as error:
                self.error = sentence(error)
