import pytest

from pmrseg.session.editing.editor import Editor
from pmrseg.session.editing.instances import InstanceTools
from pmrseg.session.editing.tools import CorrectionTools
from pmrseg.session.models.choice import ModelPicker
from pmrseg.session.models.finetuning import Finetuning
from pmrseg.session.models.prediction import Predicting


class Bench:
    """All that a workspace has around a review."""

    def __init__(self, review):
        self.review, self.picker = review, ModelPicker(review)
        self.predicting = Predicting(review, self.picker)
        self.finetuning = Finetuning(review, self.predicting)
        self.learn_for(steps=2)
        editor = Editor(review)
        self.tools = CorrectionTools(review, self.predicting, editor)
        self.instances = InstanceTools(review, self.predicting, editor)

    def learn_for(self, steps):
        changes = {"steps": steps, "crop_px": 64}
        self.finetuning.options = self.finetuning.options.model_copy(update=changes)


@pytest.fixture
def bench(opened):
    """Opens a folder with models and tools, as a new window would."""
    made = []

    def start(folder, model=None, index=0):
        if made:
            made[-1].predicting.close()
        opened(folder, index, prepare=lambda review: made.append(Bench(review)))
        if model:
            made[-1].picker.choose(model)
        return made[-1]

    yield start
    for each in made:
        each.predicting.close()
