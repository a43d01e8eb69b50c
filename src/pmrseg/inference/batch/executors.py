"""Doing a run's cases side by side: on this computer's cores, or on a Dask cluster."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import groupby

import torch

from pmrseg.core.case import Case
from pmrseg.core.errors import Cancelled, WorkerError, explained
from pmrseg.core.progress import OnProgress, Progress, subrange
from pmrseg.inference.batch.job import Outcome, Run

_MOST_AT_ONCE = 4
_SMALL_BYTES = 2**23  # a larger file, or a series, has the memory and all the cores to itself
_REPORT_SECONDS = 0.2
_CONNECT_SECONDS = 10


def on_this_computer(run: Run, cases: Sequence[Case], on_progress: OnProgress) -> list[Outcome]:
    """A core does more with a case of its own than with half of each, and decodes meanwhile."""
    outcomes: list[Outcome] = []
    cancelled = threading.Event()

    def unless_cancelled(_: Progress) -> None:
        if cancelled.is_set():
            raise Cancelled

    for small, group in groupby(cases, _is_small):
        own = list(group)
        if not small or len(own) == 1:
            for case in own:
                outcomes.append(run.do(case, subrange(on_progress, len(outcomes), len(cases))))
            continue
        with _sharing_cores(len(own)) as pool:
            try:
                for future in [pool.submit(run.do, case, unless_cancelled) for case in own]:
                    on_progress(Progress(len(outcomes) / len(cases)))
                    while wait([future], _REPORT_SECONDS).not_done:
                        on_progress(Progress(len(outcomes) / len(cases)))
                    outcomes.append(future.result())
            except BaseException:
                cancelled.set()
                raise
    return outcomes


def _is_small(case: Case) -> bool:
    path = case.files[0]
    return len(case.files) == 1 and path.exists() and path.stat().st_size <= _SMALL_BYTES


@contextmanager
def _sharing_cores(cases: int) -> Iterator[ThreadPoolExecutor]:
    cores = torch.get_num_threads()
    count = min(cores, cases, _MOST_AT_ONCE)
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(cores // count,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def on_cluster(
    run: Run, cases: Sequence[Case], on_progress: OnProgress, address: str
) -> list[Outcome]:
    """The workers read and write the files themselves. Dask gives a dead one's cases to others."""
    with explained(WorkerError, "A cluster needs the 'cluster' extra"):
        import distributed
    with explained(WorkerError, f"The scheduler at {address} did not answer"):
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    with client:
        futures = client.map(run.do, cases, pure=False)
        while waiting := sum(not future.done() for future in futures):
            on_progress(Progress(1 - waiting / len(cases)))
            time.sleep(_REPORT_SECONDS)
        outcomes = []
        for case, future in zip(cases, futures, strict=True):
            try:
                outcomes.append(future.result())
            except distributed.KilledWorker:
                outcomes.append(Outcome(problem=f"{case.name} ended each worker that tried it."))
        return outcomes
