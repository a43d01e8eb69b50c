"""Deciding what a set of masks means, from what the files state, the user says, and a guess."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pmrseg.core.classes import MAX_CLASSES, MAX_PROJECT_CLASSES, Classes
from pmrseg.core.errors import ImageError
from pmrseg.io.masks import guessing
from pmrseg.io.masks.census import Census
from pmrseg.io.masks.interpretation import (
    Decoder,
    Entry,
    Interpretation,
    MaskOptions,
    Role,
    objects_source,
)
from pmrseg.io.masks.meaning import (
    Source,
    hex_colour,
    is_colour,
    source_of_name,
    unpacked,
)
from pmrseg.io.masks.naming import name_classes
from pmrseg.io.masks.soft_edges import levels_among
from pmrseg.masks.labels import LabelKind


def interpret(censuses: Sequence[Census], labels: MaskOptions, known: Classes) -> Interpretation:
    """Decide over all the masks, as one alone may lack a class or hold just two objects."""
    foreign = [census for census in censuses if not census.encoding.meaning]
    decoder = Decoder(labels.kind, by_palette=guessing.palettes_disagree(foreign))
    if labels.edges == "soft" or (labels.edges is None and guessing.edges_are_soft(foreign)):
        decoder = replace(decoder, levels=_levels(foreign))
    counts = [decoder.count(census, census.pixels) for census in censuses]
    chosen = _by_source(labels.values, set().union(*counts))
    roles = _roles(foreign, decoder, chosen)

    unsure = [
        (census, set(own) - set(roles))
        for census, own in zip(censuses, counts, strict=True)
        if not (census.encoding.meaning and census.encoding.meaning.kind)
    ]
    guess = guessing.kind_of_labels([own for _, own in unsure], [each for each, _ in unsure])
    decoder = replace(decoder, guessed_kind=guess)

    pixels: Counter[Source] = Counter()
    for census, own in zip(censuses, counts, strict=True):
        counts_objects = decoder.kind_of(census.encoding) == "instances"
        for source, count in own.items():
            is_object = counts_objects and source not in roles
            pixels[objects_source(census.encoding) if is_object else source] += count
        if counts_objects:
            pixels[objects_source(census.encoding)] += 0
    kinds = {decoder.kind_of(census.encoding) for census in censuses}
    entries, classes = _entries(pixels, roles, chosen, labels, known, censuses)
    kind: LabelKind = "instances" if kinds == {"instances"} else "classes"
    return Interpretation(kind, entries, classes, not unsure, decoder)


def _levels(foreign: Sequence[Census]) -> tuple[Source, ...]:
    flat: Counter[Source] = Counter()
    seen: set[Source] = {0}
    for census in foreign:
        sources = census.encoding.sources([*census.pixels, *census.texture.flat_values])
        seen.update(sources.values())
        for value in census.texture.flat_values:
            if value != 1:
                flat[sources[value]] += census.pixels[value]
    return levels_among(flat, sorted(seen, key=str))


def _by_source(values: Mapping[Source, str], present: set[Source]) -> dict[Source, str]:
    """Find the source that each of the user's keys means, however it is spelled."""
    by_text = {str(source).casefold(): source for source in present}
    return {
        by_text.get(str(key).strip().casefold(), key): name.strip() for key, name in values.items()
    }


def _roles(
    foreign: Sequence[Census], decoder: Decoder, chosen: Mapping[Source, str]
) -> dict[Source, Role]:
    """Find the sources that are no class."""
    counts = [decoder.count(census, census.pixels) for census in foreign]
    roles: dict[Source, Role] = {}
    for source in guessing.ignored_sources([set(own) for own in counts]):
        roles[source] = "ignore"
    for source, name in chosen.items():
        roles.pop(source, None)
        if name.casefold() == "ignore":
            roles[source] = "ignore"
        elif name.casefold() == "background":
            roles[source] = "background"

    pixels: Counter[Source] = Counter()
    border: Counter[Source] = Counter()
    for census, own in zip(foreign, counts, strict=True):
        pixels.update(own)
        border.update(decoder.count(census, census.border))
    for source, role in roles.items():
        if role == "ignore":
            del pixels[source], border[source]
    background = guessing.background_source(pixels, border)
    if background in chosen and background not in roles:  # the user says that it is a class
        background = 0
    if background not in chosen:
        roles[background] = "background"
    return roles


def _entries(
    pixels: Counter[Source],
    roles: Mapping[Source, Role],
    chosen: Mapping[Source, str],
    labels: MaskOptions,
    known: Classes,
    censuses: Sequence[Census],
) -> tuple[tuple[Entry, ...], Classes]:
    """Name the classes, and list how each source is read."""
    if all(census.encoding.meaning or 0 not in census.pixels for census in censuses):
        roles = {0: "background", **roles}
    marked = [source for source in pixels if source not in roles]
    if not marked and any(isinstance(source, int) and source < 0 for source in pixels):
        raise ImageError("The masks hold nothing but 0 and a negative number, which is no label.")
    keep_numbers = _numbers_are_labels(marked, roles, censuses)
    name_of, names = name_classes(marked, chosen, labels.names, known, keep_numbers)

    colours = _colours(censuses)
    colour_of: dict[str, str] = {}
    for source, name in name_of.items():
        colour = source if is_colour(source) else colours.get(source)
        if colour:
            colour_of.setdefault(name, str(colour))
    classes = Classes.named(names)
    every_colour = []
    for label, name in enumerate(classes.names, start=1):
        own = known.label_of(name)
        every_colour.append(
            known.colour(own) if own else colour_of.get(name, classes.colour(label))
        )
    if colour_of or known.names:
        classes = Classes(names=classes.names, colours=tuple(every_colour))

    entries = [
        Entry(source, roles[source], pixels=pixels[source])
        for source in sorted(set(pixels) & set(roles), key=str)
    ]
    for source, name in name_of.items():
        colour = classes.colour(classes.label_of(name) or 1)
        entries.append(Entry(source, "class", name, colour, pixels[source]))
    return tuple(entries), classes


def _numbers_are_labels(
    marked: Sequence[Source], roles: Mapping[Source, Role], censuses: Sequence[Census]
) -> bool:
    """Say whether numbers are labels as they stand, and not grey levels that mark classes."""
    numbers = {source for source in marked if isinstance(source, int)}
    if 0 in numbers or any(isinstance(each, int) and 0 < each <= MAX_CLASSES for each in roles):
        return False
    if all(census.encoding.meaning for census in censuses) or len(numbers) > MAX_CLASSES:
        return max(numbers, default=0) <= MAX_PROJECT_CLASSES
    for census in censuses:
        own = {value for value in census.pixels if value not in roles}
        is_small = max(own, default=0) <= MAX_CLASSES or census.is_anatomy
        if not (is_small or own in ({255}, {65535}) or census.encoding.meaning):
            return False
        if 255 in own and len(own) > 1 and not census.encoding.meaning:
            return False
    return max(numbers - {255, 65535}, default=0) <= MAX_PROJECT_CLASSES


def _colours(censuses: Sequence[Census]) -> dict[Source, str]:
    """Gather the colours that the files give their classes."""
    colours: dict[Source, str] = {}
    for census in censuses:
        encoding = census.encoding
        for index, colour in encoding.palette.items():
            if len(set(unpacked(colour))) > 1:
                colours.setdefault(index, hex_colour(*unpacked(colour)))
        for stated in encoding.meaning.classes if encoding.meaning else ():
            if stated.colour:
                colours.setdefault(source_of_name(stated.name), stated.colour)
    return colours
