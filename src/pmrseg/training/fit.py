"""Training on images with masks, for new models and for fine-tuning alike."""

import hashlib
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from pmrseg.core.errors import NoMemoryError
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.inference.acceleration.device import CPU, give_up_gpu
from pmrseg.masks.example import ReadExamples
from pmrseg.models.card import ModelCard, TrainingRun
from pmrseg.nets import Network
from pmrseg.training.cache import CACHE_BYTES, ExampleCache
from pmrseg.training.loop import DivergedError, run_training, training_logits
from pmrseg.training.losses import bce_and_dice, weighted_bce
from pmrseg.training.options import TrainingOptions
from pmrseg.training.sampling import Sampler
from pmrseg.training.schedule import Schedule

_FREE_START_SECONDS = 8
_LEAST_SHARE = 0.25  # of the budget, however long the images took to load


def fit(
    network: Network,
    card: ModelCard,
    cases: Sequence[ReadExamples],
    options: TrainingOptions,
    device: torch.device,
    checkpoint_path: Path | None = None,
    on_progress: OnProgress = ignore_progress,
    asked_at: float | None = None,
    extra_loss: nn.Module | None = None,
    cache_bytes: float = CACHE_BYTES,
) -> ModelCard:
    """Train `network` in place, and give its card.

    With a checkpoint, a run that was stopped goes on from there. Without one, a slow start since
    `asked_at` (by `time.monotonic`) comes out of the time budget. `extra_loss` is given each
    batch after the network has seen it, and is trained along with the network.
    """
    options = options.model_copy(update={"crop_px": _crop_side(network, card, options)})
    trained = nn.ModuleList([network, extra_loss]) if extra_loss else network
    trained.train(not options.frozen_norms)

    def train_on(device: torch.device) -> TrainingRun:
        sampler = Sampler(cache, options)

        def loss_at(step: int) -> Tensor:
            cache.refresh()
            batch = sampler.batch(step, device)
            logits = training_logits(network, batch.images, device)
            if options.loss == "weighted-bce":
                loss = weighted_bce(logits, batch.targets, cache.label_pixels)
            else:
                loss = bce_and_dice(logits, batch.targets, options.dice_by_crop)
            return loss + extra_loss(batch) if extra_loss else loss

        schedule = Schedule(options, cache.epoch_size)
        shrink = partial(sampler.shrink, least_px=2 * network.stride)
        return run_training(trained, device, loss_at, schedule, on_progress, checkpoint, shrink)

    with ExampleCache(cases, card, options, cache_bytes) as cache:
        checkpoint = None
        if checkpoint_path:
            checkpoint = checkpoint_path, _fingerprint(card, options, cache)
        elif asked_at:
            options = _less_a_slow_start(options, asked_at)
        # A GPU that fails may have spoiled the weights, or be unable to give them back.
        initial = {name: value.cpu().clone() for name, value in trained.state_dict().items()}
        try:
            run = train_on(device)
        except (RuntimeError, NoMemoryError, DivergedError) as error:
            if device == CPU:
                raise
            trained.zero_grad()
            trained.load_state_dict(initial, assign=True)
            run = train_on(give_up_gpu(error))
    return cache.image_statistics().noted_on(card).model_copy(update={"training": run})


def _crop_side(network: Network, card: ModelCard, options: TrainingOptions) -> int:
    if card.preprocessing.framing == "square" and card.preprocessing.field_px:
        return card.preprocessing.field_px  # these models judge the picture as a whole
    # A crop that spans only a cell or two of the coarsest map teaches it nothing but padding.
    return max(options.crop_px, 4 * network.stride)


def _less_a_slow_start(options: TrainingOptions, asked_at: float) -> TrainingOptions:
    if not options.seconds:
        return options
    late = max(0, time.monotonic() - asked_at - _FREE_START_SECONDS)
    left = max(options.seconds - late, _LEAST_SHARE * options.seconds)
    return options.model_copy(update={"seconds": left})


def _fingerprint(card: ModelCard, options: TrainingOptions, cache: ExampleCache) -> str:
    """Sum up a run's settings and data, as only the same run may resume from a checkpoint."""
    model = card.model_dump(include={"parent", "classes", "preprocessing"}, exclude_defaults=True)
    settings = options.model_dump(exclude_defaults=True)
    areas = [f"{pixels:.3g}" for pixels in cache.label_pixels]
    text = f"{model} {card.network} {settings} {cache.epoch_size} {areas}"
    return hashlib.sha256(text.encode()).hexdigest()
