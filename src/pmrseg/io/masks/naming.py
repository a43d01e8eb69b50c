"""From the numbers, colours and names in a set of masks to one list of classes."""

import itertools
from collections.abc import Mapping, Sequence

from pmrseg.core.classes import MAX_CLASSES, MAX_PROJECT_CLASSES, Classes, unnamed_class
from pmrseg.core.errors import ImageError
from pmrseg.io.masks.meaning import Source, is_colour, rgb_of, source_of_name

OBJECTS = "objects"  # the source of all the numbered objects of masks that do not name their class
_COLOUR_NAMES = {
    "#ff0000": "red", "#00ff00": "green", "#0000ff": "blue",
    "#ffff00": "yellow", "#00ffff": "cyan", "#ff00ff": "magenta",
}  # fmt: skip


def name_classes(
    sources: Sequence[Source],
    chosen: Mapping[Source, str],
    in_order: Sequence[str],
    known: Classes,
    keep_numbers: bool,
) -> tuple[dict[Source, str], list[str]]:
    """Name each source's class, and list the classes in the order of their labels.

    A made-up name depends on its source alone, so that it is the same in the next set of masks.

    Parameters
    ----------
    sources : sequence
        What marks some class, with stated names in the order of the files.
    chosen : mapping
        The names that the user gave to some sources.
    in_order : sequence of str
        The user's names for labels 1, 2, ...
    known : Classes
        Those of the project or the model that the masks are for.
    keep_numbers : bool
        Whether the number 3 is label 3, even if the masks have no 2.
    """
    if len(sources) > MAX_PROJECT_CLASSES:
        raise ImageError(
            f"The masks hold {len(sources)} different values, and there can be at most "
            f"{MAX_PROJECT_CLASSES} classes: if they count objects, say that they are instances."
        )
    name_of: dict[Source, str] = {}
    slots: dict[int, str] = {}
    for source in sorted(sources, key=_rank):
        number = _number_of(source, sources, known, keep_numbers)
        if source in chosen:
            name_of[source] = chosen[source]
        elif number:
            name_of[source] = slots[number] = _name_of_label(number, known)
        else:
            name_of[source] = _name_of_source(source, known)

    free = (label for label in itertools.count(1) if label not in slots)
    spelling = {name.casefold(): name for name in slots.values()}
    for source, name in name_of.items():
        if name.casefold() not in spelling:
            spelling[name.casefold()] = slots[next(free)] = name
        name_of[source] = spelling[name.casefold()]
    for label in range(1, max(slots, default=1) + 1):
        gap = _name_of_label(label, known)
        if label not in slots and gap.casefold() not in spelling:
            slots[label] = gap
    names = [slots[label] for label in sorted(slots)]

    renamed = _renaming(names, in_order, set(chosen.values()))
    names = list(dict.fromkeys([*in_order, *(renamed.get(name, name) for name in names)]))
    return {source: renamed.get(name, name) for source, name in name_of.items()}, names


def _rank(source: Source) -> tuple[int, ...]:
    """Sort stated names first, and then numbers and colours: red, then green, then blue."""
    if isinstance(source, str) and not is_colour(source):
        return (0,)
    return (1, *rgb_of(source)[::-1])


def _number_of(source: Source, every: Sequence[Source], known: Classes, keep_numbers: bool) -> int:
    """Give the label that a source simply is, or 0 if it is to be known by a name."""
    if source == OBJECTS:
        return 1
    if isinstance(source, int) and keep_numbers and 0 < source <= MAX_PROJECT_CLASSES:
        return source
    if isinstance(source, str) and not is_colour(source):
        return 0
    if known.label_of(_name_of_source(source, known)):
        return 0
    if isinstance(source, int):  # white on black is the first class
        is_white = source in (255, 65535) and keep_numbers
        return int(is_white or (len(every) == 1 and not 0 < source <= MAX_CLASSES))
    return int(len(every) == 1 and len(known.names) == 1 and not is_made_up(known.names[0]))


def _name_of_label(label: int, known: Classes) -> str:
    is_named = label <= len(known.names) and not is_made_up(known.names[label - 1])
    if is_named and not known.label_of(unnamed_class(label)):
        return known.names[label - 1]
    return unnamed_class(label)


def _name_of_source(source: Source, known: Classes) -> str:
    if isinstance(source, int):
        return unnamed_class(source)
    if not is_colour(source):
        label = known.label_of(source)
        return known.names[label - 1] if label else source
    for name, colour in zip(known.names, known.colours, strict=False):
        if colour.lower() == source:
            return name
    return _COLOUR_NAMES.get(source, f"colour {source}")


def is_made_up(name: str) -> bool:
    """Say whether a class is merely called after its number or its colour."""
    is_number = isinstance(source_of_name(name), int)
    return is_number or name in _COLOUR_NAMES.values() or name.startswith("colour #")


def _renaming(names: list[str], in_order: Sequence[str], fixed: set[str]) -> dict[str, str]:
    """Match the user's names to the classes that have them, and deal out the rest in order."""
    wanted = {name.casefold(): name for name in in_order}
    renamed = {name: wanted.pop(name.casefold()) for name in names if name.casefold() in wanted}
    others = [name for name in names if name not in renamed and name not in fixed]
    return renamed | dict(zip(others, wanted.values(), strict=False))
