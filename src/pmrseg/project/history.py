"""What a model was fine-tuned on here, and how it fared. It names files, so it is never shared."""

from contextlib import suppress
from pathlib import Path

from pmrseg.core.files import write_atomically
from pmrseg.core.record import Record
from pmrseg.models.library import history_path
from pmrseg.project.training_set import Approved
from pmrseg.training.finetune.verdict import Verdict


class History(Record):
    rival: str  # the id of the model that it is judged against
    object_size: float | None = None  # that the rival was given
    cases: tuple[Approved, ...]
    verdict: Verdict


def read_history(model: Path) -> History | None:
    with suppress(OSError, ValueError):
        return History.read(history_path(model))
    return None


def write_history(model: Path, history: History) -> None:
    write_atomically(history_path(model), history.as_json())
