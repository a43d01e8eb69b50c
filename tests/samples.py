"""Simulated images and files, and the way to the real ones."""

import json
import os
from pathlib import Path

import numpy as np
import psutil
import pytest
import tifffile
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from scipy.ndimage import binary_dilation, gaussian_filter

SHARED = Path(os.environ.get("PMRSEG_SHARED", Path(__file__).parents[2] / "shared"))


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"the real images in {name} are not here: set PMRSEG_SHARED")
    return SHARED / name


def workers():
    children = (p for p in psutil.Process().children() if p.status() != psutil.STATUS_ZOMBIE)
    return [child for child in children if "pmrseg.worker" in child.cmdline()]


def cell_image(seed=0, shape=(96, 128)):
    """Bright discs on a dark ground, and their mask."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    mask = np.zeros(shape, bool)
    for _ in range(max(1, mask.size // 1500)):
        row, column = rng.uniform(0, shape)
        mask |= np.hypot(rows - row, columns - column) < rng.uniform(6, 10)
    image = 20 + 150 * gaussian_filter(mask * 1.0, 1) + rng.normal(0, 4, shape)
    return image.clip(0, 255).astype(np.uint8), mask.astype(np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def in_other_case(path):
    """The same file as macOS and Windows also find it. Elsewhere a hard link stands in for that."""
    other = path.with_stem(path.stem.swapcase()).with_suffix(path.suffix.lower())
    if not other.exists():
        other.hardlink_to(path)
    return other


def cell_folders(root, count):
    for number in range(count):
        image, mask = cell_image(number)
        save(root / "images" / f"cell{number}.png", image)
        save(root / "masks" / f"cell{number}.png", mask * 255)
    return root


def ring_image(seed):
    """A task that no bundled model knows: the ring around each disc."""
    image, discs = cell_image(seed)
    return image, (binary_dilation(discs, iterations=5) & (discs == 0)).astype(np.uint8)


def ring_folders(root, count, name="cell{}.png"):
    for number in range(count):
        for kind, pixels in zip(("images", "masks"), ring_image(number), strict=True):
            save(root / kind / name.format(number, number // 2), pixels)
    return root


def dice(one, other):
    one, other = np.asarray(one) > 0, np.asarray(other) > 0
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def phantom(shape=(5, 12, 16)):
    """Labels that no flip or swap of axes leaves the same."""
    labels = np.zeros(shape, np.uint8)
    labels[0:2, 1:4, 2:9] = 1
    labels[3, 7:9, 11:13] = 2
    return labels


def dicom_slice(pixels, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality = uid.CTImageStorage, "CT"
    dataset.StudyInstanceUID = dataset.FrameOfReferenceUID = "1.2.3"
    dataset.SeriesInstanceUID = "1.2.3.4"
    dataset.set_pixel_data(pixels.astype(np.int16), "MONOCHROME2", 16)
    dataset.update(tags)
    return dataset


def dicom_series(
    folder, volume, orientation=(1, 0, 0, 0, 1, 0), step=None, prefix="IM", depths=None, **tags
):
    """Named and numbered in the reverse of their order in the patient."""
    folder.mkdir(parents=True, exist_ok=True)
    step = 2.5 * np.cross(orientation[:3], orientation[3:]) if step is None else np.array(step)
    for index, pixels in enumerate(volume):
        number = len(volume) - index
        corner = np.array([-30, 12, 100]) + step * (depths[index] if depths else index)
        geometry = {
            "ImageOrientationPatient": [round(float(x), 8) for x in orientation],
            "ImagePositionPatient": [round(float(x), 6) for x in corner],
            "PixelSpacing": [0.5, 0.8],
            "SliceThickness": 2.5,
            "InstanceNumber": number,
        }
        dataset = dicom_slice(pixels, **(geometry | tags))
        dataset.save_as(folder / f"{prefix}{number}", enforce_file_format=True)
    return folder


def save_ome_channels(folder):
    """One OME-TIFF image whose two channels are in a file each."""
    names = [f"cell_C{n}.ome.tif" for n in range(2)]
    parts = "".join(
        f'<TiffData FirstC="{n}" PlaneCount="1"><UUID FileName="{name}">id{n}</UUID></TiffData>'
        for n, name in enumerate(names)
    )
    sizes = 'SizeX="64" SizeY="48" SizeC="2" SizeZ="1" SizeT="1"'
    for n, name in enumerate(names):
        xml = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="id{n}"><Image>'
            f'<Pixels DimensionOrder="XYCZT" Type="uint16" {sizes}>{parts}</Pixels></Image></OME>'
        )
        pixels = np.full((48, 64), 100 * (n + 1), np.uint16)
        tifffile.imwrite(folder / name, pixels, description=xml, metadata=None)


def expected_formats():
    path = SHARED / "formats" / "expected.json"
    if not path.exists():
        return {}
    answers = json.loads(path.read_text(encoding="utf-8"))["files"]
    # These answers date from when every multi-frame file was taken for a cine loop.
    for name, gap in {"dicom/ct_enhanced_multiframe.dcm": 10, "dicom/seg_liver.dcm": 1}.items():
        answers[name] |= {"axes": "ZYX", "spacing_mm": [gap, *answers[name]["spacing_mm"]]}
    return answers


def disc(row, column, radius, shape=(96, 128)):
    rows, columns = np.indices(shape)
    return np.hypot(rows - row, columns - column) < radius


def picture_of(marked, seed=0):
    """Bright where it is marked, with soft edges and noise."""
    noise = np.random.default_rng(seed).normal(0, 4, marked.shape)
    shades = 20 + 150 * gaussian_filter(marked * 1.0, 1, axes=(-2, -1)) + noise
    return shades.clip(0, 255).astype(np.uint8)


def chest_slice(side=256, size=1.0):
    """A body with two lungs, in Hounsfield units."""
    y, x = np.ogrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    lungs = ((abs(x) - 0.38) / 0.28) ** 2 + (y / 0.42) ** 2 < size
    body = np.where((x / 0.85) ** 2 + (y / 0.6) ** 2 < 1, 40.0 - 760 * lungs, -1000)
    return (gaussian_filter(body, 1) + np.random.default_rng(0).normal(0, 25, body.shape)).astype(
        np.int16
    )


def lesion():
    return ([220, 170, 150] - picture_of(disc(48, 64, 25))[..., None] * [0.5, 0.7, 0.7]).astype(
        np.uint8
    )
