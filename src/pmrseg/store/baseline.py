"""What the model said about a case. Where its mask differs from that, a person decided."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pmrseg.core.errors import StorageError
from pmrseg.core.scan import Index
from pmrseg.store.case_files import CaseFiles, Layer
from pmrseg.store.record import ModelRef


@dataclass(frozen=True)
class Baseline:
    prediction: np.ndarray | None = None
    corrected: np.ndarray | None = None  # corrections that this prediction happens to agree with
    model: ModelRef | None = None

    @classmethod
    def read(cls, files: CaseFiles, shape: Index, model: ModelRef | None) -> Self:
        def read(layer: Layer) -> np.ndarray | None:
            try:
                labels = files.read(layer)
            except StorageError:
                return None  # then the whole mask counts as a person's, which is the safe side
            return labels if labels is not None and labels.shape == shape else None

        return cls(read("prediction"), read("corrected"), model)

    def corrections(self, mask: np.ndarray, plane: Index = ()) -> np.ndarray:
        said = 0 if self.prediction is None else self.prediction[plane]
        differs: np.ndarray = mask[plane] != said
        return differs if self.corrected is None else differs | (self.corrected[plane] != 0)
