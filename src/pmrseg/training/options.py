"""Training options, shared by every entry point, and the presets."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pmrseg.core.record import Record


class Augmentation(Record):
    """The random changes of a training crop. Each number is the largest change of its kind."""

    upright: bool = False  # no flips, and only slight turns
    warp_chance: float = Field(default=0, ge=0, le=1)  # how often a crop is rotated and zoomed
    zoom: float = Field(default=1, ge=1, le=4)
    stretch: float = Field(default=1, ge=1, le=2)  # of one axis against the other
    overhang: float = Field(default=0, ge=0, le=0.5)  # how much of a crop may lie off the image
    hue: float = Field(default=0, ge=0, le=0.5)  # in turns
    saturation: float = Field(default=1, ge=1)
    gain: float = Field(default=1, ge=1)
    offset: float = Field(default=0, ge=0)  # this, tint and noise: in the image's deviations
    tint: float = Field(default=0, ge=0)  # an offset of each channel by itself
    gamma: float = Field(default=1, ge=1)
    blur_px: float = Field(default=0, ge=0, le=2)
    noise: float = Field(default=0, ge=0)


class TrainingOptions(Record):
    """How a network is trained.

    Parameters
    ----------
    seconds, steps, epochs : optional
        The budget. Training ends at the first that is reached, and at least one must be given.
        An epoch draws as many crops as the set has planes.
    batch : int
        The number of crops in a step.
    crop_px : int
        The side of a crop, in pixels at the model's working scale.
    focus : float
        The share of crops, from 0 to 1, that are taken at a correction or an object.
    loss : {"bce+dice", "weighted-bce"}
        PMR-Net's loss, or PolyRes-Net's.
    dice_by_crop : bool
        Take the Dice loss of each crop, so that a small object counts as much as a large one.
    optimiser : {"muon", "adam"}
        With Muon, AdamW trains the biases and the norms.
    learning_rate : float
        The highest learning rate of the schedule.
    adaptive_rate : bool
        In fine-tuning, lower the learning rate for a model that does well already.
    frozen_norms : bool
        Keep the batch norms' statistics as they are.
    weight_decay : float
        The optimiser's weight decay.
    schedule : {"one-cycle", "constant", "warm-restarts"}
        How the learning rate changes over the budget.
    augmentation : Augmentation
        The largest random changes of each crop.
    seed : int
        The seed of the initial weights and of the crops.
    """

    seconds: float | None = Field(default=None, gt=0)
    steps: int | None = Field(default=None, gt=0)
    epochs: int | None = Field(default=None, gt=0)
    batch: int = Field(default=4, ge=2)
    crop_px: int = Field(default=128, ge=16)
    focus: float = Field(default=0, ge=0, le=1)
    loss: Literal["bce+dice", "weighted-bce"] = "bce+dice"
    dice_by_crop: bool = False
    optimiser: Literal["muon", "adam"] = "muon"
    learning_rate: float = Field(default=8e-3, gt=0)
    adaptive_rate: bool = False
    frozen_norms: bool = False
    weight_decay: float = Field(default=0.03, ge=0)
    schedule: Literal["one-cycle", "constant", "warm-restarts"] = "one-cycle"
    augmentation: Augmentation = Augmentation(
        warp_chance=0.5,
        zoom=1.35,
        hue=0.04,
        saturation=1.5,
        gain=1.4,
        offset=0.3,
        gamma=1.25,
        blur_px=1.0,
        noise=0.1,
    )
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if not (self.seconds or self.steps or self.epochs):
            raise ValueError("give seconds, steps or epochs")
        return self

    def lasting(self, seconds: float) -> TrainingOptions:
        """Copy the options, with a budget of `seconds` as their only end."""
        end = {"seconds": seconds, "steps": None, "epochs": None}
        return TrainingOptions.model_validate(self.model_dump() | end)


FINETUNE = TrainingOptions(seconds=60, learning_rate=1e-2, adaptive_rate=True, focus=0.4)

PRESETS = {
    "fast": TrainingOptions(seconds=900),
    "pmrnet-paper": TrainingOptions(
        epochs=150 * 8,  # the paper's 150 epochs are over a set that is augmented eightfold
        crop_px=512,
        optimiser="adam",
        learning_rate=1e-4,
        weight_decay=1e-5,
        schedule="constant",
        augmentation=Augmentation(hue=0.08, saturation=1.3, gain=1.2),
    ),
    "polyresnet-paper": TrainingOptions(
        epochs=150,
        crop_px=256,
        loss="weighted-bce",
        optimiser="adam",
        learning_rate=1e-3,
        weight_decay=0,
        schedule="warm-restarts",
        augmentation=Augmentation(warp_chance=1, zoom=1.2, noise=0.1),
    ),
}
