"""The next case, made ready before it is asked for."""

from dataclasses import dataclass

import numpy as np

from pmrseg.core.case import Case
from pmrseg.models.card import ModelCard
from pmrseg.project.saved import Source

type Stamp = list[tuple[int, int]]


def stamp_of(case: Case) -> Stamp:
    """Differs once one of its files has changed."""
    found = (path.stat() for path in case.files if path.exists())
    return [(each.st_mtime_ns, each.st_size) for each in found]


@dataclass(frozen=True)
class Prefetched:
    """Only in memory, so the project holds nothing that the user did not ask for."""

    source: Source
    stamp: Stamp  # from before it was read
    card: ModelCard | None = None  # of the model that gave the chances
    probabilities: np.ndarray | None = None

    def is_of(self, case: Case) -> bool:
        return self.source.case == case and self.stamp == stamp_of(case)
