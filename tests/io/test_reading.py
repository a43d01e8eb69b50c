import struct
import tracemalloc
import zlib

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from pydicom import uid
from pydicom.encaps import encapsulate

import pmrseg
from samples import cell_image, dicom_series, dicom_slice, phantom, save

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_exif_rotation_is_applied(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    path = save(tmp_path / f"a{suffix}", RGB, exif=exif)
    with Image.open(path) as image:
        np.testing.assert_array_equal(
            pmrseg.read_image(path).pixels, ImageOps.exif_transpose(image)
        )


@pytest.mark.parametrize(
    ("shape", "options", "axes", "guessed"),
    [
        ((2, 6, 9), {"imagej": True, "metadata": {"axes": "CYX"}}, "CYX", False),
        (
            (3, 6, 9),
            {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}},
            "CYX",
            False,
        ),
        ((3, 6, 9), {"imagej": True, "metadata": {"axes": "ZYX"}}, "ZYX", False),
        ((3, 6, 9), {"photometric": "rgb", "planarconfig": "separate"}, "YXS", False),
        ((6, 9, 3), {"photometric": "rgb"}, "YXS", False),
        ((3, 6, 9), {"photometric": "minisblack"}, "ZYX", True),
        ((2, 5, 6, 9), {}, "TZYX", True),
        ((6, 9, 1), {}, "YX", False),
        ((1, 6, 9), {}, "YX", False),
        ((6, 9, 2), {"photometric": "minisblack", "planarconfig": "contig"}, "CYX", False),
    ],
)
def test_tiff_axes_are_what_the_metadata_says(tmp_path, shape, options, axes, guessed):
    tifffile.imwrite(tmp_path / "a.tif", np.ones(shape, np.uint8), **options)
    scan = pmrseg.read_image(tmp_path / "a.tif")
    assert (scan.axes, scan.axes_guessed) == (axes, guessed)
    assert scan.mask_shape[-2:] == (6, 9)
    for other in map(scan.read_as, scan.possible_axes()):
        assert other.picture(next(other.planes())).shape[:2] == other.mask_shape[-2:]


def test_axes_and_channel_can_be_overruled(tmp_path):
    for plane in np.moveaxis(RGB, -1, 0):
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    assert pmrseg.read_image(tmp_path / "a.tif").mask_shape == (3, 6, 9)
    np.testing.assert_array_equal(pmrseg.read_image(tmp_path / "a.tif", axes="SYX").picture(), RGB)
    green = pmrseg.read_image(tmp_path / "a.tif", axes="CYX", channel=1)
    np.testing.assert_array_equal(green.picture(), RGB[..., 1])
    for wrong, cause in (({"axes": "YX"}, "do not describe"), ({"channel": 1}, "no channel 1")):
        with pytest.raises(pmrseg.PmrsegError, match=cause):
            pmrseg.read_image(tmp_path / "a.tif", **wrong)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "P", "RGBA"])
def test_tiff_colour_spaces_come_back_as_rgb(tmp_path, mode):
    stored = Image.fromarray(RGB).convert(mode)
    stored.save(tmp_path / "a.tif")
    pixels = pmrseg.read_image(tmp_path / "a.tif").pixels
    pixels = pixels >> 8 if pixels.dtype == np.uint16 else pixels
    np.testing.assert_allclose(pixels, stored.convert("RGB"), atol=1)


def test_the_content_decides_and_not_the_extension(tmp_path):
    save(tmp_path / "a.tif", RGB, format="PNG")
    save(tmp_path / "b.JPG", RGB, format="TIFF")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(pmrseg.read_image(path).pixels, RGB)


def test_colour_dicom_in_lossless_jpeg(tmp_path):
    dataset = dicom_slice(RGB[..., 0])
    dataset.set_pixel_data(RGB, "RGB", 8)
    frame = imagecodecs.jpeg8_encode(RGB, lossless=True, colorspace="RGB", outcolorspace="RGB")
    dataset.PixelData = encapsulate([frame])
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(pmrseg.read_image(tmp_path / "a.dcm").pixels, RGB)


