"""Every GPU branch that can run without a GPU. This is no evidence of a real one's speed."""

from functools import partial

import pytest
import torch
from torch.utils._pytree import tree_map_only

import pmrseg
from pmrseg.inference import predictor, tiling
from pmrseg.inference.acceleration import device as devices
from pmrseg.inference.acceleration.self_check import self_check
from pmrseg.interactive.network import click_model
from pmrseg.models import weights
from pmrseg.training import loop
from pretend_gpu import DEVICE, PretendGpu
from samples import cell_image, chest_slice, dice, disc, lesion, picture_of

pytestmark = pytest.mark.filterwarnings(
    "error::pmrseg.core.errors.GpuFull",
    "ignore:for .* copying from a non-meta parameter",  # the pretend GPU goes by that name
)
CELLS, NUCLEI = cell_image()


@pytest.fixture
def gpu(monkeypatch):
    """A computer on which "auto" finds the pretend GPU."""
    gpu, network_from_state = PretendGpu(), weights.network_from_state

    def load(*arguments, **options):
        with gpu.paused():
            return network_from_state(*arguments, **options)

    monkeypatch.setattr(weights, "network_from_state", load)
    monkeypatch.setattr(devices, "find_gpu", lambda name: DEVICE)
    monkeypatch.setattr(predictor, "free_bytes", lambda device: 2**30 if device == DEVICE else 0)
    with gpu:
        yield gpu


@pytest.fixture
def unchecked_gpu(gpu):
    self_check.cache_clear()
    yield gpu
    self_check.cache_clear()


def raising(error, operator="conv", least_batch=1):
    def fault(name, tensors, result):
        if operator in name and len(tensors[0]) >= least_batch:
            raise error
        return result

    return fault


def spoiling(operator, spoil):
    def fault(name, tensors, result):
        return spoil(result) if operator in name else result

    return fault


NOT_NUMBERS = spoiling("conv", partial(tree_map_only, torch.Tensor, lambda maps: maps * torch.nan))
FAULTS = {
    "ran out of memory": raising(torch.OutOfMemoryError("CUDA out of memory.")),
    "ran out of memory, so": raising(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")),
    "illegal memory access": raising(RuntimeError("CUDA error: an illegal memory access")),
    "a number|not numbers": NOT_NUMBERS,
}


@pytest.fixture
def finetune(cells, tmp_path):
    """Fine-tune a tiny model on a device, and give the result's logits."""
    folders, parent = (cells / "images", cells / "masks"), tmp_path / "parent.safetensors"
    options = pmrseg.TrainingOptions(steps=2, crop_px=32)
    pmrseg.train("pmrnet", *folders, parent, options=options, layers=2, branches=1, device="cpu")

    def run(device):
        out = tmp_path / f"{device}.safetensors"
        pmrseg.finetune(parent, *folders, out, options=options, device=device)
        return pmrseg.load_model(out, "cpu").logits(CELLS)

    return run


@pytest.mark.parametrize(
    ("name", "picture"),
    [("pmrnet-nuclei", CELLS), ("polyresnet-lungs", chest_slice()), ("pmrnet-skin", lesion())],
)
def test_masks_agree_with_the_cpus(gpu, name, picture):
    model = pmrseg.load_model(name)
    assert dice(model.predict(picture), pmrseg.load_model(name, "cpu").predict(picture)) > 0.99
    assert model.device == DEVICE


def test_a_click_runs_on_the_gpu_and_outlives_its_failure(gpu):
    wanted = disc(48, 64, 25)
    arguments = picture_of(wanted), wanted & False, [(48, 64, 1)]
    click_model.cache_clear()
    devices.pick_device()
    gpu.used.clear()
    try:
        assert dice(pmrseg.refine(*arguments), wanted) > 0.9
        assert any("conv" in name for name in gpu.used)
        gpu.fault = FAULTS["ran out of memory"]
        with pytest.warns(pmrseg.GpuFull):
            assert dice(pmrseg.refine(*arguments), wanted) > 0.9
    finally:
        click_model.cache_clear()


def test_training_agrees_with_the_cpus_in_a_layout_that_apple_gpus_get_right(finetune, gpu):
    devices.pick_device()
    gpu.used.clear()
    torch.testing.assert_close(finetune("auto"), finetune("cpu"), atol=0.1, rtol=0.1)
    assert "convolution_backward" in gpu.used
    assert not {name for name in gpu.channels_last if "norm" in name or "conv" in name}


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (raising(RuntimeError("the driver is too old")), "the driver is too old"),
        (NOT_NUMBERS, "predictions differ"),
        (
            spoiling("batch_norm_backward", lambda found: (-found[0], *found[1:])),
            "gradients differ",
        ),
    ],
)
def test_a_gpu_that_fails_the_self_check_is_not_used(unchecked_gpu, fault, reason):
    unchecked_gpu.fault = fault
    with pytest.warns(pmrseg.GpuFull, match=reason):
        model = pmrseg.load_model("pmrnet-nuclei")
    assert model.device.type == "cpu" and dice(model.predict(CELLS), NUCLEI) > 0.9
    assert reason in devices.why_gpu_is_unused()


