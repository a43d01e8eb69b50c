"""How the commands speak: progress, results and errors."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

import typer

import pmrseg

if TYPE_CHECKING:
    from pmrseg.api import Trained
    from pmrseg.core.progress import OnProgress, Progress
    from pmrseg.io.dataset import Dataset
    from pmrseg.masks.labels import LabelKind

_LOG_SECONDS = 10


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the command with one sentence and exit status 1, if anything fails."""
    from pmrseg.core.errors import sentence

    try:
        yield
    except Exception as error:
        print(sentence(error), file=sys.stderr)
        raise typer.Exit(1) from None


@contextmanager
def working(label: str) -> Iterator[OnProgress]:
    """Show a progress bar in a terminal, and otherwise print a line now and then."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task, due = bar.add_task(label, total=1), time.monotonic() + _LOG_SECONDS

    def show(progress: Progress) -> None:
        nonlocal due
        bar.update(task, completed=progress.fraction)
        if bar.disable and time.monotonic() > due:
            print(f"{label}: {progress.fraction:.0%}", file=sys.stderr, flush=True)
            due = time.monotonic() + _LOG_SECONDS

    with plain_errors(), bar:
        yield show


@contextmanager
def stopped_by_ctrl_c(on_progress: OnProgress) -> Iterator[OnProgress]:
    """Once training has begun, the first Ctrl+C keeps its best result so far."""
    usual, began, stopped = signal.getsignal(signal.SIGINT), False, threading.Event()

    def stop(*_: object) -> None:
        stopped.set()
        signal.signal(signal.SIGINT, usual)

    def watch(progress: Progress) -> None:
        nonlocal began
        on_progress(progress)
        if stopped.is_set():
            raise pmrseg.Stopped
        if not began and progress.loss is not None:
            began = True
            signal.signal(signal.SIGINT, stop)

    try:
        yield watch
    finally:
        signal.signal(signal.SIGINT, usual)


def mask_options(
    kind: LabelKind | None, values: Sequence[str] | None, edges: Literal["soft", "hard"] | None
) -> pmrseg.MaskOptions:
    """Gather the options that say what the masks' values mean."""
    meanings: dict[int | str, str] = {}
    for text in values or ():
        value, equals, meaning = text.rpartition("=")
        if not (value and equals):
            raise pmrseg.PmrsegError(f"Write --value as in 255=ignore, not as {text}.")
        meanings[value] = meaning
    return pmrseg.MaskOptions(kind, meanings, edges)


def report(trained: Trained) -> None:
    """Print what was trained, and its verdict."""
    verdict = trained.verdict
    print(f"Wrote {trained.path}, trained on {trained.card.training_data[-1].images} images.")
    if verdict:
        print(verdict.describe())
        for score in verdict.worst_first():
            print(f"  {score.old:.3f} -> {score.new:.3f}  {score.case.name}")
    finish_with(trained.dataset)


def finish_with(dataset: Dataset) -> None:
    finish(dataset.remarks(), dataset.problems)


def finish(remarks: Sequence[str], problems: Sequence[str]) -> None:
    """Print remarks and problems. Any problem makes the exit status 1."""
    for line in (*remarks, *problems):
        print(line, file=sys.stderr)
    if problems:
        raise typer.Exit(1)
