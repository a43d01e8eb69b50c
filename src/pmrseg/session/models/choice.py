"""The library of models, and which of them the open project uses."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from psygnal import Signal

from pmrseg.core.classes import Classes
from pmrseg.core.errors import ModelError, StorageError
from pmrseg.core.settings import load_settings, remember
from pmrseg.jobs.job import JobKind
from pmrseg.models.library import ModelEntry, add_model, list_models
from pmrseg.models.library_editing import delete_model, rename_model
from pmrseg.project.project import Project
from pmrseg.project.record import ModelRef
from pmrseg.project.storage.work_folder import ModelChoice
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review


class ModelPicker:
    """The models that can be picked, and the one that is picked now.

    A project that has chosen a model gets that one, and any other gets the last used.
    """

    library_changed = Signal()
    model_changed = Signal()

    def __init__(self, review: Review) -> None:
        self.models = list_models()
        self.chosen = load_settings().model  # its name
        self.object_size: float | None = None  # where the user overruled the model's own
        self.missing = ""  # the name of the project's model, if that cannot be found
        self._review = review
        review.project_changed.connect(self._follow_project)
        self._announce()

    @property
    def model(self) -> ModelEntry:
        """The chosen model, or else the first in the library."""
        if not self.models:
            raise ModelError("There are no models: choose a model file.")
        model = next((model for model in self.models if model.name == self.chosen), self.models[0])
        return model.for_objects_of(self.object_size)

    def why_unusable(self) -> str:
        """Return a sentence if the project's model is missing, and otherwise nothing."""
        if not self.missing:
            return ""
        return f"These images were done with “{self.missing}”, which is not here: choose a model."

    def use(self) -> ModelEntry:
        """Return the model to predict with or to start from, and make it the project's."""
        if why_not := self.why_unusable():
            raise ModelError(why_not)
        self._keep_in_project()
        return self.model

    def choose(self, name: str) -> None:
        """Choose one of the library's models."""
        if name != self.chosen:
            self.chosen, self.object_size = name, None
        self.missing = ""
        self._announce()
        self._keep_in_project()
        remember(model=name)

    def choose_file(self, path: Path) -> None:
        """Add a model file to the library, and choose it."""
        added = add_model(path)
        self.read_library()
        self.choose(added.name)

    def set_object_size(self, pixels: float | None) -> None:
        """Say how wide a typical object is in the project's images."""
        self.object_size = pixels
        self._announce()
        if not self.missing:
            self._keep_in_project()

    def parent_of(self, model: ModelEntry) -> ModelEntry | None:
        """Return the model that another was fine-tuned from, if it is in the library."""
        return next((other for other in self.models if other.card.id == model.card.parent), None)

    def rename(self, model: ModelEntry, name: str) -> None:
        """Rename one of the user's models."""
        self._refuse_while_in_use()
        rename_model(model, name)
        if load_settings().trial == model.name:
            remember(trial=name)
        was_chosen = self.chosen == model.name
        if was_chosen:
            self.chosen = name
        self.read_library()
        if was_chosen:
            self.choose(name)

    def delete(self, model: ModelEntry) -> None:
        """Delete one of the user's models. If it was in use, its parent takes its place."""
        self._refuse_while_in_use()
        delete_model(model)
        if self.chosen == model.name:
            self.choose((self.parent_of(model) or self.models[0]).name)
        self.read_library()

    def read_library(self) -> None:
        """List the models anew."""
        self.models = list_models()
        self.library_changed.emit()

    def _follow_project(self) -> None:
        project, self.missing = self._review.project, ""
        choice = project.model or _most_used(project)
        # A layer is opened by Predict, which the user clicked with another model in mind.
        if choice and not self._review.worklist.of_layers:
            if model := self._find(choice, project):
                self.chosen, self.object_size = model.name, choice.object_size
            else:
                self.missing = choice.name
                self._review.tell(Notice(self.why_unusable(), "warning"))
        self._announce()

    def _find(self, choice: ModelChoice, project: Project) -> ModelEntry | None:
        for model in self.models:
            if model.card.id == choice.id:
                return model
        for copy in project.model_copies(choice.id):
            with suppress(ModelError, StorageError):
                added = add_model(copy)
                self.read_library()
                return added
        # A release may bring new weights under an old name.
        bundled = (model for model in self.models if model.bundled)
        return next((model for model in bundled if model.name == choice.name), None)

    def _keep_in_project(self) -> None:
        project, model = self._review.project, self.model
        if project.cases and not project.has_chosen(model, self.object_size):
            # The open case's next save reports a folder that cannot be written to.
            with suppress(StorageError):
                project.choose_model(model, self.object_size)

    def _announce(self) -> None:
        usable = self.models and not self.missing
        self._review.model_classes = ModelRef.of(self.model).as_classes() if usable else Classes()
        self.model_changed.emit()

    def _refuse_while_in_use(self) -> None:
        if self._review.jobs.is_running(JobKind.FINETUNE, JobKind.PREDICT_ALL):
            raise ModelError("The models are in use: wait for that work to end, or stop it.")


def _most_used(project: Project) -> ModelChoice | None:
    """Return the model that made most of the masks, as if it had been chosen.

    Formats 1 to 3 stored no choice.
    """
    models = [record.model for record in project.records if record.model]
    if not models:
        return None
    ((model, _),) = Counter(models).most_common(1)
    return ModelChoice(name=model.name, id=model.id, chosen_at=0)
