"""What the model said about a case. Where its mask differs from that, a person decided."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pmrseg.imaging.scan import Index
from pmrseg.masks.labels import as_classes
from pmrseg.project.case_files import CaseFiles, Layer
from pmrseg.project.record import CaseRecord, ModelRef

_LAYERS: tuple[Layer, ...] = ("prediction", "corrected", "probabilities")
_IN_RECORD = ("model", "threshold", "doubt", "numbered")


@dataclass(frozen=True)
class Baseline:
    prediction: np.ndarray | None = None
    corrected: np.ndarray | None = None  # corrections that this prediction happens to agree with
    probabilities: np.ndarray | None = None
    model: ModelRef | None = None
    threshold: float = 0.5
    doubt: float | None = None
    numbered: bool = False  # the mask counts objects, while the prediction has classes

    @classmethod
    def read(cls, files: CaseFiles, shape: Index, record: CaseRecord) -> Self:
        fields: dict[str, Any] = {layer: files.read_if_sound(layer, shape) for layer in _LAYERS}
        return cls(**fields, **{name: getattr(record, name) for name in _IN_RECORD})

    @property
    def imported(self) -> bool:
        return self.corrected is not None and bool(self.corrected.all())

    def for_record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _IN_RECORD}

    def layers_unlike(self, other: Self) -> set[Layer]:
        return {layer for layer in _LAYERS if getattr(self, layer) is not getattr(other, layer)}

    def said(self, plane: Index = ()) -> np.ndarray | int:
        return 0 if self.prediction is None else self.prediction[plane]

    def corrections(self, mask: np.ndarray, plane: Index = ()) -> np.ndarray:
        differs: np.ndarray = as_classes(mask[plane], self.numbered) != self.said(plane)
        return differs if self.corrected is None else differs | (self.corrected[plane] != 0)

    def is_corrected(self, mask: np.ndarray) -> bool:
        return any(self.corrections(mask, plane).any() for plane in np.ndindex(mask.shape[:-2]))

    def share_changed(self, mask: np.ndarray, planes: list[Index]) -> float:
        """One less the Dice of the prediction and the mask."""
        same = marked = 0.0
        for plane in planes:
            own, said = as_classes(mask[plane], self.numbered), self.said(plane)
            same += int(np.count_nonzero((own == said) & (own != 0)))
            marked += int(np.count_nonzero(own) + np.count_nonzero(said))
        return float(1 - 2 * same / marked) if marked else 0.0
