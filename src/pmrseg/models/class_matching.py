"""Matching a model's outputs to someone's classes, by name."""

from collections.abc import Sequence

import numpy as np

from pmrseg.core.classes import unnamed_class


def match_classes(model_names: Sequence[str], wanted_names: Sequence[str]) -> list[int | None]:
    """Give, for each wanted class, the index of the model's class of that name, or None.

    A name that differs only in case matches too.
    """
    exact = {name: index for index, name in enumerate(model_names)}
    loose = {name.casefold(): index for name, index in exact.items() if name not in wanted_names}
    matches = []
    for name in wanted_names:
        matches.append(exact[name] if name in exact else loose.pop(name.casefold(), None))
    return matches


def match_or_keep_order(
    model_names: Sequence[str], wanted_names: Sequence[str]
) -> list[int | None]:
    """Match classes by name or, if no name is shared, by their order.

    A class that nobody has named stands for the model's class of its number, if that is still free.
    """
    matches = match_classes(model_names, wanted_names)
    shares_a_name = any(index is not None for index in matches)
    for index, name in enumerate(wanted_names[: len(model_names)]):
        goes_by_order = name == unnamed_class(index + 1) or not shares_a_name
        if goes_by_order and matches[index] is None and index not in matches:
            matches[index] = index
    return matches


def label_lookup(model_names: Sequence[str], wanted_names: Sequence[str]) -> np.ndarray:
    """Make the table from a model's labels to the wanted ones. Others become background."""
    table = np.zeros(len(model_names) + 1, np.uint8)
    for label, index in enumerate(match_or_keep_order(model_names, wanted_names), start=1):
        if index is not None:
            table[index + 1] = label
    return table
