"""Approving part of a volume or a cine loop."""

import itertools
from collections.abc import Sequence

from qtpy.QtWidgets import QSpinBox

from napari_pmrseg.widgets import Section, label, row
from napari_pmrseg.workspace import Workspace


class SliceApproval(Section):
    """The controls that approve one slice or a range of them.

    Slices are numbered from 0, as on napari's slider.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.summary = label()
        self.first, self.last = QSpinBox(), QSpinBox()
        self.this_slice = self.command_button("Approve this slice")
        self.range = self.button("Approve from", self._approve_range)
        self.last.setPrefix("to ")
        self.add(row(self.this_slice, self.summary), row(self.range, self.first, self.last))

    def refresh(self) -> None:
        case = self.review.open
        self.setVisible(case is not None and case.planes > 1)
        if case:
            for box in (self.first, self.last):
                box.setMaximum(case.planes - 1)
            approved = case.record.approved
            which = f": {_runs(approved)}" if approved else ""
            self.summary.setText(f"{len(approved)} of {case.planes} approved{which}")

    def _approve_range(self) -> None:
        first, last = sorted((self.first.value(), self.last.value()))
        if case := self.review.open:
            self.review.save()
            case.approve(range(first, last + 1))


def _runs(numbers: Sequence[int]) -> str:
    """Write sorted numbers as in "0-3, 7"."""
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
