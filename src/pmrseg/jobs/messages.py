"""What the viewer and its child say to each other: a line of JSON, then an array's bytes."""

import json
from pathlib import Path
from typing import IO, Annotated, Literal

import numpy as np
from pydantic import Field

from pmrseg.core.case import Case
from pmrseg.core.progress import Progress
from pmrseg.core.record import Record


class Predict(Record):
    """Comes with the pixels."""

    kind: Literal["predict"] = "predict"
    model: Path
    object_size: float | None = None
    device: str
    axes: str
    channel: int | None
    invert_for_display: bool


class Improve(Record):
    kind: Literal["improve"] = "improve"
    model: Path
    object_size: float | None = None
    device: str
    seconds: float
    cases: list[tuple[Case, Path]]  # each with the folder of its work


class Working(Record):
    kind: Literal["working"] = "working"
    progress: Progress


class Done(Record):
    """After `Predict`, it comes with the mask."""

    kind: Literal["done"] = "done"
    model: Path | None = None
    cases: int = 0
    classes: int = 0
    left_out: list[str] = Field(default_factory=list)


class Failed(Record):
    kind: Literal["failed"] = "failed"
    sentence: str


Message = Predict | Improve | Working | Done | Failed


class _Envelope(Record):
    message: Annotated[Message, Field(discriminator="kind")]
    dtype: str | None = None
    shape: tuple[int, ...] = ()


def send(stream: IO[bytes], message: Message, array: np.ndarray | None = None) -> None:
    form = {} if array is None else {"dtype": array.dtype.str, "shape": array.shape}
    envelope = _Envelope.model_validate({"message": message, **form})
    # Unlike pydantic's own JSON, this carries file names that are not valid Unicode.
    stream.write(json.dumps(envelope.model_dump(), default=str).encode() + b"\n")
    if array is not None:
        stream.write(np.ascontiguousarray(array).data)
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[Message, np.ndarray | None]:
    """Raises EOFError once the other side is gone."""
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
