"""What training works on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pmrseg.core.scan import Index, Scan


@dataclass(frozen=True)
class Example:
    picture: np.ndarray  # (H, W) or (H, W, 3), any numeric type
    labels: np.ndarray  # (H, W) class numbers, 0 = background
    weight: float = 1.0  # how often training draws it, relative to the others


def examples_in(scan: Scan, labels: np.ndarray, planes: Iterable[Index]) -> Iterator[Example]:
    return (Example(scan.picture(plane), labels[plane]) for plane in planes)
