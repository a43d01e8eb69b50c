import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

import pmrseg
from samples import dicom_slice


def read_back(path, dataset, stored, error):
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLSNearLossless if error else uid.JPEGLSLossless
    dataset.PixelData = encapsulate([bytes(imagecodecs.jpegls_encode(stored, level=error))])
    dataset.save_as(path, enforce_file_format=True)
    return pmrseg.read_image(path).pixels.astype(int)


@pytest.mark.parametrize("error", [0, 2])
@pytest.mark.parametrize(
    ("shape", "dtype"), [((9, 14), np.uint8), ((9, 14), np.uint16), ((9, 14, 3), np.uint8)]
)
def test_jpeg_ls_is_within_its_stated_error(tmp_path, shape, dtype, error):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    dataset = dicom_slice(np.zeros((9, 14)))
    dataset.set_pixel_data(pixels, "RGB" if len(shape) == 3 else "MONOCHROME2", 8 * pixels.itemsize)
    assert np.abs(read_back(tmp_path / "a.dcm", dataset, pixels, error) - pixels).max() == error


def test_signed_jpeg_ls_keeps_its_sign(tmp_path):
    pixels = np.random.default_rng(0).integers(-1024, 2000, (9, 14), np.int16)
    dataset = dicom_slice(pixels, BitsStored=12, HighBit=11)
    found = read_back(tmp_path / "a.dcm", dataset, pixels.view(np.uint16) & 0xFFF, 0)
    np.testing.assert_array_equal(found, pixels)
