"""Executors, which do a batch job's cases side by side: here, or on a Dask cluster."""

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
from pmrseg.inference.batch.job import BatchJob, Outcome

_MOST_AT_ONCE = 4
_SMALL_BYTES = 2**23  # a larger file, or a series, has the memory and all the cores to itself
_REPORT_SECONDS = 0.2
_CONNECT_SECONDS = 10


def on_this_computer(
    job: BatchJob, cases: Sequence[Case], on_progress: OnProgress
) -> list[Outcome]:
    """Give each core a small case of its own, which is faster than sharing each between them."""
    outcomes: list[Outcome] = []
    cancelled = threading.Event()

    def unless_cancelled(_: Progress) -> None:
        if cancelled.is_set():
            raise Cancelled

    for small, group in groupby(cases, _is_small):
        own = list(group)
        if not small or len(own) == 1:
            for case in own:
                outcomes.append(job.predict(case, subrange(on_progress, len(outcomes), len(cases))))
            continue
        with _sharing_cores(len(own)) as pool:
            try:
                for future in [pool.submit(job.predict, case, unless_cancelled) for case in own]:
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
    try:
        return len(case.files) == 1 and path.stat().st_size <= _SMALL_BYTES
    except OSError:
        return False  # reading it will say what is wrong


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
    job: BatchJob, cases: Sequence[Case], on_progress: OnProgress, address: str
) -> list[Outcome]:
    """Have Dask workers read and write the files. A dead worker's cases go to the others."""
    with explained(WorkerError, "A cluster needs the 'cluster' extra"):
        import distributed
    with explained(WorkerError, f"The scheduler at {address} did not answer"):
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    lost = f"The cluster at {address} stopped, so run the same command again to go on"
    with explained(WorkerError, lost), client:
        futures = client.map(job.predict, cases, pure=False)
        while not all(future.done() for future in futures):
            on_progress(Progress(sum(future.done() for future in futures) / len(cases)))
            time.sleep(_REPORT_SECONDS)
        outcomes = []
        for case, future in zip(cases, futures, strict=True):
            try:
                outcomes.append(future.result())
            except distributed.KilledWorker:
                outcomes.append(Outcome(problem=f"{case.name} ended each worker that tried it."))
        return outcomes
