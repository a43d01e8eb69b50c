"""Expert options, folded away."""

from superqt import QCollapsible

from napari_pmrseg.widgets import Part, fill, label, row
from napari_pmrseg.workspace import Workspace

_DEVICES = [("Automatic", "auto"), ("CPU", "cpu"), ("NVIDIA GPU", "cuda"), ("Apple GPU", "mps")]
_LONGEST_SECONDS = 24 * 3600


class Options(Part):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.device = self.choice(lambda device: setattr(self.modelling, "device", device))
        self.seconds = self.number(
            " s", lambda seconds: setattr(self.modelling, "seconds", seconds)
        )
        self.fold = QCollapsible("Options")
        if layout := self.fold.layout():
            layout.setContentsMargins(0, 0, 0, 0)
        self.fold.addWidget(row(label("Run on"), self.device))
        self.fold.addWidget(row(label("Learn for"), self.seconds))
        self.add(self.fold)

    def refresh(self) -> None:
        fill(self.device, _DEVICES, self.modelling.device)
        self.seconds.show_value(self.modelling.seconds, 1, _LONGEST_SECONDS)
