import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import pmrseg
from pmrseg.masks.example import Example
from pmrseg.models.card import ModelCard, PMRNetSpec, Preprocessing, TrainingRun
from pmrseg.training.cache import ExampleCache
from pmrseg.training.losses import bce_and_dice, weighted_bce
from pmrseg.training.muon import Muon
from pmrseg.training.options import PRESETS, Augmentation, TrainingOptions
from pmrseg.training.sampling import Sampler
from pmrseg.training.schedule import Schedule
from samples import cell_image, save

SMALL = {"layers": 3, "width": 4}


def train(cells, out, net="pmrnet", **options):
    return pmrseg.train(
        net, cells / "images", cells / "masks", out, device="cpu", **SMALL, **options
    )


def score(cells, model):
    return pmrseg.evaluate(model, cells / "images", cells / "masks")


def test_losses_are_the_papers_formulas():
    torch.manual_seed(0)
    logits, truth = torch.randn(2, 1, 8, 8), (torch.rand(2, 1, 8, 8) < 0.2).float()
    targets, p = torch.cat([1 - truth, truth], 1), logits.sigmoid()
    bits = -(truth * p.log2() + (1 - truth) * (1 - p).log2()).mean()
    dice = 2 * (truth * p).sum() / (truth.square().sum() + p.square().sum() + 1e-5)
    torch.testing.assert_close(bce_and_dice(logits, targets), bits / 2 + 1 - dice)
    torch.testing.assert_close(weighted_bce(logits, targets, torch.ones(2)), bits * math.log(2))

    off_image = torch.cat([targets, torch.zeros_like(targets)], 2)
    more_logits = torch.cat([logits, logits + 5], 2)
    torch.testing.assert_close(bce_and_dice(more_logits, off_image), bce_and_dice(logits, targets))


def test_by_crop_a_small_object_counts_as_much_as_a_large_one():
    truth = torch.zeros(3, 1, 32, 32)
    truth[0, :, :6, :6] = truth[1, :, :24, :24] = 1
    targets, right = torch.cat([1 - truth, truth], 1), 8 * truth - 4
    small_missed = torch.cat([-4 + 0 * truth[:1], right[1:]])
    assert bce_and_dice(right, targets, by_crop=True) < 0.1
    assert (
        bce_and_dice(small_missed, targets, by_crop=True)
        > 0.3
        > bce_and_dice(small_missed, targets)
    )


def test_schedules():
    def rates(preset, at, **changes):
        schedule = Schedule(PRESETS[preset].model_copy(update=changes), epoch_size=4)
        return [schedule.learning_rate(TrainingRun(steps=step, seconds=0)) for step in at]

    assert rates("pmrnet-paper", [0, 999]) == [1e-4, 1e-4]
    assert rates("polyresnet-paper", [0, 4, 8]) == pytest.approx([1e-3, 9e-4, 1e-3])
    start, peak, end = rates("fast", [0, 5, 100], steps=100)
    assert end == 0 < start < peak == PRESETS["fast"].learning_rate


@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 90))
def test_a_crop_and_its_target_move_together(step, height, width):
    labels = np.random.default_rng(step).integers(0, 2, (height, width))
    labels.flat[0], labels.flat[-1] = 0, 1
    card = ModelCard(
        network=PMRNetSpec(), classes=["a"], preprocessing=Preprocessing(intensity="range")
    )
    options = TrainingOptions(
        steps=1, crop_px=32, augmentation=Augmentation(warp_chance=0.5, zoom=2)
    )
    images, targets, _ = Sampler(
        ExampleCache.of([Example(labels, labels)], card, options), options
    ).batch(step)
    assert images.shape == (4, 3, 32, 32) and targets.sum(1).max() <= 1 + 1e-5
    if labels.size > 8:
        torch.testing.assert_close(images[:, 0], targets[:, 1], atol=2e-3, rtol=0)


