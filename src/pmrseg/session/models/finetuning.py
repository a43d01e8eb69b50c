"""Fine-tuning in the background, and the new model's trial against the old one."""

import time
from contextlib import suppress

from psygnal import Signal

from pmrseg.core.classes import Classes
from pmrseg.core.errors import ModelError, StorageError, TrainingError
from pmrseg.core.progress import OnProgress
from pmrseg.core.settings import load_settings, remember
from pmrseg.core.words import counted
from pmrseg.jobs.job import JobKind
from pmrseg.jobs.messages import Done, Finetune, Validate
from pmrseg.jobs.networks import in_fresh_child
from pmrseg.project.history import History, read_history, write_history
from pmrseg.project.project import Project
from pmrseg.project.record import ModelRef
from pmrseg.project.training_set import ApprovedCase, approved_cases, classes_to_learn, rows_of
from pmrseg.session.models.curves import Curves
from pmrseg.session.models.prediction import Predicting
from pmrseg.session.models.trial import Trial
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review
from pmrseg.training.options import FINETUNE


class Finetuning:
    """The controller that runs rounds of fine-tuning and keeps their verdict current.

    `trial` is the newest model's, for as long as its verdict holds for the open project.
    """

    trial_changed = Signal()

    def __init__(self, review: Review, predicting: Predicting) -> None:
        self.options = FINETUNE
        self.from_scratch = False
        self.curves = Curves(0)
        self.trial: Trial | None = None
        self._review, self._predicting, self._picker = review, predicting, predicting.picker
        self._newest: Trial | None = None
        self._validated: tuple[object, ...] = ()  # the approvals that it was last validated on
        self._load_trial(load_settings().trial)
        self._picker.library_changed.connect(self._find_trial_again)
        review.approvals_changed.connect(self._revalidate_if_needed)
        review.shown.connect(self._revalidate_if_needed)

    def earlier_cases(self) -> list[ApprovedCase]:
        """Return what the chosen model learned from other folders, which it would else forget."""
        model, project = self._picker.model, self._review.project
        history = read_history(model.path)
        same_task = self._classes().shares_a_name(ModelRef.of(model).as_classes())
        if self.from_scratch or history is None or not same_task:
            return []
        return _elsewhere(history, project)

    def start(self) -> None:
        """Start a round on the approved masks."""
        review = self._review
        review.save()
        approved, asked_at = approved_cases(review.project), time.time()
        if not approved:
            raise TrainingError("Approve at least one mask first: only those are learned from.")
        parent = self._picker.use()
        request = Finetune(
            model=parent.path,
            object_size=self._picker.object_size,
            device=self._predicting.device,
            options=self.options,
            cases=(*approved.values(), *self.earlier_cases()),
            classes=self._classes(),
            from_scratch=self.from_scratch,
        )
        curves = Curves(self.options.seconds or 0)

        def work(on_progress: OnProgress) -> Done:
            return in_fresh_child(request, lambda progress: on_progress(curves.add(progress)))

        def offer(done: Done) -> None:
            assert done.model and done.verdict
            history = History(
                reference=parent.card.id,
                object_size=request.object_size,
                cases=request.cases,
                verdict=done.verdict,
                judged_at=asked_at,
            )
            write_history(done.model, history)
            self._picker.read_library()
            self._load_trial(done.model.stem)
            remember(trial=done.model.stem)
            if done.left_out:
                text = f"{counted(len(done.left_out), 'image')} had to be left out."
                review.tell(Notice(f"{text} {done.warning}".strip(), "warning", done.left_out))
            elif done.warning:
                review.tell(Notice(done.warning, "warning"))
            self._revalidate_if_needed()

        review.jobs.start(JobKind.FINETUNE, "Learning", work, offer)
        review.jobs.cancel(JobKind.VALIDATE)
        self.curves = curves

    def stop(self) -> None:
        """End the round now, and keep its best result so far if there is one yet."""
        job = self._review.jobs.running.get(JobKind.FINETUNE)
        if job and self.curves.loss:
            job.stopping, job.label = True, "Finishing"
        else:
            self._review.jobs.cancel(JobKind.FINETUNE)

    def _classes(self) -> Classes:
        return classes_to_learn(self._review.project, self._review.model_classes)

    def _load_trial(self, name: str) -> None:
        self._newest = None
        with suppress(ModelError):
            self._newest = Trial.of(name, self._picker.models)
        self._show_trial()

    def _show_trial(self) -> None:
        trial, project = self._newest, self._review.project
        if trial and (not trial.rows_in(project) or trial.is_outdated(project)):
            trial = None
        if trial is not self.trial:
            self.trial = trial
            self.trial_changed.emit()

    def _find_trial_again(self) -> None:
        """Load the trial again after the library has changed.

        Either of its models may have been renamed or deleted.
        """
        self._review.jobs.cancel(JobKind.VALIDATE)
        names = {model.card.id: model.name for model in self._picker.models}
        self._load_trial(names.get(self._newest.new.card.id, "") if self._newest else "")
        self._validated = ()

    def _revalidate_if_needed(self) -> None:
        """Judge the newest model again, if it had no validation cases or if theirs have changed."""
        self._show_trial()
        review, project, trial = self._review, self._review.project, self._newest
        if trial is None or review.jobs.is_running(JobKind.FINETUNE):
            return
        round_rows, approved = trial.rows_in(project), approved_cases(project)
        has_new_approvals = trial.awaits_cases and approved.keys() - round_rows
        if not (round_rows and approved and (has_new_approvals or trial.is_outdated(project))):
            return
        state = tuple((each, project.records[row]) for row, each in approved.items())
        if state != self._validated:
            self._validated = state
            earlier = _elsewhere(trial.history, project)
            self._validate(trial, (*approved.values(), *earlier))

    def _validate(self, trial: Trial, cases: tuple[ApprovedCase, ...]) -> None:
        review, asked_at = self._review, time.time()
        request = Validate(
            old=trial.old.path,
            object_size=trial.history.object_size,
            new=trial.new.path,
            device=self._predicting.device,
            cases=cases,
            classes=classes_to_learn(review.project, ModelRef.of(trial.new).as_classes()),
        )

        def note(done: Done) -> None:
            assert done.verdict
            scored = {score.case.files for score in done.verdict.scores}
            known = {each.case.files for each in trial.history.cases}
            added = [each for each in cases if each.case.files in scored - known]
            changes = {
                "verdict": done.verdict,
                "judged_at": asked_at,
                "cases": (*trial.history.cases, *added),
            }
            write_history(trial.new.path, trial.history.model_copy(update=changes))
            self._load_trial(trial.new.name)

        def work(on_progress: OnProgress) -> Done:
            return in_fresh_child(request, on_progress)

        review.jobs.start(JobKind.VALIDATE, "Checking", work, note)


def _elsewhere(history: History, project: Project) -> list[ApprovedCase]:
    """Return a history's cases that a project lacks, each with its work where that is kept now."""
    cases = []
    for each, row in zip(history.cases, rows_of(history.cases, project), strict=True):
        if row is None:
            with suppress(StorageError):
                cases.append(each.relocated())
    return cases
