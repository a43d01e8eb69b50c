"""Which class each label of one case's mask stands for.

A label is pinned to its class once the mask or a prediction uses it, and then it never moves. The
other classes that are on offer get labels for the time being, so that they can be painted.
"""

import itertools
from collections.abc import Mapping

from pmrseg.core.classes import Classes


def with_offered(pinned: Mapping[int, str], offered: Classes) -> dict[int, str]:
    """Return the class of each label. An offered class keeps its own number where that is free."""
    names, waiting = dict(pinned), []
    taken = {name.casefold() for name in pinned.values()}
    for label, name in enumerate(offered.names, start=1):
        if name.casefold() in taken:
            continue
        if label in names:
            waiting.append(name)
        else:
            names[label] = name
    free = (label for label in itertools.count(1) if label not in names)
    return names | dict(zip(free, waiting, strict=False))


def label_of(names: Mapping[int, str], name: str) -> int | None:
    """Return the lowest label that stands for the class of this name, in any letter case."""
    labels = (label for label, own in names.items() if own.casefold() == name.casefold())
    return min(labels, default=None)
