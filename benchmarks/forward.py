"""Our networks beside their peers: python benchmarks/forward.py [DEVICE] [--part PART]...

With cuda or mps, this is the one benchmark to run on a GPU machine.
"""

import io
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np
import torch
import typer
from inputs import cell_image, chest_slice, lesion, resized
from peer_networks import nnunet
from skimage import data
from timing import race

import pmrseg
from pmrseg.inference.acceleration.cuda_graph import CudaGraphed
from pmrseg.inference.acceleration.device import CPU, device_name, fastest_dtype, pick_device
from pmrseg.inference.acceleration.fusion import fused
from pmrseg.inference.acceleration.layout import memory_format
from pmrseg.inference.preprocessing import prepare
from pmrseg.masks.example import Example
from pmrseg.models.library import ModelEntry, find_model
from pmrseg.models.weights import load_network
from pmrseg.nets import Network, PMRNet
from pmrseg.training.cache import ExampleCache
from pmrseg.training.fit import fit
from pmrseg.training.losses import bce_and_dice
from pmrseg.training.options import FINETUNE
from pmrseg.training.sampling import Sampler

PICTURES = {
    "nuclei": data.immunohistochemistry(),
    "lungs": chest_slice(512),
    "skin": resized(lesion(), (512, 512)),
}
PHOTOGRAPH = resized(data.retina(), (512, 512))
STEPS = 12
NETWORKS, TASKS = ("pmrnet", "polyresnet"), ("vessels", "nuclei", "lungs", "skin", "polyps")
PARTS = ["forward", "training", "whole"]


def picture_for(entry: ModelEntry) -> np.ndarray:
    return PICTURES.get(entry.name.partition("-")[2], PHOTOGRAPH)


@torch.inference_mode()
def mask_of(network: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    return (network(images) > 0).cpu()  # the copy also waits for a GPU


def runtimes(network: Network, images: torch.Tensor) -> dict[str, Callable[[], object]]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # nothing may be sent
    import onnxruntime
    import openvino

    onnxruntime.disable_telemetry_events()
    content = io.BytesIO()
    torch.onnx.export(network, (images,), content, input_names=["x"], dynamo=False)
    options, core = onnxruntime.SessionOptions(), openvino.Core()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # for the others' turns
    session = onnxruntime.InferenceSession(content.getvalue(), options)
    compiled = core.compile_model(core.read_model(content.getvalue()), "CPU")
    return {
        "ONNX Runtime": partial(session.run, None, {"x": images.numpy()}),
        "OpenVINO": partial(compiled, images.numpy()),
    }


def time_forward(
    name: str, plain: Network, images: torch.Tensor, device: torch.device, with_runtimes: bool
) -> None:
    packed = images.to(device, fastest_dtype(device), memory_format=memory_format(device))
    runners = {
        "ours": partial(mask_of, CudaGraphed(fused(plain)), packed),
        "eager": partial(mask_of, plain.to(device), images.to(device)),
    }
    seconds = race(runners | (runtimes(plain, images) if with_runtimes else {}), rounds=9)
    ours, eager = runners["ours"](), runners["eager"]()
    agreement = (ours == eager).float().mean()
    own = seconds.pop("ours")
    ratios = ", ".join(f"{other / own:.2f}x {peer}" for peer, other in seconds.items())
    print(f"{name} at {images.shape[-1]} px: {1000 * own:.1f} ms, {ratios}; {agreement:.2%} alike")


def time_training(entry: ModelEntry, device: torch.device) -> None:
    """Time our steps against float32 with AdamW, on one batch that it need not even draw."""
    examples, card = [Example(*cell_image(seed, (512, 512))) for seed in range(4)], entry.card
    options = FINETUNE.model_copy(update={"seconds": None, "steps": STEPS})
    sampler = Sampler(ExampleCache.of(examples, card, options), options)
    plain = load_network(entry).to(device).train()
    batch, optimiser = sampler.batch(0, device), torch.optim.AdamW(plain.parameters())

    def plain_steps() -> None:
        for _ in range(STEPS):
            optimiser.zero_grad()
            loss = bce_and_dice(plain(batch.images), batch.targets)
            loss.backward()
            optimiser.step()
            loss.item()

    steps: list[float] = []

    def our_steps() -> None:
        times: list[float] = []
        fit(
            load_network(entry),
            card,
            [lambda: examples],
            options,
            device,
            None,
            lambda _: times.append(time.perf_counter()),
        )
        steps.append((times[-1] - times[0]) / (STEPS - 1))

    seconds = race(
        {
            "ours": our_steps,
            "plain": plain_steps,
            "sampling": lambda: [
                sampler.batch(n, device).images.sum().item() for n in range(STEPS)
            ],
        },
        rounds=3,
    )
    step = float(np.median(steps[1:]))
    shares = {name: own / STEPS / step for name, own in seconds.items()}
    print(
        f"{entry.name}: {options.batch / step:.0f} samples a second, "
        f"{shares['plain']:.2f}x plain; sampling is {shares['sampling']:.0%}"
    )


def time_whole(models: list[ModelEntry]) -> None:
    peers = {"the paper's": PMRNet(), "nnU-Net's": nnunet(stages=8, labels=2)}
    noise = torch.rand(1, 3, 512, 512)
    runners = {name: partial(mask_of, net.eval(), noise) for name, net in peers.items()}
    for entry in models:
        model = pmrseg.load_model(entry.name, "cpu")
        runners[entry.name] = partial(model.predict, picture_for(entry))
    seconds = race(runners, rounds=5)
    for name, own in seconds.items():
        ratios = ", ".join(f"{seconds[peer] / own:.1f}x {peer}" for peer in peers)
        print(f"{name}: {1000 * own:.0f} ms, {ratios}")


def time_passes(models: list[ModelEntry], device: torch.device, with_runtimes: bool) -> None:
    for entry in models:
        settings = entry.card.preprocessing
        image = prepare(picture_for(entry), settings)
        images = image.expand(min(settings.tta_views, 4), 3, -1, -1).contiguous()
        time_forward(entry.name, load_network(entry), images, device, with_runtimes)
    if device != CPU:
        time_forward("the paper's", PMRNet().eval(), torch.rand(1, 3, 512, 512), device, False)


def main(
    device_type: Annotated[str, typer.Argument()] = "cpu",
    part: Annotated[list[str], typer.Option(help="forward, training or whole")] = PARTS,
    ours_only: Annotated[bool, typer.Option(help="Leave out the other runtimes.")] = False,
) -> None:
    device = pick_device(device_type)
    with_peers = device == CPU and not ours_only
    print(f"{device_name(device)}, {fastest_dtype(device)}, torch {torch.__version__}")
    torch.manual_seed(0)
    bundled = [find_model(f"{net}-{task}") for task in TASKS for net in NETWORKS]
    if "forward" in part:
        print("\nOne forward pass, with the same weights:")
        time_passes(bundled, device, with_peers)
    if "training" in part:
        print("\nTraining:")
        for net in NETWORKS:
            time_training(find_model(f"{net}-nuclei"), device)
    if "whole" in part and device == CPU:
        print("\nFrom a 512x512 array to its mask, with every step:")
        time_whole(bundled)


if __name__ == "__main__":
    typer.run(main)
