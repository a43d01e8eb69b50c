"""Expert options, folded away."""

from functools import partial

from superqt import QCollapsible

from napari_pmrseg.widgets import Section, fill, label, row
from napari_pmrseg.workspace import Workspace
from pmrseg.training.options import FINETUNE, Augmentation

_DEVICES = [("Automatic", "auto"), ("CPU", "cpu"), ("NVIDIA GPU", "cuda"), ("Apple GPU", "mps")]
_STARTS = [("The chosen model", False), ("Nothing", True)]
# For each list, what each of its choices sets.
_TRAINING: dict[str, dict[str, dict[str, object]]] = {
    "rate": {
        "Automatic": {"learning_rate": FINETUNE.learning_rate, "adaptive_rate": True},
        **{
            f"{rate:g}": {"learning_rate": rate, "adaptive_rate": False}
            for rate in (1e-4, 1e-3, 3e-3, 1e-2)
        },
    },
    "loss": {
        "Cross-entropy and Dice": {"loss": "bce+dice"},
        "Weighted cross-entropy": {"loss": "weighted-bce"},
    },
    "augmentation": {
        "Shape, colour and light": {"augmentation": FINETUNE.augmentation},
        "The same, but upright": {
            "augmentation": FINETUNE.augmentation.model_copy(update={"upright": True})
        },
        "Flips only": {"augmentation": Augmentation()},
    },
}


class Options(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._finetuning = finetuning = workspace.finetuning
        self.device = self.choice(partial(setattr, self.modelling, "device"))
        self.start = self.choice(partial(setattr, finetuning, "from_nothing"))
        self.training = {name: self.choice(partial(self._set, name)) for name in _TRAINING}
        self.fold = QCollapsible("Options")
        if layout := self.fold.layout():
            layout.setContentsMargins(0, 0, 0, 0)
        for name, box in {"run on": self.device, "start from": self.start, **self.training}.items():
            title = label(name.capitalize())
            title.setMinimumWidth(95)
            self.fold.addWidget(row(title, box))
        self.add(self.fold)

    def refresh(self) -> None:
        fill(self.device, _DEVICES, self.modelling.device)
        fill(self.start, _STARTS, self._finetuning.from_nothing)
        options = self._finetuning.options
        for name, box in self.training.items():
            choices = _TRAINING[name]
            current = (
                text for text in choices if options.model_copy(update=choices[text]) == options
            )
            fill(box, [(text, text) for text in choices], next(current, None))

    def _set(self, name: str, text: str) -> None:
        self._finetuning.options = self._finetuning.options.model_copy(update=_TRAINING[name][text])
