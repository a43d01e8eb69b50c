"""The command line against the API, on small and large inputs: python benchmarks/interfaces.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nibabel
import numpy as np
import psutil
from skimage import data, transform
from timing import machine

import pmrseg

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from samples import cell_folders, cell_image, save


def command(*arguments: object) -> tuple[float, float]:
    """Its seconds, and its peak memory in GB."""
    program, start, peak = Path(sys.executable).with_name("pmrseg"), time.perf_counter(), 0
    process = psutil.Popen([program, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e9


with tempfile.TemporaryDirectory() as scratch:
    root, cells = Path(scratch), cell_image(shape=(500, 500))[0]
    photograph = (255 * transform.resize(data.retina(), (4000, 4000), order=1)).astype(np.uint8)
    nibabel.Nifti1Image(np.dstack([cells] * 40), np.eye(4)).to_filename(root / "500x500x40.nii.gz")
    inputs = [
        ("pmrnet-nuclei", save(root / "500x500.png", cells)),
        ("pmrnet-nuclei", save(root / "6000x4000.png", np.tile(cells, (8, 12)))),
        ("pmrnet-nuclei", root / "500x500x40.nii.gz"),
        ("pmrnet-vessels", save(root / "4000x4000.jpg", photograph)),
    ]
    print(machine())
    print(f"pmrseg --help: {command('--help')[0]:.2f} s")
    for name, path in inputs:
        model = pmrseg.load_model(name)
        model.predict(cells)
        start = time.perf_counter()
        model.predict(pmrseg.read_image(path))
        api = time.perf_counter() - start
        seconds, peak = command("predict", path, "--model", name, "--out", root / "out")
        print(
            f"{name} on {path.name}: API {api:.2f} s; "
            f"command {seconds:.1f} s ({seconds / api:.1f}x the API), {peak:.2f} GB"
        )
    cell_folders(root, 20)
    folders = "--images", root / "images", "--masks", root / "masks"
    out = "--out", root / "new.safetensors"
    seconds, _ = command("finetune", "--model", "pmrnet-nuclei", *folders, *out, "--seconds", 10)
    print(f"pmrseg finetune --seconds 10 on 20 images: {seconds:.1f} s")
