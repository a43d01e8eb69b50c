"""Simulated inputs, small and large, that no model or setting was tuned to."""

import sys
from pathlib import Path

import nibabel
import numpy as np
from skimage import data, transform

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from samples import cell_folders, cell_image, save  # noqa: F401 - for the benchmarks


def resized(picture: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return (255 * transform.resize(picture, shape, order=1, anti_aliasing=False)).astype(np.uint8)


def nuclei(root: Path, height: int, width: int) -> Path:
    tile = cell_image(shape=(500, 500))[0]
    return save(root / f"{width}x{height}.png", np.tile(tile, (height // 500, width // 500)))


def photographs(folder: Path, count: int, shape: tuple[int, int]) -> Path:
    content = save(folder / "0.jpg", resized(data.skin(), shape), quality=90).read_bytes()
    for number in range(1, count):
        (folder / f"{number}.jpg").write_bytes(content)
    return folder


def chest(root: Path, slices: int = 400) -> Path:
    """A body with two lungs, in Hounsfield units."""
    y, x = np.ogrid[-1:1:512j, -1:1:512j]
    noise = np.random.default_rng(0).normal(0, 15, (512, 512))
    volume = np.empty((slices, 512, 512), np.int16)
    for plane, size in zip(volume, np.sin(np.linspace(0.1, 3, slices)), strict=True):
        lungs = ((abs(x) - 0.38) / 0.28) ** 2 + (y / 0.42) ** 2 < size
        plane[:] = np.where((x / 0.85) ** 2 + (y / 0.6) ** 2 < 1, 40 - 880 * lungs, -1000) + noise
    nibabel.Nifti1Image(volume.T, np.diag([-0.7, -0.7, 0.8, 1])).to_filename(root / "chest.nii")
    return root / "chest.nii"
