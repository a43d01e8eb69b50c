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
    """How a fine-tuned model did against its reference model.

    Attributes
    ----------
    trained_on : int
        The number of cases that the new model learned from.
    scores : tuple of CaseScore
        The `case`, and the `old` and `new` Dice, of each validation case.
    may_be_learned : bool
        Whether a model has learned from images that its card does not list.
    """

    trained_on: int
    scores: tuple[CaseScore, ...] = ()
    may_be_learned: bool = False

    @property
    def old(self) -> float:
        """The reference model's mean Dice."""
        return fmean(score.old for score in self.scores)

    @property
    def new(self) -> float:
        """The new model's mean Dice."""
        return fmean(score.new for score in self.scores)

    @property
    def better(self) -> bool:
        """Whether the new model is clearly the better one."""
        return bool(self.scores) and not self._objection()

    def worst_first(self) -> list[CaseScore]:
        """List the cases that got worse, by how much, and then the rest by their new Dice."""
        return sorted(self.scores, key=lambda score: (min(0, score.new - score.old), score.new))

    def describe(self) -> str:
        """Give the verdict and its reason in plain words."""
        if not self.scores:
            return f"Unchecked, so not known to be better: {self._why_unchecked()}."
        change = (
            f"Dice went from {self.old:.3f} to {self.new:.3f} "
            f"on {counted(len(self.scores), 'held-back case')}"
        )
        if self.better:
            text = f"Better, so recommended: {change}."
        else:
            text = f"No better: {change}, {self._objection()}. Keep the old model."
        if self.may_be_learned:
            text += (
                " An early version of this model did not record the images that it learned from,"
                " so these may be among them."
            )
        return text

    def _why_unchecked(self) -> str:
        if self.may_be_learned:
            return "the old model may have learned from these cases, as it kept no record of them"
        if self.trained_on <= FEW_CASES:
            return f"it needed all of its {counted(self.trained_on, 'case')} to learn from"
        return "no patient was left that it had not learned from"

    def _objection(self) -> str:
        """Say why the new model is not recommended, or give "" if it is."""
        # A model that marks nothing is perfect on empty masks, so those alone prove nothing.
        with_objects = [score for score in self.scores if score.has_objects]
        if self.new < self.old + _CLEAR_GAIN:
            return "which is no clear gain"
        if not with_objects:
            return "but every mask there is empty"
        if fmean(score.new for score in with_objects) < _USEFUL_DICE:
            return "but it misses most of what the masks mark"
        if fmean(score.new - score.old for score in with_objects) < -_CLEAR_GAIN:
            return "but it is worse where there is something to find"
        if 2 * sum(score.new < score.old for score in self.scores) > len(self.scores):
            return "but most of them got worse"
        return ""