def test_dicom_without_a_preamble(tmp_path):
    dataset = dicom_slice(RGB[..., 0])
    del dataset.file_meta
    dataset.save_as(tmp_path / "IM1", implicit_vr=True, little_endian=True)
    np.testing.assert_array_equal(pmrseg.read_image(tmp_path / "IM1").pixels, RGB[..., 0])


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("phone.HEIC", b"", "HEIC.*convert it to JPEG"),
        ("renamed.jpg", b"\0\0\0\x18ftypheic", "HEIC.*convert it to JPEG"),
        ("scope.mp4", b"", "video.*frames as PNG"),
        ("slide.svs", b"", "whole-slide.*export a region"),
        ("notes.txt", b"hello", "use PNG, JPEG, TIFF, DICOM, NIfTI or NRRD"),
    ],
)
def test_other_formats_are_refused_with_advice(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(pmrseg.PmrsegError, match=f"{name}.*{advice}"):
        pmrseg.read_image(tmp_path / name)


def test_a_slide_saved_as_tif_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB, description="Aperio Image Library v10", metadata=None)
    with pytest.raises(pmrseg.PmrsegError, match="whole-slide"):
        pmrseg.read_image(tmp_path / "a.tif")


def png_claiming(path, side):
    content = bytearray(save(path, RGB).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


def tiff_claiming(path, side):
    tifffile.imwrite(path, RGB, metadata=None, compression="zlib")
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(side)


def nifti_claiming(path, side):
    header = nibabel.Nifti1Header()
    header.set_data_shape((side // 10, side // 10, 2000))
    header["vox_offset"] = 352
    path.write_bytes(header.binaryblock + bytes(100))


def dicom_claiming(path, side):
    dicom_slice(RGB[..., 0], Rows=side // 10, Columns=side // 10, NumberOfFrames=5000).save_as(
        path, enforce_file_format=True
    )


def sparse_file(path, side):
    with path.open("wb") as file:
        file.truncate(4 * 2**30 + side)


@pytest.mark.parametrize("side", [12_500, 60_000])
@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.png", png_claiming),
        ("a.tif", tiff_claiming),
        ("a.nii", nifti_claiming),
        ("a.dcm", dicom_claiming),
        ("b.png", sparse_file),
    ],
)
def test_too_large_is_refused_before_memory_is_spent(tmp_path, name, make, side):
    make(tmp_path / name, side)
    tracemalloc.start()
    with pytest.raises(pmrseg.PmrsegError, match=f"{name}.*over the limit"):
        pmrseg.read_image(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".nii.gz", ".dcm"])
def test_a_file_that_was_cut_short_is_named(tmp_path, suffix):
    path, image = tmp_path / f"cut{suffix}", cell_image()[0]
    if suffix == ".dcm":
        dicom_slice(image).save_as(path, enforce_file_format=True)
    elif suffix == ".nii.gz":
        nibabel.Nifti1Image(image, np.eye(4)).to_filename(path)
    else:
        save(path, image)
    content = path.read_bytes()
    for length in (0, 3, 140, 400, len(content) // 2):
        path.write_bytes(content[:length])
        with pytest.raises(pmrseg.PmrsegError, match=r"^cut\.[^\n]*\.$"):
            pmrseg.read_image(path)


def test_each_slice_has_its_own_rescale(tmp_path):
    dicom_series(tmp_path, phantom()[:1], prefix="A", RescaleSlope=2, RescaleIntercept=-5)
    dicom_series(
        tmp_path, phantom()[:1], prefix="B", depths=[1], RescaleSlope=0.5, RescaleIntercept=0
    )
    assert pmrseg.read_image(tmp_path).pixels.max((1, 2)).tolist() == [-3, 0.5]
