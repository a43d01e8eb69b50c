"""Step 4: learn from the approved masks in the background, and see whether that helped."""

from napari_pmrseg.dialogs import prompts
from napari_pmrseg.dialogs.comparison import show_comparison
from napari_pmrseg.panel.curves import CurvePlot
from napari_pmrseg.panel.effort import EffortPlot
from napari_pmrseg.widgets import (
    JobBar,
    Section,
    allow,
    fill,
    highlight,
    label,
    mark,
    row,
    show_text,
)
from napari_pmrseg.workspace import Workspace
from pmrseg.core.words import duration
from pmrseg.jobs.job import Job, JobKind
from pmrseg.session.notice import Notice

_BUDGETS = (60.0, 300.0, 1800.0)
_LONGEST_SECONDS = 24 * 3600


class _LearningBar(JobBar):
    def halt(self) -> None:
        self.workspace.finetuning.stop()

    def words(self, job: Job[object]) -> str:
        if job.stopping or not job.progress.fraction:
            return f"{job.label}…"
        return f"{duration(self.workspace.finetuning.curves.seconds_left)} left"


class ImproveStep(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Improve")
        self._finetuning = finetuning = workspace.finetuning
        self.improve = self.button("Improve model", self._improve, main=True)
        self.budget = self.choice(self._set_budget)
        self.budget.setToolTip("How long to learn for")
        self.progress = _LearningBar(workspace, JobKind.FINETUNE)
        self.progress.stop.setToolTip("End now, and keep the best result so far")
        self.curves = CurvePlot(finetuning)
        self.effort = EffortPlot()
        self.verdict = label()
        self.use_new = self.button("Use the new model", self._use_new)
        self.compare = self.button("Compare…", self._compare)
        self._start, self._decide = (
            row(self.improve, self.budget, self.effort),
            row(self.use_new, self.compare),
        )
        self.add(self._start, self.progress, self.curves, self.verdict, self._decide)
        self._better: bool | None = None

    def refresh(self) -> None:
        records = self.review.project.records
        approved = sum(record.has_approval for record in records)
        learning = self.review.jobs.is_running(JobKind.FINETUNE)
        source = f", from {approved} of {len(records)} images" if approved else ""
        self.heading.setText(f"Improve{source}")
        unless = "" if approved else "Approve at least one mask first."
        allow(self.improve, unless, "Train a copy of the model on the approved masks.")
        seconds = self._finetuning.options.seconds or 0
        budgets: list[tuple[str, object]] = [(duration(s), s) for s in sorted({*_BUDGETS, seconds})]
        fill(self.budget, [*budgets, ("Other…", None)], seconds)
        self.effort.show_efforts(self.review.worklist.efforts())
        self._start.setVisible(not learning)
        self.curves.setVisible(learning)
        self._show_verdict(hidden=learning)

    def _show_verdict(self, hidden: bool) -> None:
        trial, chosen = self._finetuning.trial, self.picker.model.path
        if hidden or trial is None or chosen not in (trial.old.path, trial.new.path):
            self.verdict.hide()
            self._decide.hide()
            return
        verdict, in_use = trial.history.verdict, chosen == trial.new.path
        later = "" if verdict.scores else " The next cases that you approve will check it."
        show_text(self.verdict, "" if in_use and verdict.better else verdict.describe() + later)
        if verdict.better != self._better:
            self._better = verdict.better
            mark(self.verdict, "good" if verdict.better else "warning")
            highlight(self.use_new, verdict.better)
        switch = f"Switch to {trial.new.name}."
        allow(self.use_new, "The new model is in use." if in_use else "", switch)
        unchecked = "" if verdict.scores else "No case has checked it yet."
        allow(self.compare, unchecked, "Case by case.")
        self._decide.show()

    def _set_budget(self, seconds: float | None) -> None:
        options = self._finetuning.options
        seconds = seconds or prompts.ask_number(
            self, "Seconds to learn for", round(options.seconds or 0), _LONGEST_SECONDS
        )
        if seconds:
            self._finetuning.options = options.lasting(seconds)

    def _improve(self) -> None:
        self.review.tell(Notice())
        self._finetuning.start()

    def _use_new(self) -> None:
        if trial := self._finetuning.trial:
            self.picker.choose(trial.new.name)

    def _compare(self) -> None:
        if trial := self._finetuning.trial:
            show_comparison(self, trial)
