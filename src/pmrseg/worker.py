"""The child process: `python -m pmrseg.worker` answers requests on its standard streams."""

import functools
import math
import os
import queue
import threading
import time
import warnings
from typing import IO

import numpy as np
import torch

from pmrseg.api import load_model
from pmrseg.core.errors import GpuFull, Stopped, WorkerError, sentence
from pmrseg.core.progress import OnProgress, Progress
from pmrseg.inference.acceleration.device import device_name, pick_device
from pmrseg.inference.batch.job import loaded
from pmrseg.interactive.network import click_model
from pmrseg.interop.conversion import export, import_weights
from pmrseg.jobs.messages import (
    Convert,
    Done,
    Failed,
    Finetune,
    Message,
    Predict,
    Refine,
    Stop,
    Validate,
    Working,
    receive,
    send,
)
from pmrseg.models.library import find_model, list_models, path_for_improved
from pmrseg.models.weights import save_network
from pmrseg.project.training_set import TrainingSet
from pmrseg.training.finetune.round import Round
from pmrseg.training.finetune.validator import compare_models

type _Request = tuple[Message, np.ndarray | None]
type _Reply = tuple[Done, np.ndarray | None]
_stopped = threading.Event()


def _predict(request: Predict, picture: np.ndarray, on_progress: OnProgress) -> _Reply:
    model = loaded(str(request.model), request.model_id, request.device, request.object_size)
    probabilities = model.picture_probabilities(picture, request.statistics, on_progress)
    return Done(device=device_name(model.device)), probabilities


def _finetune(request: Finetune, on_progress: OnProgress) -> Done:
    asked_at = time.monotonic()
    parent = find_model(request.model).for_objects_of(request.object_size)
    approved = TrainingSet(request.cases, request.classes)
    held_out = {image for model in list_models() for image in model.card.validation_images}
    network, card, verdict = Round(
        parent=parent,
        cases=approved.cases,
        highest_label=approved.highest_label,
        options=request.options,
        device=pick_device(request.device),
        classes=request.classes,
        from_scratch=request.from_scratch,
        earlier_validation_images=held_out,
        asked_at=asked_at,
    ).run(on_progress)
    path = path_for_improved("new" if request.from_scratch else parent.name)
    save_network(path, network, card)
    return Done(model=path, verdict=verdict, left_out=tuple(approved.left_out))


def _validate(request: Validate) -> Done:
    old = load_model(request.old, request.device, object_size=request.object_size)
    new = load_model(request.new, request.device)
    approved = TrainingSet(request.cases, request.classes, first_pixels=math.inf)
    return Done(verdict=compare_models(old, new, approved.cases, request.classes.names))


@functools.cache
def _give_way() -> None:
    """Painting comes first. On two cores, one thread also trains faster than two that sleep."""
    torch.set_num_threads(max(1, torch.get_num_threads() - 1))
    if hasattr(os, "nice"):
        os.nice(10)


def _listen(stream: IO[bytes], requests: queue.Queue[_Request]) -> None:
    try:
        while True:
            request = receive(stream)
            if isinstance(request[0], Stop):
                _stopped.set()
            else:
                requests.put(request)
    finally:
        os._exit(0)  # the parent is gone, so stop even in the middle of training


def _answer(request: _Request, replies: IO[bytes]) -> None:
    def report(progress: Progress) -> None:
        send(replies, Working(progress=progress))
        if _stopped.is_set():
            raise Stopped

    match request[0]:
        case Finetune() | Validate() | Predict(background=True):
            _give_way()
    try:
        with warnings.catch_warnings(record=True, action="always", category=GpuFull) as caught:
            done, array = _do(request, report)
        told = [str(each.message) for each in caught if each.category is GpuFull]
        send(replies, done.model_copy(update={"warning": " ".join(told[:1])}), array)
    except Exception as error:
        send(replies, Failed(sentence=sentence(error)))


def _do(request: _Request, on_progress: OnProgress) -> _Reply:
    match request:
        case Predict() as predict, np.ndarray() as picture:
            return _predict(predict, picture, on_progress)
        case Refine() as refine, np.ndarray() as prompt:
            return Done(), click_model(refine.device)(prompt, refine.tta)
        case Finetune() as finetune, None:
            return _finetune(finetune, on_progress), None
        case Validate() as validate, None:
            return _validate(validate), None
        case Convert(preprocessing=None) as convert, None:
            export(convert.source, convert.out, overwrite=True)  # the dialog has asked
            return Done(), None
        case Convert() as convert, None:
            import_weights(convert.source, convert.out, preprocessing=convert.preprocessing)
            return Done(), None
    raise WorkerError("The background process was asked for something that it cannot do.")


def main() -> None:
    """Answer requests until the parent process goes."""
    # Anything that a library prints must not end up among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, OpenBLAS looks at standard input as it loads, and would wait behind our read.
    incoming = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.Queue[_Request] = queue.Queue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    while True:
        _answer(requests.get(), replies)


if __name__ == "__main__":
    main()
