"""The child process: `python -m pmrseg.worker` answers requests on its standard streams."""

import functools
import os
import queue
import sys
import threading
from pathlib import Path
from typing import IO

import numpy as np

from pmrseg.api import load_model
from pmrseg.core.card import DataSource
from pmrseg.core.errors import sentence
from pmrseg.core.options import FINETUNE
from pmrseg.core.progress import OnProgress, Progress
from pmrseg.core.scan import Scan
from pmrseg.engine.device import pick_device
from pmrseg.engine.lineage import child_of
from pmrseg.engine.predict import Model
from pmrseg.engine.train import fit
from pmrseg.engine.weights import save_network
from pmrseg.jobs.messages import Done, Failed, Improve, Message, Predict, Working, receive, send
from pmrseg.store.approved import ApprovedCases
from pmrseg.store.library import find_model, path_for_improved

_Request = tuple[Message, np.ndarray | None]


@functools.lru_cache(maxsize=2)
def _model(path: Path, device: str, object_size: float | None) -> Model:
    """Models in the library are never overwritten, so a path always means the same weights."""
    return load_model(path, device, object_size=object_size)


def _predict(request: Predict, pixels: np.ndarray, on_progress: OnProgress) -> np.ndarray:
    scan = Scan(
        pixels, request.axes, channel=request.channel, invert_for_display=request.invert_for_display
    )
    return _model(request.model, request.device, request.object_size).segment(scan, on_progress)


def _improve(request: Improve, on_progress: OnProgress) -> Done:
    if hasattr(os, "nice"):
        os.nice(10)  # painting comes first
    parent = find_model(request.model).for_objects_of(request.object_size)
    device = pick_device(request.device)
    approved = ApprovedCases.open(request.cases)
    network, card = child_of(parent, approved.scheme.classes)
    options = FINETUNE.lasting(request.seconds)
    card = fit(network, card, approved.examples(), options, device, on_progress=on_progress)
    card = card.having_learned(DataSource(name="own", images=len(approved.cases)))
    path = path_for_improved(parent.path.stem)
    save_network(path, network, card)
    return Done(
        model=path, cases=len(approved.cases), classes=len(card.classes), left_out=approved.left_out
    )


def _listen(requests: queue.Queue[_Request]) -> None:
    try:
        while True:
            requests.put(receive(sys.stdin.buffer))
    finally:
        os._exit(0)  # the parent is gone, so stop even in the middle of training


def _answer(request: _Request, replies: IO[bytes]) -> None:
    def report(progress: Progress) -> None:
        send(replies, Working(progress=progress))

    try:
        match request:
            case Predict() as predict, np.ndarray() as pixels:
                send(replies, Done(), _predict(predict, pixels, report))
            case Improve() as improve, None:
                send(replies, _improve(improve, report))
    except Exception as error:
        send(replies, Failed(sentence=sentence(error)))


def main() -> None:
    # Anything that a library prints must not end up among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.Queue[_Request] = queue.Queue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    while True:
        _answer(requests.get(), replies)


if __name__ == "__main__":
    main()
