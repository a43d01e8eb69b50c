"""Simulated inputs, small and large, that no model or setting was tuned to."""

import sys
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage
from skimage import transform

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from samples import cell_folders, cell_image, chest_slice, lesion, save  # noqa: F401 - for the benchmarks


def resized(picture: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return (255 * transform.resize(picture, shape, order=1, anti_aliasing=False)).astype(np.uint8)


def nuclei(root: Path, height: int, width: int) -> Path:
    tile = cell_image(shape=(500, 500))[0]
    return save(root / f"{width}x{height}.png", np.tile(tile, (height // 500, width // 500)))


def photographs(folder: Path, count: int, shape: tuple[int, int]) -> Path:
    grain = np.random.default_rng(0).integers(0, 9, (*shape, 1), np.uint8)
    content = save(folder / "0.jpg", resized(lesion(), shape) + grain, quality=90).read_bytes()
    for number in range(1, count):
        (folder / f"{number}.jpg").write_bytes(content)
    return folder


def chest(root: Path, slices: int = 400) -> Path:
    volume = np.stack([chest_slice(512, size) for size in np.sin(np.linspace(0.1, 3, slices))])
    nibabel.Nifti1Image(volume.T, np.diag([-0.7, -0.7, 0.8, 1])).to_filename(root / "chest.nii")
    return root / "chest.nii"


def chests(root: Path, count: int, slices: int = 130) -> Path:
    """Write folders of CT volumes and lung masks. One voxel makes each a different case."""
    for folder in ("images", "masks"):
        (root / folder).mkdir(parents=True)
    first = nibabel.load(chest(root, slices))
    volume = np.array(first.dataobj)
    lungs = ndimage.binary_fill_holes(volume > -350, np.ones((3, 3, 1))) & (volume <= -350)
    mask = nibabel.Nifti1Image(lungs.view(np.uint8), first.affine)
    mask.to_filename(root / "mask.nii.gz")
    for number in range(count):
        volume[256, 256] = number
        nibabel.Nifti1Image(volume, first.affine).to_filename(root / f"images/{number}.nii")
        (root / "mask.nii.gz").copy(root / f"masks/{number}.nii.gz")
    return root
