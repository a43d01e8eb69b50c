"""Expert options, folded away."""

from functools import partial

from superqt import QCollapsible

from napari_pmrseg.widgets import Part, fill, label, row
from napari_pmrseg.workspace import Workspace
from pmrseg.core.options import FINETUNE, Augmentation

_DEVICES = [("Automatic", "auto"), ("CPU", "cpu"), ("NVIDIA GPU", "cuda"), ("Apple GPU", "mps")]
_STARTS = [("The chosen model", False), ("Nothing", True)]
_TRAINING: dict[str, list[tuple[str, object]]] = {
    "rate": [
        (f"{FINETUNE.rate * factor:g}", FINETUNE.rate * factor) for factor in (0.025, 0.25, 1, 2)
    ],
    "loss": [("Cross-entropy and Dice", "bce+dice"), ("Weighted cross-entropy", "weighted-bce")],
    "augmentation": [
        ("Shape, colour and light", FINETUNE.augmentation),
        ("The same, but upright", FINETUNE.augmentation.model_copy(update={"upright": True})),
        ("Flips only", Augmentation()),
    ],
}


class Options(Part):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._improving = improving = workspace.improving
        self.device = self.choice(partial(setattr, self.modelling, "device"))
        self.start = self.choice(partial(setattr, improving, "from_nothing"))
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
        fill(self.start, _STARTS, self._improving.from_nothing)
        for name, box in self.training.items():
            texts = [
                text
                for text, value in _TRAINING[name]
                if value == getattr(self._improving.options, name)
            ]
            fill(box, [(text, text) for text, _ in _TRAINING[name]], texts[0] if texts else None)

    def _set(self, name: str, text: str) -> None:
        change = {name: dict(_TRAINING[name])[text]}
        self._improving.options = self._improving.options.model_copy(update=change)
