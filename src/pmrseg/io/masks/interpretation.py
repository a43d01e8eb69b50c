"""What the values in a set of masks mean, decided once for all of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError
from pmrseg.core.words import counted
from pmrseg.imaging.scan import Scan
from pmrseg.io.masks.census import Census, count_values
from pmrseg.io.masks.meaning import (
    Encoding,
    Source,
    StoredMask,
    source_of_name,
)
from pmrseg.io.masks.naming import OBJECTS
from pmrseg.io.masks.soft_edges import distance, sharpened
from pmrseg.io.masks.stored import read_stored_mask
from pmrseg.masks.example import IGNORE_LABEL
from pmrseg.masks.labels import LabelKind

type Role = Literal["class", "background", "ignore"]

_MOST_NAMED = 8  # in a description
_LARGEST_TABLE = 2**20


@dataclass(frozen=True)
class MaskOptions:
    """What you know about a set of masks. Whatever is left out is worked out from the masks.

    Attributes
    ----------
    kind : {"classes", "instances"}, optional
        Whether the numbers stand for classes, or count the objects of one class.
    values : mapping, optional
        From a number, a colour as "#rrggbb" or a segment's name, to the name of its class,
        "background" or "ignore". What is ignored is neither trained on nor measured.
    edges : {"soft", "hard"}, optional
        Whether the masks were smoothed, so that values between the classes' own are blends.
    names : sequence of str, optional
        The names of labels 1, 2, ...
    """

    kind: LabelKind | None = None
    values: Mapping[Source, str] = field(default_factory=dict)
    edges: Literal["soft", "hard"] | None = None
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.kind not in (None, "classes", "instances"):
            raise ImageError(f"Labels are 'classes' or 'instances', not '{self.kind}'.")
        if self.edges not in (None, "soft", "hard"):
            raise ImageError(f"Edges are 'soft' or 'hard', not '{self.edges}'.")
        if not all(name.strip() for name in self.values.values()):
            raise ImageError("A value needs a class's name, 'background' or 'ignore'.")

    @classmethod
    def of(cls, labels: MaskOptions | LabelKind | None, names: Sequence[str] = ()) -> MaskOptions:
        """Make the options from either form that the functions take."""
        labels = labels if isinstance(labels, MaskOptions) else cls(labels)
        return replace(labels, names=Classes.named(names or labels.names).names)


@dataclass(frozen=True)
class Entry:
    """How one number, colour or segment is read."""

    source: Source
    role: Role
    name: str = ""  # of its class
    colour: str | None = field(default=None, compare=False)
    pixels: int = field(default=0, compare=False)  # over all the masks that were looked at


@dataclass(frozen=True)
class ImportedMask:
    """A mask from a file, on its image's grid.

    Attributes
    ----------
    labels : ndarray
        0 for the background, and otherwise the label of a class or the number of an object.
    classes : Classes
        Its `names` and `colours` are those of labels 1, 2, ..., or of the objects' one class.
    instances : bool
        Whether the numbers count objects.
    ignored : ndarray of bool, or None
        The pixels that nobody labelled. They are 0 in `labels`.
    warnings : tuple of str
        What the user should know, such as how many voxels two segments shared.
    parents : dict of str to str
        For a class whose segment lay wholly inside another's, the name of that other class.
    """

    labels: np.ndarray
    classes: Classes
    instances: bool
    ignored: np.ndarray | None = None
    warnings: tuple[str, ...] = ()
    parents: dict[str, str] = field(default_factory=dict)

    def class_labels(self, classes: Classes) -> np.ndarray:
        """Give uint8 labels as `classes` numbers them, with IGNORE_LABEL for what is ignored."""
        table = np.array([0, *(classes.label_of(name) or 0 for name in self.classes.names)], "u1")
        if self.instances:
            labels = (self.labels != 0) * table[1]
        elif np.array_equal(table, np.arange(len(table))):
            labels = self.labels.astype(np.uint8)  # ten times as fast as looking them up
        else:
            labels = table[self.labels]
        if self.ignored is not None:
            labels[self.ignored] = IGNORE_LABEL
        return np.asarray(labels)


@dataclass(frozen=True)
class Decoder:
    """What must be settled before a file's values can be told apart."""

    asked_kind: LabelKind | None
    guessed_kind: LabelKind = "classes"  # of the files that do not state theirs
    by_palette: bool = False
    levels: tuple[Source, ...] = ()  # that soft edges blend

    def kind_of(self, encoding: Encoding) -> LabelKind:
        """Say whether one file's numbers are classes or objects."""
        stated = encoding.meaning.kind if encoding.meaning else None
        return self.asked_kind or stated or self.guessed_kind

    def is_blended(self, encoding: Encoding, highest: int) -> bool:
        """Say whether a file with this highest value has soft edges to be cut."""
        return bool(self.levels) and not encoding.meaning and highest > 1

    def count(self, census: Census, pixels: Counter[int]) -> Counter[Source]:
        """Add up some of a mask's pixels by their sources, with the stated classes first."""
        sources = census.encoding.sources(list(pixels), self.by_palette)
        is_blended = self.is_blended(census.encoding, max(census.pixels))
        counts: Counter[Source] = Counter()
        for value, source in sources.items():
            if is_blended:
                source = min(self.levels, key=lambda level: distance(level, sources[value]))
            counts[source] += pixels[value]
        return counts


