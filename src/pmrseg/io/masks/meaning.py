"""What a mask file says about its own numbers."""

import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self
from xml.etree import ElementTree

import numpy as np
from PIL import ImageColor
from pydantic import ConfigDict, Field

from pmrseg.core.classes import Colour
from pmrseg.core.record import Record
from pmrseg.masks.labels import LabelKind

# What marks one class throughout a set of masks: a number, a colour as "#rrggbb", or a name.
type Source = int | str

_UNNAMED = re.compile(r"class ([1-9][0-9]{0,8})")
_COLOUR = re.compile(r"#[0-9a-f]{6}")


class StatedClass(Record):
    """One class, with the number that stands for it in a file."""

    model_config = ConfigDict(extra="ignore")

    value: Annotated[int, Field(ge=1, lt=2**63)]
    name: Annotated[str, Field(pattern=r"\S")]
    colour: Colour | None = None


class Meaning(Record):
    """The classes of a mask. Where its numbers count objects, it has their one class."""

    model_config = ConfigDict(extra="ignore")

    pmrseg_mask: Literal[1] = 1
    kind: LabelKind | None = "classes"  # None if whoever wrote the mask did not say
    classes: tuple[StatedClass, ...] = ()

    def as_comment(self) -> str:
        """Give the ASCII text that a PNG, a TIFF or a NIfTI file carries."""
        return self.as_json().decode()

    @classmethod
    def from_comment(cls, comment: str | bytes) -> Self | None:
        """Read our own comment, or the table of labels that TotalSegmentator writes."""
        try:
            if comment[:1] in ("<", b"<"):
                return cls._from_label_table(ElementTree.fromstring(comment))
            content = json.loads(comment)
            return cls.model_validate(content) if "pmrseg_mask" in content else None
        except ValueError, TypeError, KeyError, RecursionError, ElementTree.ParseError:
            return None  # it is some other program's comment

    @classmethod
    def _from_label_table(cls, root: ElementTree.Element) -> Self | None:
        classes = []
        for label in root.iterfind(".//LabelTable/Label"):
            value = int(label.attrib["Key"])
            if value > 0:
                classes.append(StatedClass(value=value, name=(label.text or "").strip()))
        return cls(classes=tuple(classes)) if classes else None


@dataclass(frozen=True)
class Encoding:
    """How to tell what a file's values stand for."""

    meaning: Meaning | None = None  # None for a foreign mask that says nothing
    is_colour: bool = False  # each value is red + 256 green + 65536 blue
    palette: dict[int, int] = field(default_factory=dict)  # each value's colour, packed likewise
    has_fractions: bool = False  # its values ran from 0 to 1, and now run to 255

    def sources(self, values: list[int], by_palette: bool = False) -> dict[int, Source]:
        """Give what each stored value is known by, beginning with the stated classes."""
        sources: dict[int, Source] = {}
        if self.meaning and self.meaning.kind != "instances":
            sources = {each.value: source_of_name(each.name) for each in self.meaning.classes}
        for value in values:
            if self.is_colour:
                sources[value] = source_of_colour(value)
            elif by_palette and value in self.palette:
                sources[value] = source_of_colour(self.palette[value])
            else:
                sources.setdefault(value, value)
        return sources


@dataclass(frozen=True)
class StoredMask:
    """A file's own numbers, on the grid of its image."""

    values: np.ndarray
    encoding: Encoding = field(default_factory=Encoding)
    warnings: tuple[str, ...] = ()
    parents: dict[str, str] = field(default_factory=dict)  # the segment that holds all of another


def source_of_name(name: str) -> Source:
    """Take a made-up name such as "class 3" for the number that it is."""
    unnamed = _UNNAMED.fullmatch(name)
    return int(unnamed[1]) if unnamed else name.strip()


def source_of_colour(packed: int) -> Source:
    """Name a packed colour. A grey is its number, as it would be in a grey file."""
    red, green, blue = unpacked(packed)
    return red if red == green == blue else hex_colour(red, green, blue)


def is_colour(source: Source) -> bool:
    """Say whether a source is a colour."""
    return isinstance(source, str) and bool(_COLOUR.fullmatch(source))


def rgb_of(source: Source) -> tuple[int, ...]:
    """Give the red, green and blue of a colour or of a grey number."""
    return ImageColor.getrgb(source) if isinstance(source, str) else (source,) * 3


def hex_colour(red: float, green: float, blue: float) -> str:
    """Spell a colour whose parts run from 0 to 255 as "#rrggbb"."""
    return "#" + bytes(round(min(max(part, 0), 255)) for part in (red, green, blue)).hex()


def packed(colours: np.ndarray) -> np.ndarray:
    """Make one number of each of some (..., 3) 8-bit colours."""
    return np.asarray(colours.astype(np.uint32) @ np.array([1, 2**8, 2**16], np.uint32))


def unpacked[T: (int, np.ndarray)](colour: T) -> tuple[T, T, T]:
    """Give the red, green and blue of a packed colour, or of an array of them."""
    return colour & 255, colour >> 8 & 255, colour >> 16
