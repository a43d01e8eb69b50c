"""The next case, made ready before it is asked for."""

from dataclasses import dataclass

from pmrseg.core.case import Case
from pmrseg.models.card import ModelCard
from pmrseg.project.prediction import Prediction
from pmrseg.project.record import FileStamp
from pmrseg.project.saved import Source


@dataclass(frozen=True)
class Prefetched:
    """The next case's image, and perhaps its prediction.

    It is only in memory, so the project holds nothing that the user did not ask for.
    """

    source: Source
    stamp: FileStamp | None  # from before the image was read
    card: ModelCard | None = None  # of the model that made the prediction
    prediction: Prediction | None = None

    def is_of(self, case: Case) -> bool:
        """Return whether this is that case's image as its files are now."""
        return self.source.case == case and self.stamp == FileStamp.of(case.files)
