"""The training loop itself: steps down a loss until the budget is spent."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import torch
from torch import Tensor, nn

from pmrseg.core.errors import Cancelled, Stopped, TrainingError
from pmrseg.core.progress import OnProgress, Progress
from pmrseg.inference.acceleration.device import fastest_dtype, is_out_of_memory
from pmrseg.models.card import TrainingRun
from pmrseg.training.checkpoint import Checkpoint
from pmrseg.training.muon import Muon
from pmrseg.training.schedule import Schedule

_CHECKPOINT_SECONDS = 30
_MAX_GRADIENT_NORM = 1.0
_OPTIMISERS = {"adam": torch.optim.Adam, "muon": Muon}


def descend(
    learner: nn.Module,
    device: torch.device,
    loss_at: Callable[[int], Tensor],
    schedule: Schedule,
    on_progress: OnProgress,
    kept_in: tuple[Path, str] | None = None,
    shrink: Callable[[], None] | None = None,
) -> TrainingRun:
    """`loss_at` takes a step's number, and `shrink` makes later steps need less memory.

    `kept_in` is a checkpoint's path and the run's fingerprint. A stopped run goes on from there.
    """
    options = schedule.options
    learner.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # float16 has too little range for small gradients, unless they are scaled up.
    scaler = torch.GradScaler(device.type, enabled=fastest_dtype(device) == torch.float16)
    fused = device.type == "cpu" and not scaler.is_enabled()  # it would take over from the scaler
    optimiser = _OPTIMISERS[options.optimiser](
        learner.parameters(), options.rate, weight_decay=options.weight_decay, fused=fused or None
    )
    checkpoint = Checkpoint(*kept_in, learner, optimiser) if kept_in else None
    run = TrainingRun(steps=0, seconds=0)
    if checkpoint and checkpoint.path.exists():
        run = checkpoint.restore()

    started, saved_at = time.monotonic() - run.seconds, run.seconds
    while schedule.fraction(run) < 1:
        optimiser.param_groups[0]["lr"] = schedule.rate(run)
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
        norm = torch.nn.utils.clip_grad_norm_(learner.parameters(), _MAX_GRADIENT_NORM)
        if not (loss if scaler.is_enabled() else loss + norm).isfinite():
            raise TrainingError(
                f"Training broke down at step {run.steps + 1} (the loss is no longer a number), "
                "so no model was saved."
            )
        scaler.step(optimiser)  # which passes over gradients that overflowed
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
    """A forward pass in the device's fastest precision, as float32."""
    dtype = fastest_dtype(device)
    with torch.autocast(device.type, dtype) if dtype != torch.float32 else nullcontext():
        logits = network(images.to(device, memory_format=torch.channels_last))
    return logits.float().contiguous()
