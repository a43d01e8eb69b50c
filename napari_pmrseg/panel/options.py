"""Expert options, folded away."""

from functools import partial
from typing import Any

from magicgui.widgets import ComboBox, Container
from qtpy.QtCore import Qt
from superqt import QCollapsible

from napari_pmrseg.widgets import Section, ignore_wheel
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
    """A form of drop-down lists."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._finetuning = workspace.finetuning
        self.form: Any = Container()
        self.form.extend(
            [
                ComboBox(name="run_on", label="Run on", choices=_DEVICES),
                ComboBox(name="start_from", label="Start from", choices=_STARTS),
                *(
                    ComboBox(name=name, label=name.capitalize(), choices=list(choices))
                    for name, choices in _TRAINING.items()
                ),
            ]
        )
        for box in self.form:
            ignore_wheel(box.native)
            box.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            box.native.setMinimumWidth(1)  # a long choice must not widen the dock
            box.native.activated.connect(self.slot(partial(self._apply, box)))
        self.form.margins = (0, 0, 0, 0)
        self.fold = QCollapsible("Options")
        if layout := self.fold.layout():
            layout.setContentsMargins(0, 0, 0, 0)
        self.fold.addWidget(self.form.native)
        self.add(self.fold)

    def refresh(self) -> None:
        self.form.run_on.value = self.predicting.device
        self.form.start_from.value = self._finetuning.from_scratch
        options = self._finetuning.options
        for name, choices in _TRAINING.items():
            for text, changes in choices.items():
                if options.model_copy(update=changes) == options:
                    self.form[name].value = text
                    break

    def _apply(self, box: ComboBox) -> None:
        if box is self.form.run_on:
            self.predicting.device = box.value
        elif box is self.form.start_from:
            self._finetuning.from_scratch = box.value
        else:
            changes = _TRAINING[box.name][box.value]
            self._finetuning.options = self._finetuning.options.model_copy(update=changes)
