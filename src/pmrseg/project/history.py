"""What a model was fine-tuned on here, and how it fared. It names files, so it is never shared."""

from contextlib import suppress
from pathlib import Path

from pydantic import ConfigDict, Field

from pmrseg.core.files import write_atomically
from pmrseg.core.record import Record
from pmrseg.models.library import history_path
from pmrseg.project.training_set import ApprovedCase
from pmrseg.training.finetune.verdict import Verdict


class History(Record):
    """The cases of one round of fine-tuning, and the verdict on its model."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    reference: str = Field(alias="rival")  # the id of the model that it is judged against
    object_size: float | None = None  # that the reference model was given
    cases: tuple[ApprovedCase, ...]
    verdict: Verdict
    judged_at: float = 0  # when the verdict's masks were taken, in seconds since 1970


def read_history(model: Path) -> History | None:
    """Return the history beside a model file, if it has one that can be read."""
    with suppress(OSError, ValueError):
        return History.read(history_path(model))
    return None


def write_history(model: Path, history: History) -> None:
    """Write the history beside a model file."""
    write_atomically(history_path(model), history.as_json())
