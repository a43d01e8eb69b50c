"""Expert options, folded away."""

from qtpy.QtWidgets import QSpinBox
from superqt import QCollapsible

from napari_pmrseg.widgets import Part, fill, label, row
from napari_pmrseg.workspace import Workspace

_DEVICES = [("Automatic", "auto"), ("CPU", "cpu"), ("NVIDIA GPU", "cuda"), ("Apple GPU", "mps")]
_LONGEST_SECONDS = 24 * 3600


class Options(Part):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.device = self.choice(lambda device: setattr(self.modelling, "device", device))
        self.seconds = QSpinBox()
        self.seconds.setRange(1, _LONGEST_SECONDS)
        self.seconds.setSuffix(" s")
        self.seconds.setKeyboardTracking(False)
        self.seconds.valueChanged.connect(self._set_seconds)
        self.fold = QCollapsible("Options")
        if layout := self.fold.layout():
            layout.setContentsMargins(0, 0, 0, 0)
        self.fold.addWidget(row(label("Run on"), self.device))
        self.fold.addWidget(row(label("Learn for"), self.seconds))
        self.add(self.fold)

    def refresh(self) -> None:
        fill(self.device, _DEVICES, self.modelling.device)
        if self.seconds.value() != self.modelling.seconds:
            self.seconds.setValue(round(self.modelling.seconds))

    def _set_seconds(self, seconds: int) -> None:
        self.modelling.seconds = seconds
