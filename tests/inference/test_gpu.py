"""The GPU paths on a real GPU. Without one these skip, and test_pretend_gpu.py stands in."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from skimage import data

import pmrseg
from pmrseg.inference.acceleration.cuda_graph import CudaGraphed
from pmrseg.inference.acceleration.self_check import self_check
from pmrseg.training import loop
from samples import cell_image, chest_slice, dice, disc, lesion, picture_of, save

# A silent retreat to the CPU would pass every test here.
pytestmark = pytest.mark.filterwarnings("error::pmrseg.core.errors.GpuFull")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no NVIDIA GPU")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no Apple GPU")


@pytest.fixture(
    params=[pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]
)
def device(request):
    return request.param


@pytest.fixture
def full_gpu(device):
    backend = getattr(torch, device)

    def fill():
        backend.empty_cache()
        backend.set_per_process_memory_fraction(1e-4)

    yield fill
    backend.set_per_process_memory_fraction(1.0)


@pytest.fixture
def inverted_cells(cells):
    """Folders of images and masks that the nuclei models get wholly wrong."""
    for number in range(3):
        save(cells / f"masks/cell{number}.png", 1 - cell_image(number)[1])
    return cells / "images", cells / "masks"


def picture_for(name):
    return {
        "vessels": data.retina(),
        "nuclei": np.tile(cell_image(shape=(300, 300))[0], (7, 7)),  # for batches of tiles
        "lungs": chest_slice(),
    }.get(name.partition("-")[2], lesion())


@needs_cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_sound_gpu_passes_the_self_check(dtype):
    assert self_check(torch.device("cuda"), dtype) == ""


def test_masks_agree_with_the_cpus(device):
    assert pmrseg.load_model("pmrnet-nuclei").device.type == device
    for model in pmrseg.list_models():
        picture = picture_for(model.name)
        masks = [pmrseg.load_model(model.name, where).predict(picture) for where in ("cpu", device)]
        assert np.array_equal(*masks) or dice(*masks) >= 0.99, model.name


def test_a_replayed_pass_reads_its_own_image(device):
    stack = np.stack([cell_image(seed)[0] for seed in range(4)])
    masks = [pmrseg.load_model("pmrnet-nuclei", where).predict(stack) for where in ("cpu", device)]
    assert all(dice(*pair) >= 0.99 for pair in zip(*masks, strict=True))


def test_a_batch_shares_the_gpu_between_threads(device, tmp_path):
    for seed in range(16):
        save(tmp_path / f"in/{seed}.png", cell_image(seed)[0])
    result = pmrseg.predict_files("pmrnet-nuclei", tmp_path / "in", tmp_path / "out", device=device)
    assert len(result.written) == 16 and not result.problems
    for path in result.written:
        assert dice(pmrseg.read_image(path).pixels, cell_image(int(path.stem))[1]) > 0.85


class Counting(torch.nn.Conv2d):
    """Counts the passes that ran kernel by kernel. One that `waits` spoils a capture."""

    def __init__(self, waits):
        super().__init__(3, 4, 3, device="cuda")
        self.waits, self.passes = waits, 0

    def forward(self, images):
        self.passes += 1
        if self.waits:
            images.sum().item()
        return super().forward(images)


@needs_cuda
@pytest.mark.parametrize("waits", [False, True])
def test_a_graph_is_replayed_from_any_thread_unless_its_capture_failed(waits):
    network = Counting(waits).requires_grad_(False)
    graphed, stream = CudaGraphed(network), torch.cuda.current_stream()

    def check():
        images = torch.rand(1, 3, 32, 32, device="cuda")
        wanted = torch.nn.Conv2d.forward(network, images)
        assert torch.allclose(graphed(images), wanted, atol=1e-2)
        assert torch.cuda.current_stream() == stream

    check()
    with ThreadPoolExecutor(1) as other:
        for _ in range(3):
            other.submit(check).result()
    check()
    assert network.passes == (6 if waits else 3)
    torch.cuda.empty_cache()


def test_a_click_agrees_with_the_cpus(device):
    wanted = disc(48, 64, 25)
    for _ in range(3):  # the later ones replay a graph
        mask = pmrseg.refine(picture_of(wanted), wanted & False, [(48, 64, 1)], device=device)
        assert dice(mask, wanted) > 0.9


def test_without_memory_the_cpu_predicts(device, full_gpu):
    model, picture = pmrseg.load_model("pmrnet-nuclei", device), picture_for("a-nuclei")
    full_gpu()
    with pytest.warns(pmrseg.GpuFull):
        assert model.predict(picture).any()
    assert model.device.type == "cpu"


def test_without_memory_the_cpu_trains(device, full_gpu, inverted_cells, tmp_path):
    pmrseg.load_model("pmrnet-nuclei", device)  # the self-check still finds room
    full_gpu()
    out, options = tmp_path / "new.safetensors", pmrseg.TrainingOptions(steps=3, crop_px=512)
    with pytest.warns(pmrseg.GpuFull):
        new = pmrseg.train("pmrnet", *inverted_cells, out, options=options, device=device)
    assert new.card.training.steps == 3


@pytest.mark.parametrize("model", ["pmrnet-nuclei", "polyresnet-nuclei"])
def test_a_fine_tune_learns(device, model, inverted_cells, tmp_path):
    out, options = tmp_path / "new.safetensors", pmrseg.TrainingOptions(steps=150)
    pmrseg.finetune(model, *inverted_cells, out, options=options, device=device)
    assert pmrseg.evaluate(model, *inverted_cells).mean.dice < 0.2
    assert pmrseg.evaluate(out, *inverted_cells, device="cpu").mean.dice > 0.9


@needs_cuda
def test_an_older_card_trains_in_float16_and_resumes(inverted_cells, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "fastest_dtype", lambda _: torch.float16)
    out, options = tmp_path / "new.safetensors", pmrseg.TrainingOptions(steps=150)
    settings = {"options": options, "checkpoint": tmp_path / "run", "device": "cuda"}

    def cancel_half_way(progress):
        if progress.fraction > 0.5:
            raise pmrseg.Cancelled

    with pytest.raises(pmrseg.Cancelled):
        pmrseg.train("pmrnet", *inverted_cells, out, on_progress=cancel_half_way, **settings)
    pmrseg.train("pmrnet", *inverted_cells, out, **settings)
    assert pmrseg.evaluate(out, *inverted_cells, device="cpu").mean.dice > 0.9
