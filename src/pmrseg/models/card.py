"""The card in a model file's header: all that is needed to use the weights, and to credit them."""

import math
from typing import Annotated, Literal
from uuid import uuid4

from pydantic import Field, PositiveFloat

from pmrseg.core.classes import MAX_CLASSES, Colour
from pmrseg.core.errors import ModelError
from pmrseg.core.record import Record

FORMAT_VERSION = 2
OWN, HELD_BACK = "own", "held-back "  # in the names of a user's data
TRAITS = 19
_ZOOMS = (0.02, 4.0)


class PMRNetSpec(Record):
    kind: Literal["pmrnet"] = "pmrnet"
    layers: int = Field(default=4, ge=2, le=8)
    branches: int = Field(default=3, ge=1, le=6)
    width: int = Field(default=8, ge=1, le=512)
    patch: int = Field(default=1, ge=1, le=8)


class PolyResNetSpec(Record):
    kind: Literal["polyresnet"] = "polyresnet"
    layers: int = Field(default=5, ge=2, le=8)
    width: int = Field(default=8, ge=1, le=512)
    patch: int = Field(default=1, ge=1, le=8)


type NetworkSpec = Annotated[PMRNetSpec | PolyResNetSpec, Field(discriminator="kind")]


class Preprocessing(Record):
    """How an image becomes the network's input, in training and in prediction alike."""

    colour: Literal["rgb", "grey"] = "rgb"
    # "standard": each channel to mean 0, deviation 1. "range": all channels together to 0..1.
    # "clahe": "range", then local histogram equalisation.
    # "relative": each channel as a share of its mean, which keeps a faint mark faint.
    # "hounsfield": a fixed window of CT's own units.
    intensity: Literal["standard", "range", "clahe", "relative", "hounsfield"] = "standard"
    # Turn a bright-field image into its negative, so that objects are always the bright part.
    dark_background: bool = False
    negative: bool = False  # turn every image into its negative
    # The working scale: the lit field's longer side is brought to this many pixels.
    # None keeps the image's own pixels.
    field_px: int | None = Field(default=None, ge=16, le=8192)
    # "trimmed" leaves out flat margins. "square" then brings both sides to `field_px`.
    framing: Literal["whole", "trimmed", "square"] = "whole"
    # Without `field_px`, the image is resized by this, to suit the size of its objects.
    zoom: float = Field(default=1, ge=_ZOOMS[0], le=_ZOOMS[1])
    # Average the logits over the image's 4 mirrorings, or its 8 mirrorings and quarter turns.
    views: Literal[1, 4, 8] = 1


class Look(Record):
    """A kind of picture, as the means and deviations of its traits."""

    centre: tuple[float, ...] = Field(min_length=TRAITS, max_length=TRAITS)
    spread: tuple[PositiveFloat, ...] = Field(min_length=TRAITS, max_length=TRAITS)


class DataSource(Record):
    name: str
    images: int
    credit: str = ""
    terms: str = ""


class Score(Record):
    """Means over the images of a test set that the weights never saw."""

    test_set: str
    images: int
    dice: float
    iou: float


class TrainingRun(Record):
    steps: int
    seconds: float


class ModelCard(Record):
    """People share model files, so a card holds no file name, path or patient tag."""

    format_version: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    id: str = Field(default_factory=lambda: uuid4().hex)
    parent: str | None = None  # the id of the model that this one was fine-tuned from
    purpose: str = ""
    network: NetworkSpec
    classes: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)  # labels 1, 2, ...
    colours: tuple[Colour, ...] = ()
    preprocessing: Preprocessing = Preprocessing()
    # For a model without a working scale: how wide its typical object is, in the image's pixels.
    object_px: PositiveFloat | None = None
    looks: tuple[Look, ...] = ()  # of the images that it learned from
    training_data: tuple[DataSource, ...] = ()
    # Checksums of a user's images, so that no round is judged on what an earlier one learned.
    learned: tuple[str, ...] = ()
    held_back: tuple[str, ...] = ()
    training: TrainingRun | None = None
    scores: tuple[Score, ...] = ()
    terms: str = ""

    def having_learned(self, source: DataSource) -> ModelCard:
        return self.model_copy(update={"training_data": (*self.training_data, source)})

    def for_objects_of(self, pixels: float | None) -> ModelCard:
        """The same model, for images whose objects are this wide. None changes nothing."""
        if pixels is None or pixels == self.object_px:
            return self
        if self.object_px is None:
            raise ModelError("This model sets its own scale, so it takes no object size.")
        least, most = self.object_sizes()
        if not least <= pixels <= most:
            raise ModelError(f"The object size must be {least} to {most} pixels, not {pixels:g}.")
        zoom = self.preprocessing.zoom * self.object_px / pixels
        settings = self.preprocessing.model_copy(update={"zoom": zoom})
        return self.model_copy(update={"preprocessing": settings, "object_px": pixels})

    def object_sizes(self) -> tuple[int, int]:
        """The least and the largest width that `for_objects_of` takes."""
        seen = (self.object_px or 0) * self.preprocessing.zoom
        return math.ceil(seen / _ZOOMS[1]), math.floor(seen / _ZOOMS[0])

    def summary(self) -> str:
        """What a person needs in order to choose a model, in two or three lines."""
        scores = {s.test_set.removeprefix(HELD_BACK): f" (Dice {s.dice:.2f})" for s in self.scores}
        names = dict.fromkeys(source.name for source in self.training_data)
        sources = ", ".join(name + scores.get(name, "") for name in names)
        parts = (self.purpose, sources and f"Learned from {sources} images", self.terms)
        return " ".join(part.rstrip(".") + "." for part in parts if part)

    def describe(self) -> list[tuple[str, str]]:
        """The card in plain words, as (heading, text)."""
        network = self.network
        size = f"{network.layers} layers, width {network.width}"
        size += f", {network.patch} px patches" * (network.patch > 1)
        scores = [
            f"{score.test_set} Dice {score.dice:.3f}, IoU {score.iou:.3f}" for score in self.scores
        ]
        sources = [
            f"{source.images} {source.name} images" + f" ({source.credit})" * bool(source.credit)
            for source in self.training_data
        ]
        rows = [
            ("For", self.purpose),
            ("Marks", ", ".join(self.classes)),
            (
                "Network",
                f"PMR-Net, {size}, {network.branches} branches"
                if isinstance(network, PMRNetSpec)
                else f"PolyRes-Net, {size}",
            ),
            ("Test scores", "; ".join(scores) or "not measured"),
            ("Learned from", ", ".join(sources)),
            ("Terms", self.terms),
        ]
        return [(heading, text) for heading, text in rows if text]
