"""The training loop, for new models and for fine-tuning alike."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor, nn

from pmrseg.core.card import ModelCard, TrainingRun
from pmrseg.core.errors import Cancelled, Stopped, TrainingError
from pmrseg.core.example import Example
from pmrseg.core.options import TrainingOptions
from pmrseg.core.progress import OnProgress, Progress, ignore_progress
from pmrseg.core.survey import Survey
from pmrseg.engine.checkpoint import Checkpoint
from pmrseg.engine.device import fastest_dtype, is_out_of_memory
from pmrseg.engine.loss import bce_and_dice, weighted_bce
from pmrseg.engine.muon import Muon
from pmrseg.engine.sampling import Batch, Sampler
from pmrseg.engine.schedule import Schedule
from pmrseg.nets import Network

_CHECKPOINT_SECONDS = 30
_FREE_START_SECONDS = 8
_LEAST_SHARE = 0.25  # of the budget, however long the images took to load
_MAX_GRADIENT_NORM = 1.0
_OPTIMISERS = {"adam": torch.optim.Adam, "muon": Muon}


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
    schedule = Schedule(options, len(sampler))
    learner = nn.ModuleList([network, extra_loss]) if extra_loss else network
    learner.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    learner.train(not options.frozen_norms)
    optimiser = _OPTIMISERS[options.optimiser](
        learner.parameters(), options.rate, weight_decay=options.weight_decay, foreach=True
    )

    run, checkpoint = TrainingRun(steps=0, seconds=0), None
    if checkpoint_path:
        fingerprint = _fingerprint(card, options, sampler)
        checkpoint = Checkpoint(checkpoint_path, fingerprint, learner, optimiser)
        if checkpoint_path.exists():
            run = checkpoint.restore()

    started, saved_at = time.monotonic() - run.seconds, run.seconds
    while schedule.fraction(run) < 1:
        optimiser.param_groups[0]["lr"] = schedule.rate(run)
        optimiser.zero_grad()
        try:
            batch = sampler.batch(run.steps)
            loss = _loss(network, batch, sampler.label_pixels, options, device)
            if extra_loss:
                loss = loss + extra_loss(batch)
            loss.backward()
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            sampler.shrink(least_px=2 * network.stride)
            continue
        norm = torch.nn.utils.clip_grad_norm_(learner.parameters(), _MAX_GRADIENT_NORM)
        if not (loss + norm).isfinite():
            raise TrainingError(
                f"Training broke down at step {run.steps + 1} (the loss is no longer a number), "
                "so no model was saved."
            )
        optimiser.step()
        run = TrainingRun(steps=run.steps + 1, seconds=time.monotonic() - started)
        if checkpoint and run.seconds - saved_at > _CHECKPOINT_SECONDS:
            checkpoint.save(run)
            saved_at = run.seconds
        try:
            on_progress(Progress(schedule.fraction(run), loss.item()))
        except Stopped:
            break
        except Cancelled:
            if checkpoint:
                checkpoint.save(run)
            raise
    if checkpoint:
        checkpoint.save(run)
    return survey.noted_on(card).model_copy(update={"training": run})


def _loss(
    network: Network,
    batch: Batch,
    label_pixels: Tensor,
    options: TrainingOptions,
    device: torch.device,
) -> Tensor:
    images, targets, _ = batch
    dtype = fastest_dtype(device)
    with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        logits = network(images.to(device, memory_format=torch.channels_last))
    logits, targets = logits.float().contiguous(), targets.to(device)
    if options.loss == "weighted-bce":
        return weighted_bce(logits, targets, label_pixels)
    return bce_and_dice(logits, targets, options.dice_by_crop)


def _fingerprint(card: ModelCard, options: TrainingOptions, sampler: Sampler) -> str:
    model = card.model_dump(include={"parent", "classes", "preprocessing"}, exclude_defaults=True)
    areas = [f"{pixels:.3g}" for pixels in sampler.label_pixels]
    text = (
        f"{model} {card.network} {options.model_dump(exclude_defaults=True)} {len(sampler)} {areas}"
    )
    return hashlib.sha256(text.encode()).hexdigest()
