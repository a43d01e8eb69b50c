"""Our networks beside their peers: python benchmarks/forward.py [DEVICE] [--ours-only]

With cuda or mps, this is the one benchmark to run on a GPU machine.
"""

import io
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from inputs import cell_image, chest_slice, lesion, resized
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


@torch.inference_mode()
def mask_of(network: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    return (network(images) > 0).cpu()  # the copy also waits for a GPU


def runtimes(network: Network, images: torch.Tensor) -> dict[str, Callable[[], object]]:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # nothing may be sent
    import onnxruntime
    import openvino

    onnxruntime.disable_telemetry_events()
    torch.onnx.export(network, (images,), content := io.BytesIO(), input_names=["x"], dynamo=False)
    options, core = onnxruntime.SessionOptions(), openvino.Core()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # for the others' turns
    session = onnxruntime.InferenceSession(content.getvalue(), options)
    compiled = core.compile_model(core.read_model(content.getvalue()), "CPU")
    return {
        "ONNX Runtime": partial(session.run, None, {"x": images.numpy()}),
        "OpenVINO": partial(compiled, images.numpy()),
    }


def time_forward(name: str, plain: Network, images: torch.Tensor) -> None:
    packed = images.to(device, fastest_dtype(device), memory_format=memory_format(device))
    runners = {
        "ours": partial(mask_of, CudaGraphed(fused(plain)), packed),
        "eager": partial(mask_of, plain.to(device), images.to(device)),
    }
    seconds = race(runners | (runtimes(plain, images) if with_peers else {}), rounds=9)
    ours, eager = runners["ours"](), runners["eager"]()
    agreement = (ours == eager).float().mean()
    own = seconds.pop("ours")
    ratios = ", ".join(f"{other / own:.2f}x {peer}" for peer, other in seconds.items())
    print(f"{name} at {images.shape[-1]} px: {1000 * own:.1f} ms, {ratios}; {agreement:.2%} alike")


def time_training(entry: ModelEntry) -> None:
    """Plain is float32 with AdamW, on one batch that it need not even draw."""
    examples, card = [Example(*cell_image(seed, (512, 512))) for seed in range(4)], entry.card
    options = FINETUNE.model_copy(update={"seconds": None, "steps": STEPS})
    sampler, plain = (
        Sampler(ExampleCache.of(examples, card, options), options),
        load_network(entry).to(device).train(),
    )
    batch, optimiser = sampler.batch(0, device), torch.optim.AdamW(plain.parameters())

    def plain_steps() -> None:
        for _ in range(STEPS):
            optimiser.zero_grad()
            (loss := bce_and_dice(plain(batch.images), batch.targets)).backward()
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
    from dynamic_network_architectures.architectures.unet import PlainConvUNet

    nnunet = PlainConvUNet(  # as nnU-Net plans it for 512 px
        input_channels=3,
        n_stages=8,
        features_per_stage=[32, 64, 128, 256, 512, 512, 512, 512],
        conv_op=torch.nn.Conv2d,
        kernel_sizes=3,
        strides=[1] + [2] * 7,
        n_conv_per_stage=2,
        num_classes=2,
        n_conv_per_stage_decoder=2,
        conv_bias=True,
        norm_op=torch.nn.InstanceNorm2d,
        norm_op_kwargs={"affine": True},
        nonlin=torch.nn.LeakyReLU,
        nonlin_kwargs={"inplace": True},
    )
    peers, noise = {"the paper's": PMRNet(), "nnU-Net's": nnunet}, torch.rand(1, 3, 512, 512)
    runners = {name: partial(mask_of, net.eval(), noise) for name, net in peers.items()}
    for entry in models:
        picture = PICTURES.get(entry.name.partition("-")[2], PHOTOGRAPH)
        runners[entry.name] = partial(pmrseg.load_model(entry.name, "cpu").predict, picture)
    seconds = race(runners, rounds=5)
    for name, own in seconds.items():
        ratios = ", ".join(f"{seconds[peer] / own:.1f}x {peer}" for peer in peers)
        print(f"{name}: {1000 * own:.0f} ms, {ratios}")


device = pick_device(sys.argv[1] if sys.argv[1:] else "cpu")
with_peers = device == CPU and "--ours-only" not in sys.argv
print(f"{device_name(device)}, {fastest_dtype(device)}, torch {torch.__version__}")
torch.manual_seed(0)
bundled = [entry for entry in pmrseg.list_models() if entry.bundled]

print("\nOne forward pass, with the same weights:")
for entry in bundled:
    own = entry.card.preprocessing
    picture = PICTURES.get(entry.name.partition("-")[2], PHOTOGRAPH)
    image = prepare(picture, own.model_copy(update={"field_px": None})).expand(1, 3, -1, -1)
    time_forward(entry.name, load_network(entry), image.contiguous())
    if entry.card.network.patch > 1:  # these really work at a smaller size
        images = prepare(picture, own).expand(min(own.tta_views, 4), 3, -1, -1)
        time_forward("  as it is used,", load_network(entry), images.contiguous())
if device != CPU:
    time_forward("the paper's PMR-Net", PMRNet().eval(), torch.rand(1, 3, 512, 512))

print("\nTraining:")
for name in ("pmrnet-nuclei", "polyresnet-nuclei"):
    time_training(find_model(name))

if with_peers:
    print("\nFrom a 512x512 array to its mask, with every step:")
    time_whole(bundled)