@pytest.mark.parametrize("net", ["pmrnet", "polyresnet"])
def test_a_new_network_learns_two_classes(cells, tmp_path, net):
    for number in range(3):
        image, mask = cell_image(number)
        mask[:, 64:] *= 2
        save(cells / f"images/cell{number}.png", np.dstack([image * (mask != 2), image, image]))
        save(cells / f"masks/cell{number}.png", mask)
    options = TrainingOptions(steps=150, crop_px=32, learning_rate=0.02, focus=0.5)
    trained = train(cells, tmp_path / "new.safetensors", net, options=options)
    assert trained.card.classes == ("class 1", "class 2")
    assert all(scores.dice > 0.75 for scores in score(cells, trained.path).classes.values())


@pytest.mark.parametrize("preset", ["pmrnet-paper", "polyresnet-paper"])
def test_the_papers_presets_lower_the_loss(cells, tmp_path, preset):
    options, seen = (
        PRESETS[preset].model_copy(update={"crop_px": 64, "epochs": 40, "learning_rate": 1e-3}),
        [],
    )
    clahe = Preprocessing(intensity="clahe")
    out, net = tmp_path / "new.safetensors", preset.split("-")[0]
    train(cells, out, net, options=options, preprocessing=clahe, on_progress=seen.append)
    losses = [progress.loss for progress in seen]
    assert len(losses) == 30 and np.mean(losses[-8:]) < np.mean(losses[:8])


def test_a_stopped_run_resumes_to_the_same_weights(cells, tmp_path):
    def stop_midway(progress):
        if progress.fraction == 0.5:
            raise pmrseg.Cancelled

    straight, resumed = tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    options, checkpoint, seen = TrainingOptions(steps=6, crop_px=32), tmp_path / "state", []
    train(cells, straight, options=options)
    with pytest.raises(pmrseg.Cancelled):
        train(cells, resumed, options=options, checkpoint=checkpoint, on_progress=stop_midway)
    assert not resumed.exists()
    with pytest.raises(pmrseg.PmrsegError, match="other data or settings"):
        train(cells, resumed, options=TrainingOptions(steps=7), checkpoint=checkpoint)
    train(cells, resumed, options=options, checkpoint=checkpoint, on_progress=seen.append)
    assert len(seen) == 3
    torch.testing.assert_close(load_file(resumed), load_file(straight), atol=0, rtol=0)


def test_a_run_that_breaks_down_saves_nothing(cells, tmp_path):
    out = tmp_path / "new.safetensors"
    with pytest.raises(pmrseg.PmrsegError, match="no model was saved"):
        train(cells, out, options=TrainingOptions(steps=20, learning_rate=1e30, crop_px=32))
    assert not out.exists()


def test_fine_tuning_learns_a_new_class_and_keeps_its_lineage(cells, tmp_path):
    for number in range(3):
        save(cells / f"masks/cell{number}.png", cell_image(number)[1] * 2)
    out, options = tmp_path / "new.safetensors", TrainingOptions(steps=25, batch=2)
    card = pmrseg.finetune(
        "pmrnet-nuclei", cells / "images", cells / "masks", out, options=options
    ).card
    parent = pmrseg.load_model("pmrnet-nuclei").card
    assert score(cells, out).classes[2].dice > 0.85
    assert card.classes == ("nucleus", "class 2")
    assert (card.parent, card.terms, card.scores) == (parent.id, parent.terms, ())
    assert card.preprocessing == parent.preprocessing, "it knew these objects already"
    assert b"cell0" not in out.read_bytes() and tmp_path.name.encode() not in out.read_bytes()


@pytest.mark.parametrize("shape", [(8, 24, 3, 3), (40, 3, 1, 1)])
def test_muon_steps_equally_far_along_each_direction_of_the_gradient(shape):
    torch.manual_seed(0)
    kernel = torch.nn.Parameter(torch.zeros(shape).contiguous(memory_format=torch.channels_last))
    kernel.grad = torch.randn_like(kernel) * torch.logspace(-5, -4, shape[0])[:, None, None, None]
    left, _, right = torch.linalg.svd(kernel.grad.flatten(1), full_matrices=False)
    Muon([kernel], lr=5 / max(kernel.flatten(1).shape) ** 0.5).step()
    along = -(left.T @ kernel.detach().flatten(1) @ right.T)
    torch.testing.assert_close(along, torch.eye(len(along)), atol=0.35, rtol=0)
