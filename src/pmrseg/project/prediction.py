"""What a model made of a case. It is kept beside the mask, which a person may have changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pmrseg.core.probabilities import labels_at, uncertainty_of
from pmrseg.imaging.scan import Index
from pmrseg.project.record import DEFAULT_THRESHOLD, CaseRecord, ModelRef
from pmrseg.project.storage.case_store import StoredArray, StoredArrays
from pmrseg.project.storage.planes import PackedPlanes


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's labels and probabilities for one case.

    Its arrays stay compressed, so that the undo history can hold many predictions.
    """

    labels: PackedPlanes  # as the model numbers its classes
    model: ModelRef | None  # which is lost if the case's record is
    probabilities: PackedPlanes | None = None  # see core.probabilities; format 1 stored none
    threshold: float = DEFAULT_THRESHOLD
    uncertainty: float | None = None

    @classmethod
    def of(cls, probabilities: np.ndarray, model: ModelRef) -> Self:
        """Pack a model's output. For a volume this takes a second, so it belongs in a job."""
        return cls(
            PackedPlanes.of(labels_at(probabilities)),
            model,
            PackedPlanes.of(probabilities),
            uncertainty=uncertainty_of(probabilities),
        )

    @classmethod
    def stored(cls, record: CaseRecord, arrays: StoredArrays) -> Self | None:
        """Return the prediction among a case's arrays, if it has one."""
        if StoredArray.PREDICTION not in arrays:
            return None
        probabilities = arrays.get(StoredArray.PROBABILITIES)
        labels = arrays[StoredArray.PREDICTION]
        return cls(labels, record.model, probabilities, record.threshold, record.uncertainty)

    def arrays(self) -> StoredArrays:
        """Return the arrays that store it."""
        if self.probabilities is None:
            return {StoredArray.PREDICTION: self.labels}
        return {StoredArray.PREDICTION: self.labels, StoredArray.PROBABILITIES: self.probabilities}

    def class_map(self, plane: Index = ()) -> np.ndarray:
        """Return one plane, or all of them, in the case's labels."""
        return self.in_case_labels(self.labels.at(plane))

    def in_case_labels(self, model_labels: np.ndarray) -> np.ndarray:
        """Translate the model's labels into those that the case has for the same classes."""
        own = self.model.labels if self.model else ()
        if own == tuple(range(1, len(own) + 1)):
            return model_labels
        return np.asarray(np.array([0, *own], np.min_scalar_type(max(own)))[model_labels])
