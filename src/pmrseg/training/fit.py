"""Training on images with masks, for new models and for fine-tuning alike."""

import hashlib
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from pmrseg.core.errors import NoMemoryError
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.inference.acceleration.device import CPU, give_up_gpu
from pmrseg.masks.example import Example
from pmrseg.models.card import ModelCard
from pmrseg.nets import Network
from pmrseg.training.image_statistics import Survey
from pmrseg.training.loop import descend, training_logits
from pmrseg.training.losses import bce_and_dice, weighted_bce
from pmrseg.training.options import TrainingOptions
from pmrseg.training.sampling import Sampler
from pmrseg.training.schedule import Schedule

_FREE_START_SECONDS = 8
_LEAST_SHARE = 0.25  # of the budget, however long the images took to load


def fit(
    network: Network,
    card: ModelCard,
    examples: Iterable[Example],
    options: TrainingOptions,
    device: torch.device,
    checkpoint_path: Path | None = None,
    on_progress: OnProgress = ignore_progress,
    asked_at: float | None = None,
    extra_loss: nn.Module | None = None,
) -> ModelCard:
    """Train `network` in place, and give its card.

    With a checkpoint, a run that was stopped goes on from there. Without one, a slow start since
    `asked_at` (by `time.monotonic`) comes out of the time budget. `extra_loss` is given each
    batch after the network has seen it, and is trained along with the network.
    """
    # A crop that spans only a cell or two of the coarsest map teaches it nothing but padding.
    crop_px = max(options.crop_px, 4 * network.stride)
    if card.preprocessing.framing == "square":  # these models judge the picture as a whole
        crop_px = card.preprocessing.field_px or crop_px
    options = options.model_copy(update={"crop_px": crop_px})
    survey = Survey()
    sampler = Sampler(survey.watching(examples), card, options)
    if options.seconds and asked_at and not checkpoint_path:
        late = max(0, time.monotonic() - asked_at - _FREE_START_SECONDS)
        left = max(options.seconds - late, _LEAST_SHARE * options.seconds)
        options = options.model_copy(update={"seconds": left})
    learner = nn.ModuleList([network, extra_loss]) if extra_loss else network
    learner.train(not options.frozen_norms)

    def loss_at(step: int) -> Tensor:
        batch = sampler.batch(step, device)
        logits, targets = training_logits(network, batch.images, device), batch.targets
        if options.loss == "weighted-bce":
            loss = weighted_bce(logits, targets, sampler.label_pixels)
        else:
            loss = bce_and_dice(logits, targets, options.dice_by_crop)
        return loss + extra_loss(batch) if extra_loss else loss

    kept_in = (checkpoint_path, _fingerprint(card, options, sampler)) if checkpoint_path else None
    shrink = partial(sampler.shrink, least_px=2 * network.stride)
    schedule = Schedule(options, len(sampler))
    try:
        run = descend(learner, device, loss_at, schedule, on_progress, kept_in, shrink)
    except NoMemoryError:
        if device == CPU:
            raise
        sampler.restore()
        run = descend(
            learner, device := give_up_gpu(), loss_at, schedule, on_progress, kept_in, shrink
        )
    return survey.noted_on(card).model_copy(update={"training": run})


def _fingerprint(card: ModelCard, options: TrainingOptions, sampler: Sampler) -> str:
    model = card.model_dump(include={"parent", "classes", "preprocessing"}, exclude_defaults=True)
    areas = [f"{pixels:.3g}" for pixels in sampler.label_pixels]
    text = (
        f"{model} {card.network} {options.model_dump(exclude_defaults=True)} {len(sampler)} {areas}"
    )
    return hashlib.sha256(text.encode()).hexdigest()
