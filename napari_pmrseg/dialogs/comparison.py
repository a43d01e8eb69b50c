"""The old model against the new one, on each validation case."""

import numpy as np
from qtpy.QtWidgets import QTreeWidgetItem

from napari_pmrseg.dialogs.prompts import show_beside
from napari_pmrseg.widgets import Section, label, table
from pmrseg.core.errors import ModelError
from pmrseg.session.models.comparison import compare_on
from pmrseg.session.models.trial import Trial
from pmrseg.session.notice import Notice

_OUTLINES = {"old model": ("red", "#ff3b30"), "new model": ("white", "#ffffff")}


def show_comparison(owner: Section, trial: Trial) -> None:
    """Open a table of both models' Dice on each validation case.

    It is not modal, so that each case can be looked at in the viewer.
    """
    verdict, review = trial.history.verdict, owner.review
    if not verdict.scores:
        raise ModelError(verdict.describe())
    scores, cases = verdict.worst_first(), table("Case", "Old Dice", "New Dice", "Change")
    cases.setRootIsDecorated(False)
    rows = [(score.case.name, score.old, score.new) for score in scores]
    for name, old, new in [*rows, ("Mean", verdict.old, verdict.new)]:
        QTreeWidgetItem(cases, [name, f"{old:.3f}", f"{new:.3f}", f"{new - old:+.3f}"])

    def show_selected_case() -> None:
        if (row := cases.currentIndex().row()) < len(scores):
            compare_on(scores[row].case, trial, review, owner.predicting, outline)

    def outline(masks: list[np.ndarray]) -> None:
        for (name, (_, colour)), mask in zip(_OUTLINES.items(), masks, strict=True):
            owner.workspace.layers.outline(mask, name, colour)
        words = (f"{name} in {colour}" for name, (colour, _) in _OUTLINES.items())
        review.tell(Notice(f"Outlined: the {' and the '.join(words)}."))

    cases.itemClicked.connect(owner.slot(show_selected_case))
    cases.itemActivated.connect(owner.slot(show_selected_case))
    about = label(f"{trial.old.name} against {trial.new.name}. {verdict.describe()}")
    hint = label("The worst come first. Click one to see both masks in the viewer.")
    show_beside(owner, "Old against new", (330, 300), about, cases, hint)