@dataclass(frozen=True)
class Interpretation:
    """One reading of a whole set of masks.

    Attributes
    ----------
    kind : {"classes", "instances"}
        It is "instances" if the numbers of every mask count objects.
    entries : tuple of Entry
        What each number, colour or segment is taken for. Numbered objects share one entry.
    classes : Classes
        The classes of the whole set.
    is_stated : bool
        Whether every mask says what its numbers mean, so that nothing was guessed.
    """

    kind: LabelKind
    entries: tuple[Entry, ...]
    classes: Classes = field(compare=False)
    is_stated: bool
    decoder: Decoder

    @property
    def is_obvious(self) -> bool:
        """Whether the masks state their meaning, or are plainly one class on black."""
        if self.is_stated:
            return True
        if self.kind != "classes" or self.edges == "soft" or len(self.entries) > 2:
            return False
        black, marked = 0, 0
        for entry in self.entries:
            if entry.role == "class":
                marked += entry.pixels
            elif (entry.source, entry.role) == (0, "background"):
                black = entry.pixels
            else:
                return False
        return marked < black  # a class that fills most of the picture may be a white background

    @property
    def edges(self) -> Literal["soft", "hard"]:
        """Whether values between the classes' own are taken for blends."""
        return "soft" if self.decoder.levels else "hard"

    def read(self, mask: Case, scan: Scan) -> ImportedMask:
        """Read one of the set's masks."""
        return self.apply(self.read_stored(mask, scan))

    def read_stored(self, mask: Case, scan: Scan) -> StoredMask:
        """Read a mask's own numbers, in which a segment that is left out hides no other."""
        unused = {str(entry.source) for entry in self.entries if entry.role == "background"}
        return read_stored_mask(mask, scan, unused)

    def apply(self, stored: StoredMask) -> ImportedMask:
        """Turn a file's own numbers into labels."""
        values, encoding = stored.values, stored.encoding
        if self.decoder.is_blended(encoding, int(values.max())):
            values = sharpened(values, self.decoder.levels, encoding.is_colour)
        entries = {entry.source: entry for entry in self.entries}
        sources = encoding.sources(sorted(count_values(values)), self.decoder.by_palette)
        if encoding.meaning:
            sources.pop(0, None)
        roles = {v: entries[s].role if s in entries else "class" for v, s in sources.items()}
        marked = [value for value, role in roles.items() if role == "class"]
        unlabelled = [value for value, role in roles.items() if role == "ignore"]
        ignored = np.isin(values, unlabelled) if unlabelled else None

        def class_of(source: Source) -> int:
            if source not in entries:
                raise ImageError(f"The mask holds {source}, which it did not when it was checked.")
            return self.classes.label_of(entries[source].name) or 0

        if self.decoder.kind_of(encoding) == "classes":
            labels = _looked_up(values, {value: class_of(sources[value]) for value in marked})
            parents = {}
            for child, parent in stored.parents.items():
                names = [entries[source_of_name(name)].name for name in (child, parent)]
                if all(names) and names[0] != names[1]:
                    parents[names[0]] = names[1]
            return ImportedMask(labels, self.classes, False, ignored, stored.warnings, parents)

        label = class_of(objects_source(encoding))
        numbers = dict(zip(marked, marked, strict=True))
        if encoding.is_colour or not all(0 < value < _LARGEST_TABLE for value in marked):
            numbers = {value: number for number, value in enumerate(marked, start=1)}
        own = Classes(
            names=(self.classes.names[max(label, 1) - 1],), colours=(self.classes.colour(label),)
        )
        labels = _looked_up(values, numbers if label else {})
        return ImportedMask(labels, own, True, ignored, stored.warnings)

    def describe(self) -> str:
        """Say in a sentence or two how the masks are read."""
        names = self.classes.names
        if self.kind == "instances":
            taken = f"instances of {'one class' if len(names) == 1 else f'{len(names)} classes'}"
        else:
            taken = "one class" if len(names) == 1 else f"{len(names)} classes"
        details: list[str] = []
        for entry in self.entries:
            if entry.role == "ignore":
                details.insert(0, f"{entry.source} is ignored")
            elif entry.role == "background" and entry.source != 0:
                details.insert(0, f"{entry.source} is the background")
            elif entry.source in (entry.name, entry.name.removeprefix("colour "), OBJECTS):
                if not isinstance(source_of_name(entry.name), int):
                    details.append(entry.name)
            elif entry.role == "class" and entry.source != source_of_name(entry.name):
                details.append(f"{entry.source} is {entry.name}")
        if len(details) > _MOST_NAMED:
            details[_MOST_NAMED:] = [f"and {counted(len(details) - _MOST_NAMED, 'other')}"]
        text = f"The masks {'hold' if self.is_stated else 'were taken as'} {taken}"
        text += f" ({', '.join(details)})." if details else "."
        if self.edges == "soft":
            text += " Their soft edges were cut halfway."
        return text


def objects_source(encoding: Encoding) -> Source:
    """Give the source of the one class that a mask's objects belong to."""
    if encoding.meaning and len(encoding.meaning.classes) == 1:
        name = encoding.meaning.classes[0].name
        if isinstance(source_of_name(name), str):
            return name.strip()
    return OBJECTS


def _looked_up(values: np.ndarray, labels: Mapping[int, int]) -> np.ndarray:
    """Replace each value by its label, or by 0 if it has none."""
    dtype = np.min_scalar_type(max(labels.values(), default=0))
    result = np.zeros(values.shape, dtype)
    if not labels:
        return result
    keys = np.array(sorted(labels), values.dtype if max(labels) <= values.max() else np.int64)
    table = np.array([labels[key] for key in sorted(labels)], dtype)
    for plane in np.ndindex(values.shape[:-2]):
        candidates = values[plane] != 0 if 0 not in labels else np.ones(values.shape[-2:], bool)
        own = values[plane][candidates]
        places = np.searchsorted(keys, own).clip(0, len(keys) - 1)
        result[plane][candidates] = np.where(keys[places] == own, table[places], 0)
    return result