def test_a_card_that_is_too_old_is_named(unchecked_gpu, monkeypatch):
    unchecked_gpu.fault = raising(
        RuntimeError("CUDA error: no kernel image is available for execution")
    )
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])
    with pytest.warns(pmrseg.GpuFull, match="sm_61, and this PyTorch is for sm_75, sm_90"):
        assert devices.pick_device() == devices.CPU


@pytest.mark.parametrize("reason", FAULTS)
def test_a_failure_while_predicting_ends_in_the_right_mask(gpu, reason):
    model = pmrseg.load_model("pmrnet-nuclei")
    gpu.fault = FAULTS[reason]
    with pytest.warns(pmrseg.GpuFull, match=reason):
        assert dice(model.predict(CELLS), NUCLEI) > 0.9
    assert model.device.type == "cpu"


@pytest.mark.parametrize("reason", FAULTS)
def test_a_failure_while_training_ends_in_the_cpus_model(finetune, gpu, reason):
    devices.pick_device()
    gpu.fault = FAULTS[reason]
    with pytest.warns(pmrseg.GpuFull):
        rescued = finetune("auto")
    assert torch.equal(rescued, finetune("cpu"))


def test_a_full_gpu_first_takes_fewer_tiles_at_once(gpu, monkeypatch):
    monkeypatch.setattr(tiling, "TILE_PX", 256)
    model, (picture, wanted) = pmrseg.load_model("pmrnet-nuclei"), cell_image(shape=(32, 768))
    gpu.fault = raising(torch.OutOfMemoryError("CUDA out of memory."), least_batch=2)
    assert dice(model.predict(picture), wanted) > 0.9
    assert (model.device, model.runner.largest_batch) == (DEVICE, 1)


def test_half_precision_that_overflows_gives_way_to_float32(gpu):
    model = pmrseg.load_model("pmrnet-nuclei")
    model.runner.dtype = torch.bfloat16
    gpu.fault = spoiling("conv", lambda maps: maps * torch.inf if maps.itemsize == 2 else maps)
    assert dice(model.predict(CELLS[:32, :64]), NUCLEI[:32, :64]) > 0.9
    assert (model.device, model.runner.dtype) == (DEVICE, torch.float32)


def test_float16_training_scales_its_gradients(monkeypatch, cells, tmp_path):
    monkeypatch.setattr(loop, "fastest_dtype", lambda device: torch.float16)
    losses, options = [], pmrseg.TrainingOptions(steps=25, crop_px=32, batch=2)
    paths = cells / "images", cells / "masks", tmp_path / "new.safetensors"
    settings = {"options": options, "layers": 2, "branches": 1, "device": "cpu"}
    pmrseg.train("pmrnet", *paths, on_progress=lambda now: losses.append(now.loss), **settings)
    assert sum(losses[-5:]) < 0.8 * sum(losses[:5])
