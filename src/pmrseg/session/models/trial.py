"""A fine-tuned model beside the one that it is to beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pmrseg.core.errors import ModelError
from pmrseg.models.library import ModelEntry
from pmrseg.project.history import History, read_history
from pmrseg.project.project import Project
from pmrseg.project.training_set import rows_of

_ENOUGH_CASES = 10


@dataclass(frozen=True)
class Trial:
    """The new model, its reference model, and the history that holds the verdict."""

    old: ModelEntry
    new: ModelEntry
    history: History

    @classmethod
    def of(cls, name: str, models: Sequence[ModelEntry]) -> Self:
        """Return the trial of the model with this name, or raise ModelError."""
        new = next((model for model in models if model.name == name), None)
        if new and (history := read_history(new.path)):
            for old in models:
                if old.card.id == history.reference:
                    return cls(old.for_objects_of(history.object_size), new, history)
        raise ModelError(f"{name} was not improved here, or the model before it is gone.")

    @property
    def awaits_cases(self) -> bool:
        """Whether it had no validation cases, and later ones have yet to settle it."""
        return not self.new.card.scores and len(self.history.verdict.scores) < _ENOUGH_CASES

    def rows_in(self, project: Project) -> set[int]:
        """Return the project's rows that the round was given. Without any, it is about others."""
        return {row for row in rows_of(self.history.cases, project) if row is not None}

    def is_outdated(self, project: Project) -> bool:
        """Return whether a mask that the verdict rests on has lost its approval since."""
        scored = {score.case.files for score in self.history.verdict.scores}
        cases = [each for each in self.history.cases if each.case.files in scored]
        for row in rows_of(cases, project):
            if row is not None and project.records[row].withdrawn_at > self.history.judged_at:
                return True
        return False
