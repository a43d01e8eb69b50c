import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import pmrseg
from samples import cell_image, dice, save

IMAGE, MASK = cell_image(shape=(192, 256))
TWO = MASK * np.where(np.arange(256) < 128, 1, 2).astype(np.uint8)
RED_GREEN = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0)], np.uint8)


def labels_in(path):
    return pmrseg.read_mask(path, pmrseg.Scan.from_array(IMAGE)).labels


def with_palette(path, indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.array(colours, np.uint8).tobytes())
    image.save(path)
    return path


@pytest.mark.parametrize(
    "write",
    [
        lambda p: save(p / "m.png", MASK.astype(np.uint16) * 65535),
        lambda p: save(p / "m.png", np.dstack([MASK * 0] * 3 + [MASK * 255])),
        lambda p: save(p / "m.png", np.dstack([MASK * 0 + 255] * 3 + [MASK * 255])),
        lambda p: save(p / "m.png", np.dstack([MASK * 255, MASK * 0, MASK * 0, MASK * 100])),
        lambda p: save(p / "m.png", gaussian_filter(MASK * 255, 0.7)),
        lambda p: save(p / "m.jpg", MASK * 255, quality=60),
        lambda p: save(p / "m.jpg", RED_GREEN[MASK], quality=90),
        lambda p: save(p / "m.tif", MASK.astype(np.float32)),
        lambda p: save(p / "m.tif", gaussian_filter(MASK.astype(np.float32), 0.7)),
        lambda p: save(p / "m.tif", MASK > 0, compression="group4"),
        lambda p: with_palette(p / "m.png", 1 - MASK, [(255, 0, 0), (0, 0, 0)]),
    ],
)
def test_one_class_however_it_is_saved(tmp_path, write):
    labels = labels_in(write(tmp_path))
    assert labels.max() == 1 and dice(labels, MASK) > 0.97


@pytest.mark.parametrize(
    "write",
    [
        lambda p: save(p / "m.png", np.array([0, 128, 255], np.uint8)[TWO]),
        lambda p: save(p / "m.bmp", RED_GREEN[TWO]),
        lambda p: with_palette(p / "m.png", TWO, [(68, 1, 84), (0, 255, 0), (255, 0, 0)]),
        lambda p: with_palette(p / "m.tif", TWO, [(0, 0, 0), (0, 255, 0), (255, 0, 0)]),
    ],
)
def test_two_classes_however_they_are_saved(tmp_path, write):
    np.testing.assert_array_equal(labels_in(write(tmp_path)), TWO)


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("m.jpg", np.array([0, 128, 255], np.uint8)[TWO], "save it as PNG"),
        ("m.jpg", RED_GREEN[TWO], "save it as PNG"),
        ("m.tif", IMAGE / np.float32(7), "fractions"),
        ("m.tif", MASK.astype(np.int32) - 1, "negative"),
        ("m.png", MASK.T, "is 192x256, but its image is 256x192"),
    ],
)
def test_doubtful_masks_say_why(tmp_path, name, pixels, cause):
    with pytest.raises(pmrseg.PmrsegError, match=cause):
        labels_in(save(tmp_path / name, pixels))
