"""Whether a fine-tuned model is better than the one that it came from."""

from statistics import fmean

from pmrseg.core.case import Case
from pmrseg.core.record import Record
from pmrseg.core.words import counted
from pmrseg.training.finetune.holdout import FEW_CASES

_CLEAR_GAIN = 0.005
_USEFUL_DICE = 0.5


class CaseScore(Record):
    """Each model's Dice on a case that neither learned from."""

    case: Case
    old: float
    new: float
    has_objects: bool


class Verdict(Record):
    trained_on: int
    scores: tuple[CaseScore, ...] = ()

    @property
    def old(self) -> float:
        return fmean(score.old for score in self.scores)

    @property
    def new(self) -> float:
        return fmean(score.new for score in self.scores)

    @property
    def better(self) -> bool:
        return bool(self.scores) and not self._objection()

    def worst_first(self) -> list[CaseScore]:
        """Those that got worse, by how much, and then the rest by their new Dice."""
        return sorted(self.scores, key=lambda score: (min(0, score.new - score.old), score.new))

    def describe(self) -> str:
        if not self.scores:
            why = (
                f"it needed all of its {counted(self.trained_on, 'case')} to learn from"
                if self.trained_on <= FEW_CASES
                else "no patient was left that it had not learned from"
            )
            return f"Unchecked, so not known to be better: {why}."
        change = (
            f"Dice went from {self.old:.3f} to {self.new:.3f} "
            f"on {counted(len(self.scores), 'held-back case')}"
        )
        if self.better:
            return f"Better, so recommended: {change}."
        return f"No better: {change}, {self._objection()}. Keep the old model."

    def _objection(self) -> str:
        # A model that marks nothing is perfect on empty masks, so those alone prove nothing.
        telling = [score for score in self.scores if score.has_objects]
        if self.new < self.old + _CLEAR_GAIN:
            return "which is no clear gain"
        if not telling:
            return "but every mask there is empty"
        if fmean(score.new for score in telling) < _USEFUL_DICE:
            return "but it misses most of what the masks mark"
        if fmean(score.new - score.old for score in telling) < -_CLEAR_GAIN:
            return "but it is worse where there is something to find"
        if 2 * sum(score.new < score.old for score in self.scores) > len(self.scores):
            return "but most of them got worse"
        return ""
