"""The tuned path against plain float32 eager PyTorch: python benchmarks/forward.py [DEVICE]

Both run the same weights on the same 512x512 input. bfloat16 is timed even where the processor
only emulates it, because that still shows how well its masks agree.
"""

import sys
from functools import partial

import numpy as np
import torch
from skimage import data, transform
from timing import machine, race

import pmrseg
from pmrseg.engine.device import fastest_dtype, pick_device
from pmrseg.engine.prepare import prepare
from pmrseg.engine.tuning import tuned
from pmrseg.engine.weights import load_network
from pmrseg.nets import PMRNet

PICTURES = {
    "vessels": (255 * transform.resize(data.retina(), (512, 512))).astype(np.uint8),
    "nuclei": data.immunohistochemistry(),
}


@torch.inference_mode()
def mask_of(network: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    return (network(images) > 0).cpu()  # the copy also waits for a GPU


device = pick_device(sys.argv[1] if sys.argv[1:] else "cpu")
print(f"{machine()}, {torch.backends.cpu.get_cpu_capability()}, torch {torch.__version__}")
print(f"On this {device.type} the tuned path uses {fastest_dtype(device)}.")
paper = PMRNet().eval().to(device)
for entry in pmrseg.list_models():
    if (picture := PICTURES.get(entry.name.partition("-")[2])) is None:
        continue
    plain = load_network(entry).to(device)
    settings = entry.card.preprocessing.model_copy(update={"field_px": None})
    images = prepare(picture, settings).expand(1, 3, -1, -1).contiguous().to(device)
    runners = {"eager": partial(mask_of, plain, images)}
    for dtype in (torch.float32, torch.bfloat16):
        packed = images.to(dtype=dtype, memory_format=torch.channels_last)
        runners[str(dtype)] = partial(mask_of, tuned(plain, device, dtype), packed)
    emulated = {str(torch.bfloat16)} if fastest_dtype(device) == torch.float32 else set()
    seconds = race({k: v for k, v in runners.items() if k not in emulated}, rounds=15)
    seconds |= race({name: runners[name] for name in emulated}, rounds=1)

    print(f"\n{entry.name}: eager {1000 * seconds['eager']:.0f} ms")
    reference = runners.pop("eager")()
    for name, run in runners.items():
        mask = run()
        dice = 2 * (mask & reference).sum() / (mask.sum() + reference.sum())
        print(
            f"  tuned {name}{' (emulated)' * (name in emulated)}: {1000 * seconds[name]:.0f} ms, "
            f"{seconds['eager'] / seconds[name]:.2f}x eager, Dice {dice:.4f}"
        )
    whole = partial(pmrseg.load_model(entry.name, device.type).predict, picture)
    seconds = race({"ours": whole, "paper": partial(mask_of, paper, images)}, rounds=3)
    print(
        f"  array to mask, all steps: {1000 * seconds['ours']:.0f} ms, "
        f"{seconds['paper'] / seconds['ours']:.1f}x the paper's PMR-Net ({seconds['paper']:.2f} s)"
    )
