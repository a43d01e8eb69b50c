"""The child process: `python -m pmrseg.worker` answers requests on its standard streams."""

import functools
import os
import queue
import sys
import threading
import time
from pathlib import Path
from typing import IO

import numpy as np
import torch

from pmrseg.api import load_model
from pmrseg.core.errors import Stopped, sentence
from pmrseg.core.holdout import unseen_patients
from pmrseg.core.progress import OnProgress, Progress
from pmrseg.core.scan import Scan
from pmrseg.core.verdict import Verdict
from pmrseg.engine.clicks import click_model
from pmrseg.engine.device import pick_device
from pmrseg.engine.finetune import Round
from pmrseg.engine.judge import Judge
from pmrseg.engine.predict import Model
from pmrseg.engine.weights import save_network
from pmrseg.jobs.messages import (
    Check,
    Done,
    Failed,
    Improve,
    Look,
    Message,
    Predict,
    Stop,
    Working,
    receive,
    send,
)
from pmrseg.store.approved import ApprovedCases
from pmrseg.store.library import find_model, list_models, path_for_improved

_Request = tuple[Message, np.ndarray | None]
_stopped = threading.Event()


@functools.lru_cache(maxsize=2)
def _model(path: Path, model_id: str, device: str, object_size: float | None) -> Model:
    return load_model(path, device, object_size=object_size)


def _predict(request: Predict, pixels: np.ndarray, on_progress: OnProgress) -> np.ndarray:
    scan = Scan(
        pixels, request.axes, channel=request.channel, invert_for_display=request.invert_for_display
    )
    model = _model(request.model, request.model_id, request.device, request.object_size)
    return model.chances(scan, on_progress)


def _improve(request: Improve, on_progress: OnProgress) -> Done:
    asked_at = time.monotonic()
    parent = find_model(request.model).for_objects_of(request.object_size)
    device, approved = pick_device(request.device), ApprovedCases.open(request.cases)
    held = {image for model in list_models() for image in model.card.held_back}
    network, card, verdict = Round(
        parent, approved.lessons, approved.scheme.classes, request.options, device,
        request.classes, request.from_nothing, held, asked_at,
    ).run(on_progress)  # fmt: skip
    path = path_for_improved("new" if request.from_nothing else parent.name)
    save_network(path, network, card)
    return Done(model=path, verdict=verdict, left_out=tuple(approved.left_out))


def _check(request: Check) -> Done:
    old = load_model(request.old, request.device, object_size=request.object_size)
    new = load_model(request.new, request.device)
    lessons = ApprovedCases.open(request.cases).lessons
    unseen = unseen_patients(lessons, {*old.card.learned, *new.card.learned})
    judge = Judge([lesson for lesson in lessons if lesson.identity.patient in unseen])
    scores = judge.compare(judge.score(old), judge.score(new))
    return Done(verdict=Verdict(trained_on=new.card.training_data[-1].images, scores=scores))


@functools.cache
def _give_way() -> None:
    """Painting comes first. On two cores, one thread also trains faster than two that sleep."""
    torch.set_num_threads(max(1, torch.get_num_threads() - 1))
    if hasattr(os, "nice"):
        os.nice(10)


def _listen(requests: queue.Queue[_Request]) -> None:
    try:
        while True:
            request = receive(sys.stdin.buffer)
            _stopped.set() if isinstance(request[0], Stop) else requests.put(request)
    finally:
        os._exit(0)  # the parent is gone, so stop even in the middle of training


def _answer(request: _Request, replies: IO[bytes]) -> None:
    def report(progress: Progress) -> None:
        send(replies, Working(progress=progress))
        if _stopped.is_set():
            raise Stopped

    match request[0]:
        case Improve() | Check() | Predict(background=True):
            _give_way()
    try:
        match request:
            case Predict() as predict, np.ndarray() as pixels:
                send(replies, Done(), _predict(predict, pixels, report))
            case Look() as look, np.ndarray() as prompt:
                send(replies, Done(), click_model(look.device)(prompt, look.careful))
            case Improve() as improve, None:
                send(replies, _improve(improve, report))
            case Check() as check, None:
                send(replies, _check(check))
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
