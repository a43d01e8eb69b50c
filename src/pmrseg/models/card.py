"""The card in a model file's header: all that is needed to use the weights, and to credit them."""

import math
from typing import Annotated, Literal
from uuid import uuid4

from pydantic import ConfigDict, Field, PositiveFloat

from pmrseg.core.classes import MAX_CLASSES, Colour
from pmrseg.core.errors import ModelError
from pmrseg.core.record import Record
from pmrseg.imaging.reslicing import Orientation

FORMAT_VERSION = 3
OWN_DATA = "own"  # the name of a user's images among the training data
VALIDATION_PREFIX = "held-back "  # in front of that name, for a score on validation cases
IMAGE_FEATURES = 19
SMALLEST_ZOOM, LARGEST_ZOOM = 0.02, 4.0


class _Stored(Record):
    """A record in which a field may be stored under another key, its alias."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class PMRNetSpec(Record):
    """The size of a PMR-Net."""

    kind: Literal["pmrnet"] = "pmrnet"
    layers: int = Field(default=4, ge=2, le=8)
    branches: int = Field(default=3, ge=1, le=6)
    width: int = Field(default=8, ge=1, le=512)
    patch: int = Field(default=1, ge=1, le=8)


class PolyResNetSpec(Record):
    """The size of a PolyRes-Net."""

    kind: Literal["polyresnet"] = "polyresnet"
    layers: int = Field(default=5, ge=2, le=8)
    width: int = Field(default=8, ge=1, le=512)
    patch: int = Field(default=1, ge=1, le=8)


type NetworkSpec = Annotated[PMRNetSpec | PolyResNetSpec, Field(discriminator="kind")]


class Preprocessing(_Stored):
    """The model's input: how an image is prepared, in training and in prediction alike."""

    colour: Literal["rgb", "grey"] = "rgb"
    # "standard": each channel to mean 0, deviation 1. "range": all channels together to 0..1.
    # "clahe": "range", then local histogram equalisation.
    # "relative": each channel as a share of its mean, which keeps a faint mark faint.
    # "hounsfield": a fixed window of CT's own units.
    intensity: Literal["standard", "range", "clahe", "relative", "hounsfield"] = "standard"
    # Whether the planes of a stack share their statistics, or each has its own, as suits frames
    # that a camera exposed one by one.
    statistics: Literal["case", "plane"] = "case"
    # The anatomical plane that the network knows. A volume in another is resliced to it.
    plane: Orientation | None = None
    # Turn a bright-field image into its negative, so that objects are always the bright part.
    dark_background: bool = False
    negative: bool = False  # turn every image into its negative
    # The working scale: the lit field's longer side is brought to this many pixels.
    # None keeps the image's own pixels.
    field_px: int | None = Field(default=None, ge=16, le=8192)
    # "trimmed" leaves out flat margins. "square" then brings both sides to `field_px`.
    framing: Literal["whole", "trimmed", "square"] = "whole"
    # Without `field_px`, the image is resized by this, to suit the size of its objects.
    zoom: float = Field(default=1, ge=SMALLEST_ZOOM, le=LARGEST_ZOOM)
    # Test-time augmentation: average over 4 flips, or over those and 4 quarter turns.
    tta_views: Literal[1, 4, 8] = Field(default=1, alias="views")

    @property
    def units(self) -> Literal["HU", "any"]:
        """The unit that an image's values are converted to before the network sees them."""
        return "HU" if self.intensity == "hounsfield" else "any"

    def describe(self) -> str:
        """Say in plain words what the network is given."""
        parts = [f"2D {self.plane} slices" if self.plane else "2D images"]
        parts.append("in grey" if self.colour == "grey" else "in colour or grey")
        if self.units == "HU":
            parts.append("in Hounsfield units")
        elif self.statistics == "case":
            parts.append("normalised over the whole case")
        else:
            parts.append("normalised plane by plane")
        if self.field_px:
            parts.append(f"resized to {self.field_px} px across")
        elif self.zoom != 1:
            parts.append(f"resized by {self.zoom:.2g}")
        else:
            parts.append("at their own size")
        return ", ".join(parts)


class Domain(_Stored):
    """A kind of picture, as the means and deviations of its image features."""

    means: tuple[float, ...] = Field(
        min_length=IMAGE_FEATURES, max_length=IMAGE_FEATURES, alias="centre"
    )
    deviations: tuple[PositiveFloat, ...] = Field(
        min_length=IMAGE_FEATURES, max_length=IMAGE_FEATURES, alias="spread"
    )


