"""These skip without a GPU: pytest tests/engine/test_gpu.py"""

import numpy as np
import pytest
import torch
from skimage import data

import pmrseg
from samples import cell_image, chest_slice, dice, disc, lesion, picture_of, save

pytestmark = pytest.mark.parametrize(
    "device",
    [
        pytest.param(name, marks=pytest.mark.skipif(not there, reason=f"no {name} GPU"))
        for name, there in (
            ("cuda", torch.cuda.is_available()),
            ("mps", torch.backends.mps.is_available()),
        )
    ],
)


def picture_for(name):
    return {
        "vessels": data.retina(),
        "nuclei": np.tile(cell_image(shape=(300, 300))[0], (10, 10)),  # for batches of tiles
        "lungs": chest_slice(),
    }.get(name.partition("-")[2], lesion())


def test_masks_agree_with_the_cpus(device):
    assert pmrseg.load_model("pmrnet-nuclei").device.type == device
    for model in pmrseg.list_models():
        picture = picture_for(model.name)
        masks = [pmrseg.load_model(model.name, where).predict(picture) for where in ("cpu", device)]
        assert np.array_equal(*masks) or dice(*masks) >= 0.99, model.name


def test_a_replayed_pass_reads_its_own_image(device):
    pictures = [cell_image(seed)[0] for seed in range(4)]
    stack = pmrseg.load_model("pmrnet-nuclei", device).predict(np.stack(pictures))
    for mask, picture in zip(stack, pictures, strict=True):
        assert dice(mask, pmrseg.load_model("pmrnet-nuclei", "cpu").predict(picture)) >= 0.99


def test_a_click_agrees_with_the_cpus(device):
    wanted = disc(48, 64, 25)
    mask = pmrseg.refine(picture_of(wanted), wanted & False, [(48, 64, 1)], device=device)
    assert dice(mask, wanted) > 0.9


def test_without_memory_the_cpu_takes_over(device):
    model, picture = pmrseg.load_model("pmrnet-nuclei", device), picture_for("a-nuclei")
    limit = getattr(torch, device).set_per_process_memory_fraction
    getattr(torch, device).empty_cache()
    limit(1e-4)
    try:
        with pytest.warns(pmrseg.GpuFull):
            assert model.predict(picture).any()
    finally:
        limit(1.0)
    assert model.device.type == "cpu"


def test_a_fine_tune_learns(device, cells, tmp_path):
    for number in range(3):
        save(cells / f"masks/cell{number}.png", 1 - cell_image(number)[1])
    folders, out = (cells / "images", cells / "masks"), tmp_path / "new.safetensors"
    options = pmrseg.TrainingOptions(steps=150)
    pmrseg.finetune("pmrnet-nuclei", *folders, out, options=options, device=device)
    assert pmrseg.evaluate("pmrnet-nuclei", *folders).mean.dice < 0.2
    assert pmrseg.evaluate(out, *folders, device="cpu").mean.dice > 0.9
