"""The tuned path against plain float32 eager PyTorch: python benchmarks/forward.py [DEVICE]

First the same weights on the same 512x512 input. Then each model against two larger networks.
"""

import sys
from functools import partial

import numpy as np
import torch
from baselines import UNet
from skimage import data, transform
from timing import machine, race

import pmrseg
from pmrseg.engine.device import fastest_dtype, pick_device
from pmrseg.engine.prepare import prepare
from pmrseg.engine.tuning import tuned
from pmrseg.engine.weights import load_network
from pmrseg.nets import PMRNet

PHOTOGRAPH = (255 * transform.resize(data.retina(), (512, 512))).astype(np.uint8)
PICTURES = {
    "nuclei": data.immunohistochemistry(),
    "lungs": 2000 * transform.resize(data.shepp_logan_phantom(), (512, 512)) - 1000,
}


@torch.inference_mode()
def mask_of(network: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    return (network(images) > 0).cpu()  # the copy also waits for a GPU


device = pick_device(sys.argv[1] if sys.argv[1:] else "cpu")
print(f"{machine()}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}")
print(f"On this {device.type} the tuned path uses {fastest_dtype(device)}.")
torch.manual_seed(0)
peers = {"the paper's PMR-Net": PMRNet(), "nnU-Net's network": UNet(stages=8)}
plain_input = torch.rand(1, 3, 512, 512, device=device)
whole = {name: partial(mask_of, net.eval().to(device), plain_input) for name, net in peers.items()}
for entry in filter(lambda entry: entry.bundled, pmrseg.list_models()):
    picture = PICTURES.get(entry.name.partition("-")[2], PHOTOGRAPH)
    model = pmrseg.load_model(entry.name, device.type)
    whole[entry.name] = partial(model.segment, pmrseg.Scan.from_array(picture))
    if entry.card.network.patch > 1:
        continue  # it never sees 512 px

    plain = load_network(entry).to(device)
    settings = entry.card.preprocessing.model_copy(update={"field_px": None})
    images = prepare(picture, settings).expand(1, 3, -1, -1).contiguous().to(device)
    runners = {"eager": partial(mask_of, plain, images)}
    for dtype in dict.fromkeys([torch.float32, fastest_dtype(device)]):
        packed = images.to(dtype=dtype, memory_format=torch.channels_last)
        runners[str(dtype)] = partial(mask_of, tuned(plain, device, dtype), packed)
    seconds = race(runners, rounds=9)
    print(f"{entry.name}: eager {1000 * seconds['eager']:.0f} ms")
    reference = runners.pop("eager")()
    for name, run in runners.items():
        mask = run()
        dice = 2 * (mask & reference).sum() / (mask.sum() + reference.sum())
        print(
            f"  tuned {name}: {1000 * seconds[name]:.0f} ms, "
            f"{seconds['eager'] / seconds[name]:.2f}x eager, Dice {dice:.4f}"
        )

print("\nFrom a 512x512 array to its mask, with every step:")
seconds = race(whole, rounds=5)
for name, own in seconds.items():
    ratios = (f"{seconds[peer] / own:.1f}x {peer}" for peer in peers)
    print(f"{name}: {1000 * own:.0f} ms, {', '.join(ratios)}")
