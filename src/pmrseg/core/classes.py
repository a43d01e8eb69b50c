"""What labels 1, 2, ... stand for."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from pmrseg.core.errors import ModelError, explained
from pmrseg.core.record import Record

MAX_CLASSES = 32
# Label 1 comes first: cyan stands out on red or grey tissue, to colour-blind eyes too.
LABEL_COLOURS = (
    "#00e5ff", "#ffea00", "#e040fb", "#00e676", "#ff6e40", "#448aff",
    "#b2ff59", "#8c9eff", "#ff80ab", "#ffd180", "#a7ffeb", "#ea80fc",
)  # fmt: skip
type Colour = Annotated[str, StringConstraints(pattern=r"^#[0-9a-fA-F]{6}$")]
type _Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Classes(Record):
    names: tuple[_Name, ...] = Field(default=(), max_length=MAX_CLASSES)
    colours: tuple[Colour, ...] = ()  # of the first so many

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if len(set(self.names)) < len(self.names):
            raise ValueError("two classes have the same name")
        return self

    @classmethod
    def named(cls, names: Sequence[str]) -> Self:
        with explained(ModelError, "Those names will not do for classes"):
            return cls.model_validate({"names": names})

    def colour(self, label: int) -> str:
        own = self.colours[label - 1 : label]
        return own[0] if own else LABEL_COLOURS[(label - 1) % len(LABEL_COLOURS)]


def class_names(known: tuple[str, ...], count: int) -> tuple[str, ...]:
    return (*known, *(f"class {number}" for number in range(len(known) + 1, count + 1)))
