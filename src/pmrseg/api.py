"""The Python interface. See docs/command-line.md."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

from pmrseg.core.classes import Classes, class_names
from pmrseg.core.errors import ModelError, TrainingError, explained
from pmrseg.core.files import PathLike, refuse_existing, require_writable
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.inference.acceleration.device import pick_device
from pmrseg.inference.evaluation import Evaluation, score
from pmrseg.inference.predictor import Model
from pmrseg.io.dataset import Dataset
from pmrseg.io.listing import list_cases
from pmrseg.masks.labels import LabelKind
from pmrseg.models.card import OWN, DataSource, ModelCard, Preprocessing
from pmrseg.models.library import ModelEntry, find_model
from pmrseg.models.model_file import check_name
from pmrseg.models.weights import load_network, save_network
from pmrseg.training.finetune.initialisation import new_network
from pmrseg.training.finetune.round import Round
from pmrseg.training.finetune.verdict import Verdict
from pmrseg.training.fit import fit
from pmrseg.training.options import FINETUNE, PRESETS, TrainingOptions


@dataclass(frozen=True)
class Trained(ModelEntry):
    dataset: Dataset
    verdict: Verdict | None = None  # of a fine-tuned model against its parent

    def __fspath__(self) -> str:
        return str(self.path)


def load_model(model: PathLike, device: str = "auto", *, object_size: float | None = None) -> Model:
    """A model by its name or its file, on "auto", "cpu", "cuda" or "mps".

    `object_size` is how many pixels wide a typical nucleus is, if that is unlike the model's own.
    """
    entry = find_model(model).for_objects_of(object_size)
    return Model(load_network(entry), entry.card, pick_device(device))


def evaluate(
    model: PathLike,
    images: PathLike,
    masks: PathLike,
    *,
    labels: LabelKind | None = None,
    object_size: float | None = None,
    device: str = "auto",
    on_progress: OnProgress = ignore_progress,
) -> Evaluation:
    """Score a model on the images that have a mask, each over the whole image."""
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
    labels: LabelKind | None = None,
    device: str = "auto",
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Trained:
    """Train a model further, for a minute by default, and write the result to `out`.

    `classes` names labels 1, 2, ... `regions` is a folder of masks that mark the part of an image
    to learn from. The result's `verdict` says whether the new model is the better one.
    """
    parent = find_model(model).for_objects_of(object_size)
    plan = _Plan.checked(out, overwrite, options, seconds, device)
    if plan.out.resolve() == parent.path.resolve():
        raise ModelError(f"{plan.out.name} is the model to start from: choose another name.")
    named, dataset = Classes.named(classes), _dataset(images, masks, labels)
    lessons = dataset.lessons(Path(regions) if regions else None)
    network, card, verdict = Round(
        parent,
        lessons,
        dataset.scheme.classes,
        plan.options,
        plan.device,
        named,
        asked_at=plan.asked_at,
    ).run(on_progress)
    save_network(plan.out, network, card)
    return Trained(plan.out, card, dataset, verdict)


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
    labels: LabelKind | None = None,
    device: str = "auto",
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Trained:
    """Train a new "pmrnet" or "polyresnet". With `checkpoint`, a stopped run goes on."""
    plan = _Plan.checked(out, overwrite, options, seconds, device)
    sizes = {"layers": layers, "branches": branches, "width": width, "patch": patch}
    network = {"kind": net} | {name: size for name, size in sizes.items() if size is not None}
    with explained(ModelError, "There is no such network"):
        card = ModelCard.model_validate(
            {"network": network, "classes": ["?"], "preprocessing": preprocessing or {}}
        )
    dataset = _dataset(images, masks, labels)
    learned = tuple(sorted({identity.image for identity in dataset.identities}))
    names = class_names((), dataset.scheme.classes)
    card = card.model_copy(update={"classes": names, "learned": learned})
    card = card.having_learned(DataSource(name=OWN, images=len(dataset)))
    learner = new_network(card, options.seed)
    card = fit(
        learner, card, dataset.examples(), plan.options, plan.device,
        Path(checkpoint) if checkpoint else None, on_progress, plan.asked_at,
    )  # fmt: skip
    save_network(plan.out, learner, card)
    return Trained(plan.out, card, dataset)


def _dataset(images: PathLike, masks: PathLike, labels: LabelKind | None) -> Dataset:
    return Dataset.open(list_cases([Path(images)]), [Path(masks)], labels)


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
        out = check_name(Path(out))
        refuse_existing(out, overwrite)
        where = pick_device(device)
        with explained(TrainingError, "That is no time to train for"):
            options = options if seconds is None else options.lasting(seconds)
        require_writable(out.parent)
        return cls(out, options, where)
