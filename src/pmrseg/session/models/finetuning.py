"""Fine-tuning in the background, and the new model's trial against the old one."""

from contextlib import suppress

from pmrseg.core.errors import ModelError, TrainingError
from pmrseg.core.progress import OnProgress
from pmrseg.core.settings import load_settings, remember
from pmrseg.core.words import counted
from pmrseg.jobs.messages import Check, Done, Improve
from pmrseg.jobs.networks import in_fresh_child
from pmrseg.project.history import History, read_history, write_history
from pmrseg.project.training_set import Approved
from pmrseg.session.models.curves import Curves
from pmrseg.session.models.prediction import Modelling
from pmrseg.session.models.trial import Trial
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review
from pmrseg.training.options import FINETUNE


class Finetuning:
    def __init__(self, review: Review, modelling: Modelling) -> None:
        self.options = FINETUNE
        self.from_nothing = False
        self.curves = Curves(0)
        self.trial: Trial | None = None
        self._review, self._modelling = review, modelling
        self._checked: tuple[object, ...] = ()
        self.show_trial(load_settings().trial)
        modelling.library_changed.connect(self._find_trial_again)
        review.approvals_changed.connect(self._check)
        review.shown.connect(self._check)

    def earlier_cases(self) -> list[Approved]:
        """What the chosen model learned from other folders. Without them, it would forget."""
        model, names = self._modelling.model, self._modelling.classes.names
        same_task = names[: len(model.card.classes)] == model.card.classes
        if self.from_nothing or not same_task or not (history := read_history(model.path)):
            return []
        listed = {case.files for case in self._review.worklist.cases}
        return [each for each in history.cases if each.case.files not in listed]

    def start(self) -> None:
        review, modelling = self._review, self._modelling
        review.save()
        if not (approved := review.worklist.approved()):
            raise TrainingError("Approve at least one mask first: only those are learned from.")
        parent = modelling.model
        request = Improve(
            model=parent.path,
            object_size=modelling.object_size,
            device=modelling.device,
            options=self.options,
            cases=(*approved, *self.earlier_cases()),
            classes=review.worklist.classes,
            from_nothing=self.from_nothing,
        )
        self.curves = curves = Curves(self.options.seconds or 0)

        def work(on_progress: OnProgress) -> Done:
            return in_fresh_child(request, lambda progress: on_progress(curves.add(progress)))

        def offer(done: Done) -> None:
            assert done.model and done.verdict
            history = History(
                rival=parent.card.id,
                object_size=request.object_size,
                cases=request.cases,
                verdict=done.verdict,
            )
            write_history(done.model, history)
            modelling.read_library()
            self.show_trial(done.model.stem)
            remember(trial=done.model.stem)
            if done.left_out:
                text = f"{counted(len(done.left_out), 'image')} had to be left out."
                review.tell(Notice(f"{text} {done.warning}".strip(), "warning", done.left_out))
            elif done.warning:
                review.tell(Notice(done.warning, "warning"))

        review.jobs.cancel("check")
        review.jobs.start("improve", "Learning", work, offer)

    def stop(self) -> None:
        """Keep the best result so far, if there is one yet."""
        if job := self._review.jobs.running.get("improve"):
            if self.curves.loss:
                job.stopping, job.label = True, "Finishing"
            else:
                self._review.jobs.cancel("improve")

    def show_trial(self, name: str) -> None:
        self.trial = None
        with suppress(ModelError):
            self.trial = Trial.of(name, self._modelling.models)

    def _find_trial_again(self) -> None:
        """Either of its models may have been renamed or deleted."""
        self._review.jobs.cancel("check")
        names = {model.card.id: model.name for model in self._modelling.models}
        self.show_trial(names.get(self.trial.new.card.id, "") if self.trial else "")
        self._checked = ()

    def _check(self) -> None:
        """A model that had no case to spare is judged on those that are approved after it."""
        review, trial = self._review, self.trial
        if not (trial and trial.awaits_cases) or "improve" in review.jobs.running:
            return
        taught = {each.case.files for each in trial.history.cases}
        # Cases from another folder may be about something else altogether.
        if taught.isdisjoint(case.files for case in review.worklist.cases):
            return
        if (state := tuple(review.worklist.teaching())) == self._checked:
            return
        fresh = [each for each in review.worklist.approved() if each.case.files not in taught]
        if not fresh:
            return
        self._checked = state
        cases = (*trial.history.cases, *fresh)
        request = Check(
            old=trial.old.path,
            object_size=trial.history.object_size,
            new=trial.new.path,
            device=self._modelling.device,
            cases=cases,
        )

        def note(done: Done) -> None:
            write_history(
                trial.new.path, trial.history.model_copy(update={"verdict": done.verdict})
            )
            self.show_trial(trial.new.name)

        review.jobs.start("check", "Checking", lambda on: in_fresh_child(request, on), note)