class DataSource(Record):
    """A set of images that a model was trained on."""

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
    """How long a model was trained."""

    steps: int
    seconds: float


class ModelCard(_Stored):
    """What a model is. People share model files, so it holds no file name, path or patient tag."""

    format_version: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    pmrseg_version: str = ""  # of the program that wrote the file
    id: str = Field(default_factory=lambda: uuid4().hex)
    parent: str | None = None  # the id of the model that this one was fine-tuned from
    purpose: str = ""
    network: NetworkSpec
    classes: tuple[str, ...] = Field(min_length=1, max_length=MAX_CLASSES)  # labels 1, 2, ...
    colours: tuple[Colour, ...] = ()
    preprocessing: Preprocessing = Preprocessing()
    drops_specks: bool = False  # see inference.postprocessing
    # For a model without a working scale: how wide its typical object is, in the image's pixels.
    object_px: PositiveFloat | None = None
    domains: tuple[Domain, ...] = Field(default=(), alias="looks")  # of its training images
    training_data: tuple[DataSource, ...] = ()
    # Codes for a user's images and patients, so that no round is judged on what an earlier one
    # learned. See masks.example.Identity.
    training_images: tuple[str, ...] = Field(default=(), alias="learned")
    training_patients: tuple[str, ...] = ()
    validation_images: tuple[str, ...] = Field(default=(), alias="held_back")
    has_unlisted_images: bool = False  # it learned from a user's images before cards listed them
    training: TrainingRun | None = None
    scores: tuple[Score, ...] = ()
    terms: str = ""

    def with_training_data(self, source: DataSource) -> ModelCard:
        """Copy the card, with one more set of images among its training data."""
        return self.model_copy(update={"training_data": (*self.training_data, source)})

    def with_preprocessing(self, **changes: object) -> ModelCard:
        """Copy the card, with some fields of its preprocessing changed."""
        settings = self.preprocessing.model_copy(update=changes)
        return self.model_copy(update={"preprocessing": settings})

    def for_objects_of(self, pixels: float | None) -> ModelCard:
        """Copy the card, for images whose objects are this many pixels wide, if that is given."""
        if pixels is None or pixels == self.object_px:
            return self
        if self.object_px is None:
            raise ModelError("This model sets its own scale, so it takes no object size.")
        least, most = self.object_sizes()
        if not least <= pixels <= most:
            raise ModelError(f"The object size must be {least} to {most} pixels, not {pixels:g}.")
        zoomed = self.with_preprocessing(zoom=self.preprocessing.zoom * self.object_px / pixels)
        return zoomed.model_copy(update={"object_px": pixels})

    def object_sizes(self) -> tuple[int, int]:
        """Give the least and the largest width that `for_objects_of` takes."""
        seen = (self.object_px or 0) * self.preprocessing.zoom
        return math.ceil(seen / LARGEST_ZOOM), math.floor(seen / SMALLEST_ZOOM)

    def summary(self) -> str:
        """Say what a person needs in order to choose a model, in two or three lines."""
        dice = {score.test_set.removeprefix(VALIDATION_PREFIX): score.dice for score in self.scores}
        sources = []
        for name in dict.fromkeys(source.name for source in self.training_data):
            sources.append(f"{name} (Dice {dice[name]:.2f})" if name in dice else name)
        learned = f"Learned from {', '.join(sources)} images" if sources else ""
        parts = (self.purpose, learned, self.terms)
        return " ".join(part.rstrip(".") + "." for part in parts if part)

    def describe(self) -> list[tuple[str, str]]:
        """Put the whole card in plain words, as pairs of a heading and its text."""
        scores = [
            f"{score.test_set} Dice {score.dice:.3f}, IoU {score.iou:.3f}" for score in self.scores
        ]
        sources = []
        for source in self.training_data:
            credit = f" ({source.credit})" if source.credit else ""
            sources.append(f"{source.images} {source.name} images{credit}")
        rows = [
            ("For", self.purpose),
            ("Marks", ", ".join(self.classes)),
            ("Input", self.preprocessing.describe()),
            ("Network", _describe_network(self.network)),
            ("Test scores", "; ".join(scores) or "not measured"),
            ("Learned from", ", ".join(sources)),
            ("Terms", self.terms),
        ]
        return [(heading, text) for heading, text in rows if text]


def _describe_network(network: NetworkSpec) -> str:
    size = f"{network.layers} layers, width {network.width}"
    if network.patch > 1:
        size += f", {network.patch} px patches"
    if isinstance(network, PMRNetSpec):
        return f"PMR-Net, {size}, {network.branches} branches"
    return f"PolyRes-Net, {size}"
