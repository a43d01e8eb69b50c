"""What only a GPU would call on, forced on a CPU."""

import numpy as np
import pytest
import torch

import pmrseg
from pmrseg.inference import predictor
from pmrseg.training import loop
from samples import cell_image, dice, save

PRETEND_GPU = torch.device("cpu", 0)  # computes as the CPU does, and is not equal to it


def test_batches_shrink_to_fit_and_then_the_cpu_takes_over(monkeypatch):
    model, picture = pmrseg.load_model("polyresnet-nuclei", "cpu"), cell_image(shape=(64, 3000))[0]
    monkeypatch.setattr(predictor, "_TILE_PX", 384)
    wanted, run, sizes, fits = model.predict(picture), predictor.mean_logits, [], 2

    def crowded(network, tiles, views):
        sizes.append(len(tiles))
        if model.device == PRETEND_GPU and len(tiles) > fits:
            raise torch.OutOfMemoryError
        return run(network, tiles, views)

    model.device = PRETEND_GPU
    monkeypatch.setattr(predictor, "free_bytes", lambda device: 2**40)
    monkeypatch.setattr(predictor, "mean_logits", crowded)
    assert dice(model.predict(picture), wanted) > 0.999
    assert (max(sizes) > 4, model.device) == (True, PRETEND_GPU)
    fits = 0
    with pytest.warns(pmrseg.GpuFull):
        assert np.array_equal(model.predict(picture), wanted)


def test_float16_training_scales_its_gradients(monkeypatch, cells, tmp_path):
    monkeypatch.setattr(loop, "fastest_dtype", lambda device: torch.float16)
    for number in range(3):
        save(cells / f"masks/cell{number}.png", 1 - cell_image(number)[1])
    losses, options = [], pmrseg.TrainingOptions(steps=25, crop_px=32, batch=2)
    pmrseg.train(
        "pmrnet", cells / "images", cells / "masks", tmp_path / "new.safetensors", options=options,
        layers=2, branches=1, device="cpu", on_progress=lambda now: losses.append(now.loss),
    )  # fmt: skip
    assert np.mean(losses[-5:]) < 0.8 * np.mean(losses[:5])


def test_training_moves_to_the_cpu_when_no_batch_fits(monkeypatch, cells, tmp_path):
    run = loop.training_logits

    def crowded(network, images, device):
        if device == PRETEND_GPU:
            raise torch.OutOfMemoryError
        return run(network, images, device)

    monkeypatch.setattr("pmrseg.training.fit.training_logits", crowded)
    monkeypatch.setattr("pmrseg.api.pick_device", lambda name: PRETEND_GPU)
    folders, options = (cells / "images", cells / "masks"), pmrseg.TrainingOptions(steps=2)
    with pytest.warns(pmrseg.GpuFull):
        done = pmrseg.train("pmrnet", *folders, tmp_path / "new.safetensors", options=options)
    assert done.card.training.steps == 2
