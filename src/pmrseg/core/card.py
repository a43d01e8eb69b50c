"""The card in a model file's header: all that is needed to use the weights, and to credit them."""

from typing import Annotated, Literal
from uuid import uuid4

from pydantic import Field

from pmrseg.core.record import Record

FORMAT_VERSION = 1
MAX_CLASSES = 32


class PMRNetSpec(Record):
    kind: Literal["pmrnet"] = "pmrnet"
    layers: int = Field(default=4, ge=2, le=8)
    branches: int = Field(default=3, ge=1, le=6)
    width: int = Field(default=8, ge=1, le=512)


class PolyResNetSpec(Record):
    kind: Literal["polyresnet"] = "polyresnet"
    layers: int = Field(default=5, ge=2, le=8)
    width: int = Field(default=8, ge=1, le=512)


NetworkSpec = Annotated[PMRNetSpec | PolyResNetSpec, Field(discriminator="kind")]


class Preprocessing(Record):
    """How an image becomes the network's input, in training and in prediction alike."""

    colour: Literal["rgb", "grey"] = "rgb"
    # "standard": each channel to mean 0, deviation 1. "range": all channels together to 0..1.
    # "clahe": "range", then local histogram equalisation.
    intensity: Literal["standard", "range", "clahe"] = "standard"
    # Turn a bright-field image into its negative, so that objects are always the bright part.
    dark_background: bool = False
    # The working scale: the lit field's longer side is brought to this many pixels.
    # None keeps the image's own pixels.
    field_px: int | None = Field(default=None, ge=16, le=8192)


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
    preprocessing: Preprocessing = Preprocessing()
    training_data: tuple[DataSource, ...] = ()
    training: TrainingRun | None = None
    scores: tuple[Score, ...] = ()
    terms: str = ""

    def having_learned(self, source: DataSource) -> "ModelCard":
        return self.model_copy(update={"training_data": (*self.training_data, source)})

    def describe(self) -> list[tuple[str, str]]:
        """The card in plain words, as (heading, text)."""
        network = self.network
        size = f"{network.layers} layers, width {network.width}"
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
