"""The Python interface. See docs/command-line.md."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

from pmrseg.core.errors import ModelError, TrainingError, explained
from pmrseg.core.files import FileSet, PathLike, refuse_existing, require_writable
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.inference.acceleration.device import pick_device
from pmrseg.inference.evaluation import Evaluation, score
from pmrseg.inference.predictor import Model
from pmrseg.io.dataset import Dataset, NewLabels
from pmrseg.io.listing import list_cases
from pmrseg.io.masks.interpretation import MaskOptions
from pmrseg.masks.labels import LabelKind
from pmrseg.models.card import OWN_DATA, DataSource, ModelCard, Preprocessing
from pmrseg.models.library import ModelEntry, find_model
from pmrseg.models.model_file import check_name
from pmrseg.models.weights import load_network, save_network
from pmrseg.training.finetune.holdout import Split
from pmrseg.training.finetune.initialisation import new_network
from pmrseg.training.finetune.round import Round, check_class_count
from pmrseg.training.finetune.verdict import Verdict
from pmrseg.training.fit import fit
from pmrseg.training.options import FINETUNE, PRESETS, TrainingOptions

_FIRST_PIXELS = 2**27  # of a training set are read to settle its labels: about four CT volumes


@dataclass(frozen=True)
class Trained(ModelEntry):
    """A model file that was just written. It can be passed wherever a model's path can.

    Attributes
    ----------
    path : Path
        The file.
    card : ModelCard
        The model's classes, input and origin.
    dataset : Dataset
        What it was trained on. Its `unpaired` and `problems` name the files that were left out.
    verdict : Verdict or None
        How a fine-tuned model did against the one that it started from.
    """

    dataset: Dataset
    verdict: Verdict | None = None

    def __fspath__(self) -> str:
        return str(self.path)


def load_model(model: PathLike, device: str = "auto", *, object_size: float | None = None) -> Model:
    """Load a model, ready to predict.

    Parameters
    ----------
    model : str or path
        A model's name, or its file.
    device : {"auto", "cpu", "cuda", "mps"}, optional
        Where the network runs. If a GPU fails, the CPU takes over with a `GpuFull` warning.
    object_size : float, optional
        How many pixels wide a typical object is, if that is unlike the model's own.

    Returns
    -------
    Model
        Its `predict` turns an image into a mask.
    """
    entry = find_model(model).for_objects_of(object_size)
    return Model(load_network(entry), entry.card, pick_device(device))


def evaluate(
    model: PathLike,
    images: PathLike,
    masks: PathLike,
    *,
    labels: MaskOptions | LabelKind | None = None,
    object_size: float | None = None,
    device: str = "auto",
    on_progress: OnProgress = ignore_progress,
) -> Evaluation:
    """Score a model on the images that have a mask, each over the whole image.

    Parameters
    ----------
    model : str or path
        A model's name, or its file.
    images, masks : path
        The folders of the images and of their masks, which are paired by name.
    labels : MaskOptions or {"classes", "instances"}, optional
        What the masks' numbers mean. By default that is worked out from the masks.
    object_size : float, optional
        How many pixels wide a typical object is, if that is unlike the model's own.
    device : {"auto", "cpu", "cuda", "mps"}, optional
        Where the network runs. If a GPU fails, the CPU takes over with a `GpuFull` warning.
    on_progress : callable, optional
        It is given a `Progress` now and then, and may raise `Cancelled`.

    Returns
    -------
    Evaluation
        The scores of each case and of each class, and their means.
    """
    loaded = load_model(model, device, object_size=object_size)
    return score(loaded, _dataset(images, masks, labels), on_progress)


def finetune(
    model: PathLike,
    images: PathLike,
    masks: PathLike,
    out: PathLike,
    *,
    seconds: float | None = None,
    options: TrainingOptions = FINETUNE,
    classes: Sequence[str] = (),
    regions: PathLike | None = None,
    object_size: float | None = None,
    labels: MaskOptions | LabelKind | None = None,
    device: str = "auto",
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Trained:
    """Train a model further on your own masks, for a minute by default, and judge the result.

    Parameters
    ----------
    model : str or path
        A model's name, or its file.
    images, masks : path
        The folders of the images and of their masks, which are paired by name.
    out : path
        The model file to write, ending in .safetensors.
    seconds : float, optional
        How long to train. It takes the place of the budget in `options`.
    options : TrainingOptions, optional
        The loss, the schedule and the augmentation.
    classes : sequence of str, optional
        The names of labels 1, 2, ... They are matched to the model's classes by name.
    regions : path, optional
        A folder of masks that each mark the only part of an image to learn from.
    object_size : float, optional
        How many pixels wide a typical object is, if that is unlike the model's own.
    labels : MaskOptions or {"classes", "instances"}, optional
        What the masks' numbers mean. By default that is worked out from the masks.
    device : {"auto", "cpu", "cuda", "mps"}, optional
        Where the network runs. If a GPU fails, the CPU takes over with a `GpuFull` warning.
    overwrite : bool, optional
        Replace `out` if it exists.
    on_progress : callable, optional
        It is given a `Progress` after each step. It may raise `Cancelled` to abandon the run, or
        `Stopped` to end it and keep the result.

    Returns
    -------
    Trained
        Its `verdict` says whether the new model is the better one.
    """
    parent = find_model(model).for_objects_of(object_size)
    plan = _Plan.checked(out, overwrite, options, seconds, device)
    if plan.out in FileSet([parent.path]):
        raise ModelError(f"{plan.out.name} is the model to start from: choose another name.")
    labels = MaskOptions.of(labels, classes)

    def run(dataset: Dataset) -> Trained:
        cases = dataset.labelled_cases(Path(regions) if regions else None)
        highest_label, asked_at = dataset.highest_label, plan.asked_at
        named = dataset.classes_for(parent.card.classes)
        network, card, verdict = Round(
            parent, cases, highest_label, plan.options, plan.device, named, asked_at=asked_at
        ).run(on_progress)
        return Trained(plan.out, save_network(plan.out, network, card), dataset, verdict)

    return _until_labels_are_settled(run, _dataset(images, masks, labels, _FIRST_PIXELS))


def train(
    net: str,
    images: PathLike,
    masks: PathLike,
    out: PathLike,
    *,
    seconds: float | None = None,
    options: TrainingOptions = PRESETS["fast"],
    layers: int | None = None,
    branches: int | None = None,
    width: int | None = None,
    patch: int | None = None,
    preprocessing: Preprocessing | None = None,
    checkpoint: PathLike | None = None,
    labels: MaskOptions | LabelKind | None = None,
    device: str = "auto",
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Trained:
    """Train a new model from scratch.

    Parameters
    ----------
    net : {"pmrnet", "polyresnet"}
        The network.
    images, masks : path
        The folders of the images and of their masks, which are paired by name.
    out : path
        The model file to write, ending in .safetensors.
    seconds : float, optional
        How long to train. It takes the place of the budget in `options`.
    options : TrainingOptions, optional
        The loss, the schedule and the augmentation.
    layers, branches, width, patch : int, optional
        The network's size, as for `pmrseg.nets.PMRNet` and `PolyResNet`.
    preprocessing : Preprocessing, optional
        How images are prepared for the network.
    checkpoint : path, optional
        A file that keeps the run's state. If it exists, the run goes on from there.
    labels : MaskOptions or {"classes", "instances"}, optional
        What the masks' numbers mean. By default that is worked out from the masks.
    device : {"auto", "cpu", "cuda", "mps"}, optional
        Where the network runs. If a GPU fails, the CPU takes over with a `GpuFull` warning.
    overwrite : bool, optional
        Replace `out` if it exists.
    on_progress : callable, optional
        It is given a `Progress` after each step. It may raise `Cancelled` to abandon the run, or
        `Stopped` to end it and keep the result.

    Returns
    -------
    Trained
        The new file's `path` and `card`.
    """
    plan = _Plan.checked(out, overwrite, options, seconds, device)
    sizes = {"layers": layers, "branches": branches, "width": width, "patch": patch}
    network = {"kind": net} | {name: size for name, size in sizes.items() if size is not None}
    with explained(ModelError, "There is no such network"):
        blank = ModelCard.model_validate(
            {"network": network, "classes": ["?"], "preprocessing": preprocessing or {}}
        )

    def run(dataset: Dataset) -> Trained:
        classes = dataset.classes
        check_class_count(len(classes.names))
        card = blank.model_copy(update={"classes": classes.names, "colours": classes.colours})
        split, trained = Split(dataset.labelled_cases()), new_network(card, options.seed)
        card = fit(
            trained,
            card,
            [case.examples for case in split.training],
            plan.options,
            plan.device,
            Path(checkpoint) if checkpoint else None,
            on_progress,
            plan.asked_at,
        )
        if checkpoint:  # an earlier part of the run may have read cases that this one did not
            split.trained_on |= {case.name: who for case, who in dataset.identities.items()}
        card = card.with_training_data(DataSource(name=OWN_DATA, images=len(split.trained_on)))
        return Trained(plan.out, save_network(plan.out, trained, split.noted_on(card)), dataset)

    most_pixels = math.inf if checkpoint else _FIRST_PIXELS
    return _until_labels_are_settled(run, _dataset(images, masks, labels, most_pixels))


def _dataset(
    images: PathLike,
    masks: PathLike,
    labels: MaskOptions | LabelKind | None,
    most_pixels: float = math.inf,
) -> Dataset:
    listing = list_cases([Path(images)])
    return Dataset.open(listing, [Path(masks)], labels, most_pixels=most_pixels)


def _until_labels_are_settled(run: Callable[[Dataset], Trained], dataset: Dataset) -> Trained:
    """Start again if a mask that is read late holds a class that the first ones lacked."""
    while True:
        try:
            return run(dataset)
        except NewLabels as discovery:
            dataset = discovery.dataset


@dataclass(frozen=True)
class _Plan:
    """What fine-tuning and training share. It is checked before any time is spent."""

    out: Path
    options: TrainingOptions
    device: torch.device
    asked_at: float = field(default_factory=time.monotonic)

    @classmethod
    def checked(
        cls,
        out: PathLike,
        overwrite: bool,
        options: TrainingOptions,
        seconds: float | None,
        device: str,
    ) -> _Plan:
        """Refuse a plan that cannot be carried out."""
        out = check_name(Path(out))
        refuse_existing(out, overwrite)
        where = pick_device(device)
        with explained(TrainingError, "That is no time to train for"):
            options = options if seconds is None else options.lasting(seconds)
        require_writable(out.parent)
        return cls(out, options, where)
