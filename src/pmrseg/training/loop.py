"""The training loop: optimiser steps on a loss, until the budget is spent."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from pmrseg.core.errors import Cancelled, Stopped, TrainingError
from pmrseg.core.progress import OnProgress, Progress
from pmrseg.inference.acceleration.device import fastest_dtype, is_out_of_memory
from pmrseg.inference.acceleration.layout import memory_format
from pmrseg.inference.acceleration.self_check import mixed_precision_logits
from pmrseg.models.card import TrainingRun
from pmrseg.training.checkpoint import Checkpoint
from pmrseg.training.muon import Muon
from pmrseg.training.schedule import Schedule

_CHECKPOINT_SECONDS = 30
_MAX_GRADIENT_NORM = 1.0
_OPTIMISERS = {"adam": torch.optim.Adam, "muon": Muon}


class DivergedError(TrainingError):
    """The loss is no longer a number."""


def run_training(
    network: nn.Module,
    device: torch.device,
    loss_at: Callable[[int], Tensor],
    schedule: Schedule,
    on_progress: OnProgress,
    checkpoint_as: tuple[Path, str] | None = None,
    shrink: Callable[[], None] | None = None,
) -> TrainingRun:
    """Train a network in place, and say for how long.

    `loss_at` takes a step's number, and `shrink` makes later steps need less memory.
    `checkpoint_as` is a checkpoint's path and the run's fingerprint: a stopped run goes on from it.
    """
    options = schedule.options
    network.to(device, memory_format=memory_format(device))  # type: ignore[call-overload]
    # float16 has too little range for small gradients, unless they are scaled up.
    scaler = torch.GradScaler(device.type, enabled=fastest_dtype(device) == torch.float16)
    fused = device.type == "cpu" and not scaler.is_enabled()  # it would take over from the scaler
    optimiser = _OPTIMISERS[options.optimiser](
        network.parameters(),
        options.learning_rate,
        weight_decay=options.weight_decay,
        fused=fused or None,
    )
    checkpoint = Checkpoint(*checkpoint_as, network, optimiser) if checkpoint_as else None
    run = TrainingRun(steps=0, seconds=0)
    if checkpoint and checkpoint.path.exists():
        run = checkpoint.restore()

    started, saved_at = time.monotonic() - run.seconds, run.seconds
    while schedule.fraction(run) < 1:
        optimiser.param_groups[0]["lr"] = schedule.learning_rate(run)
        optimiser.zero_grad()
        try:
            loss = loss_at(run.steps)
            scaler.scale(loss).backward()
        except (MemoryError, RuntimeError) as error:
            if not (shrink and is_out_of_memory(error)):
                raise
            shrink()
            continue
        scaler.unscale_(optimiser)
        norm = torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
        # The scaler expects some gradients to overflow, and passes over their step.
        checked = loss if scaler.is_enabled() else loss + norm
        if not checked.isfinite():
            raise DivergedError(
                f"Training broke down at step {run.steps + 1} (the loss is no longer a number), "
                "so no model was saved."
            )
        scaler.step(optimiser)
        scaler.update()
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
    return run


def training_logits(network: nn.Module, images: Tensor, device: torch.device) -> Tensor:
    """Run a forward pass in the device's fastest precision, and give float32 logits."""
    return mixed_precision_logits(network, images, device, fastest_dtype(device))
