"""The command line and the API, on small and large inputs.

python benchmarks/interfaces.py [cases] [folders] [finetune]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import inputs
import numpy as np
import psutil
import torch
from PIL import Image

import pmrseg
from pmrseg.inference.preprocessing import prepare


def timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def command(*arguments: object) -> tuple[float, float]:
    """Run a command, and give its seconds and its peak memory in GB."""
    program, start, peak = Path(sys.executable).with_name("pmrseg"), time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([program, *map(str, arguments)], **quiet)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, peak / 1e9


def time_case(name: str, path: Path) -> None:
    model, out = pmrseg.load_model(name), root / "out" / path.stem
    model.predict(np.ones((64, 64)))
    start = time.perf_counter()
    scan = pmrseg.read_image(path)
    mask = model.predict(scan)
    api = time.perf_counter() - start
    seconds, peak = command("predict", path, "--model", name, "--out", out)
    print(
        f"{name} on {path.name}: API {api:.2f} s, {1e9 * api / mask.size:.0f} ns a pixel; "
        f"command {seconds:.1f} s, {peak:.2f} GB"
    )
    middle = np.argwhere(mask[..., ::7, ::7])
    click = (*middle[len(middle) // 2] * [*[1] * (mask.ndim - 2), 7, 7], 0)
    refining = min(timed(pmrseg.refine, scan, mask, [click]) for _ in range(3))
    seconds, peak = command("measure", "--images", path, "--masks", out, "--out", out / "tables")
    print(
        f"  refine {1000 * refining:.0f} ms; "
        f"measure: API {timed(pmrseg.measure, scan, mask):.2f} s, "
        f"command {seconds:.1f} s, {peak:.2f} GB"
    )
    if "nuclei" in name:
        seconds, peak = command("predict", path, "--model", name, "--out", out / "n", "--instances")
        print(f"  command with --instances {seconds:.1f} s, {peak:.2f} GB")


@torch.inference_mode()
def time_folder(name: str, shape: tuple[int, int], count: int = 1000) -> None:
    """Time a folder. Decoding and the network are also timed alone, on a tenth of the files."""
    folder, model = inputs.photographs(root / f"{shape}", count, shape), pmrseg.load_model(name)
    files, settings = sorted(folder.iterdir())[: count // 20], model.card.preprocessing
    image = prepare(pmrseg.read_image(files[0]).pixels, settings)[None]

    def alone() -> np.ndarray:
        decoding = timed(lambda: [np.asarray(Image.open(path)).shape for path in files])
        network = timed(lambda: [model.runner(image, settings.tta_views) for _ in files])
        return 10 * np.array([decoding, network])

    before = alone()
    seconds, peak = command("predict", folder, "--model", name, "--out", folder.with_suffix(".out"))
    decoding, network = before + alone()
    print(
        f"{count:,} photographs of {shape[1]}x{shape[0]} with {name}: "
        f"command {seconds:.0f} s, {peak:.2f} GB; "
        f"{seconds / (decoding + network):.2f}x "
        f"decoding ({decoding:.0f} s) plus the network ({network:.0f} s)"
    )


def time_finetune(folder: Path, model: str, description: str) -> None:
    folders = "--images", folder / "images", "--masks", folder / "masks"
    out = "--out", folder / "new.safetensors"
    seconds, peak = command("finetune", "--model", model, *folders, *out, "--seconds", 10)
    steps = pmrseg.load_model(out[1]).card.training.steps
    print(f"finetune --seconds 10, {description}: {seconds:.1f} s, {peak:.2f} GB, {steps} steps")


parts = sys.argv[1:] or ["cases", "folders", "finetune"]
with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch)
    if "cases" in parts:
        print(f"pmrseg --help: {command('--help')[0]:.2f} s")
        for shape in ((500, 500), (2000, 3000), (4000, 6000)):
            time_case("pmrnet-nuclei", inputs.nuclei(root, *shape))
        time_case("pmrnet-lungs", inputs.chest(root))
    if "folders" in parts:
        time_folder("polyresnet-polyps", (576, 768))
        time_folder("polyresnet-skin", (1500, 2000))
    if "finetune" in parts:
        time_finetune(inputs.cell_folders(root / "cells", 20), "pmrnet-nuclei", "20 small images")
        time_finetune(inputs.chests(root / "chests", 50), "pmrnet-lungs", "50 CT volumes")
