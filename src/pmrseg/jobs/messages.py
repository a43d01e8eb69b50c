"""What the viewer and its child say to each other: a line of JSON, then an array's bytes."""

import json
from pathlib import Path
from typing import IO, Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, StringConstraints

from pmrseg.core.classes import Classes
from pmrseg.core.progress import Progress
from pmrseg.core.record import Record
from pmrseg.inference.normalisation import CaseStatistics
from pmrseg.models.card import Preprocessing
from pmrseg.project.training_set import ApprovedCase
from pmrseg.training.finetune.verdict import Verdict
from pmrseg.training.options import TrainingOptions


class Predict(Record):
    """Predict the one picture that comes with this."""

    kind: Literal["predict"] = "predict"
    model: Path
    model_id: str  # a deleted model's name may come back
    object_size: float | None = None
    device: str
    background: bool = False  # nobody is waiting for it
    statistics: CaseStatistics | None = None


class Refine(Record):
    """Run the click network on the prompt that comes with this."""

    kind: Literal["refine"] = "refine"
    device: str
    tta: bool


class Finetune(Record):
    """Run a round of fine-tuning, and save its model in the library."""

    kind: Literal["finetune"] = "finetune"
    model: Path
    object_size: float | None = None
    device: str
    options: TrainingOptions
    cases: tuple[ApprovedCase, ...]
    classes: Classes
    from_scratch: bool = False


class Validate(Record):
    """Judge two models on those of the cases whose patients the new one has not seen."""

    kind: Literal["validate"] = "validate"
    old: Path
    object_size: float | None  # for the old one
    new: Path
    device: str
    cases: tuple[ApprovedCase, ...]
    classes: Classes


class Convert(Record):
    """Export a model, or import a state dict, as the file names' endings say."""

    kind: Literal["convert"] = "convert"
    source: Path
    out: Path
    preprocessing: Preprocessing | None = None  # for an import


class Stop(Record):
    """End the training, and keep its best result so far."""

    kind: Literal["stop"] = "stop"


class Working(Record):
    """The work is going on."""

    kind: Literal["working"] = "working"
    progress: Progress


class Done(Record):
    """The work is done. Probabilities come with this after `Predict`, and logits after `Refine`."""

    kind: Literal["done"] = "done"
    model: Path | None = None
    verdict: Verdict | None = None
    left_out: tuple[str, ...] = ()
    device: str = ""  # that did the work, in words
    warning: str = ""


class Failed(Record):
    """The work has failed, and this is what to tell the user."""

    kind: Literal["failed"] = "failed"
    sentence: str


type Request = Predict | Refine | Finetune | Validate | Convert
type Message = Request | Stop | Working | Done | Failed


class _Envelope(Record):
    message: Annotated[Message, Field(discriminator="kind")]
    dtype: Annotated[str, StringConstraints(pattern=r"^[<>|][uif](1|2|4|8|16)$")] | None = None
    shape: tuple[NonNegativeInt, ...] = ()


def send(stream: IO[bytes], message: Message, array: np.ndarray | None = None) -> None:
    """Write one message, with its array if it has one."""
    form = {} if array is None else {"dtype": array.dtype.str, "shape": array.shape}
    envelope = _Envelope.model_validate({"message": message, **form})
    stream.write(envelope.as_json() + b"\n")
    if array is not None:
        stream.write(np.ascontiguousarray(array).data)
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[Message, np.ndarray | None]:
    """Read one message with its array, or raise EOFError once the other side is gone."""
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    envelope = _Envelope.model_validate(json.loads(line))
    if envelope.dtype is None:
        return envelope.message, None
    array = np.empty(envelope.shape, envelope.dtype)
    if stream.readinto(array.data) != array.nbytes:  # type: ignore[attr-defined]
        raise EOFError
    return envelope.message, array
