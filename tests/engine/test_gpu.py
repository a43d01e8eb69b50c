"""These skip without a GPU: pytest tests/engine/test_gpu.py"""

import pytest
import torch
from skimage import data

import pmrseg
from samples import cell_image, save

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


def test_masks_agree_with_the_cpus(device):
    assert pmrseg.load_model("pmrnet-nuclei").device.type == device
    for model in pmrseg.list_models():
        image = data.retina() if "vessels" in model.name else cell_image(shape=(1100, 1300))[0]
        masks = [pmrseg.load_model(model.name, where).predict(image) for where in ("cpu", device)]
        assert (masks[0] != masks[1]).mean() < 0.003, model.name


def test_a_fine_tune_learns(device, cells, tmp_path):
    for number in range(3):
        save(cells / f"masks/cell{number}.png", 1 - cell_image(number)[1])
    folders, out = (cells / "images", cells / "masks"), tmp_path / "new.safetensors"
    options = pmrseg.TrainingOptions(steps=150)
    pmrseg.finetune("pmrnet-nuclei", *folders, out, options=options, device=device)
    assert pmrseg.evaluate("pmrnet-nuclei", *folders).mean.dice < 0.2
    assert pmrseg.evaluate(out, *folders, device="cpu").mean.dice > 0.9
