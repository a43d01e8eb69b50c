"""Classes: the named, coloured structures that a mask marks."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from pmrseg.core.errors import ModelError, explained
from pmrseg.core.record import Record

MAX_CLASSES = 32  # of a model
MAX_PROJECT_CLASSES = 254
# Label 1 comes first: cyan stands out on red or grey tissue, to colour-blind eyes too.
LABEL_COLOURS = (
    "#00e5ff", "#ffea00", "#e040fb", "#00e676", "#ff6e40", "#448aff",
    "#b2ff59", "#8c9eff", "#ff80ab", "#ffd180", "#a7ffeb", "#ea80fc",
)  # fmt: skip
type Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9a-fA-F]{6}$")]
type _Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Classes(Record):
    """Classes in the order of the labels 1, 2, ... that stand for them in one file or project.

    A class is known by its name. Its label means nothing outside this list.
    """

    names: tuple[_Name, ...] = Field(default=(), max_length=MAX_PROJECT_CLASSES)
    colours: tuple[Colour, ...] = ()  # of the first so many; the rest get LABEL_COLOURS

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len(set(self.names)) < len(self.names):
            raise ValueError("two classes have the same name")
        return self

    @classmethod
    def named(cls, names: Sequence[str]) -> Self:
        """Make classes from a user's names, or raise ModelError if those will not do."""
        with explained(ModelError, "Those names will not do for classes"):
            return cls.model_validate({"names": names})

    def colour(self, label: int) -> str:
        """Return the colour of a label, as "#rrggbb"."""
        own = self.colours[label - 1 : label]
        return own[0] if own else LABEL_COLOURS[(label - 1) % len(LABEL_COLOURS)]

    def label_of(self, name: str) -> int | None:
        """Return the label of the class with this name, in any letter case, if there is one."""
        if name in self.names:
            return self.names.index(name) + 1
        for label, own in enumerate(self.names, start=1):
            if own.casefold() == name.strip().casefold():
                return label
        return None

    def including(self, other: Classes) -> Classes:
        """Return these classes, followed by those of `other` that they lack.

        An added class keeps a colour that was chosen for it, unless that colour is taken.
        """
        names = list(self.names)
        colours = [self.colour(label) for label in range(1, len(names) + 1)]
        for index, name in enumerate(other.names):
            if self.label_of(name) is None:
                names.append(name)
                choices = [*other.colours[index : index + 1], self.colour(len(names))]
                colours.append(_unused_colour(choices, colours))
        if len(names) == len(self.names):
            return self
        with explained(ModelError, f"A project holds at most {MAX_PROJECT_CLASSES} classes"):
            return Classes(names=tuple(names), colours=tuple(colours))

    def shares_a_name(self, other: Classes) -> bool:
        """Return whether any class is in both lists, which are then about the same task."""
        return any(self.label_of(name) for name in other.names)

    def including_related(self, other: Classes) -> Classes:
        """Add the classes that these lack, unless the two lists share no name."""
        if self.names and not self.shares_a_name(other):
            return self
        return self.including(other)


def _unused_colour(choices: list[str], taken: list[str]) -> str:
    unused = [colour for colour in (*choices, *LABEL_COLOURS) if colour not in taken]
    return unused[0] if unused else choices[0]


def unnamed_class(label: int) -> str:
    """Return what a label is called until somebody names it."""
    return f"class {label}"


def class_names(known: tuple[str, ...], count: int) -> tuple[str, ...]:
    """Return the known names, followed by made-up ones for the labels up to `count`."""
    return (*known, *map(unnamed_class, range(len(known) + 1, count + 1)))
