"""A fine-tuned model beside the one that it is to beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pmrseg.core.errors import ModelError
from pmrseg.models.library import ModelEntry
from pmrseg.project.history import History, read_history

_ENOUGH_CASES = 10


@dataclass(frozen=True)
class Trial:
    old: ModelEntry
    new: ModelEntry
    history: History

    @classmethod
    def of(cls, name: str, models: Sequence[ModelEntry]) -> Self:
        new = next((model for model in models if model.name == name), None)
        if new and (history := read_history(new.path)):
            for old in models:
                if old.card.id == history.rival:
                    return cls(old.for_objects_of(history.object_size), new, history)
        raise ModelError(f"{name} was not improved here, or the model before it is gone.")

    @property
    def awaits_cases(self) -> bool:
        """Whether it was made with none held back, and later ones have yet to settle it."""
        return not self.new.card.scores and len(self.history.verdict.scores) < _ENOUGH_CASES
