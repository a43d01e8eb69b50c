"""Damaged images and masks of each format give a result or one plain sentence, and nothing else."""

import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pmrseg
from dicom_samples import save_series
from samples import phantom

NAMES = ["m.seg.nrrd", "m.dcm", "m_rtstruct.dcm", "m.nii", "m.tif"]
ODD_NUMBERS = [b"0", b"-1", b"nan", b"inf", b"1e9", b"9999", b"1e-9", b"999999999999", b"x"]
JARGON = re.compile(r"Error|NoneType|attribute|Dataset|array|index|\n")

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    save_series(folder / "ct", phantom())
    scan = pmrseg.read_image(folder / "ct")
    for name in NAMES:
        pmrseg.write_mask(folder / name, phantom(), scan, classes=["liver", "tumour"])
    header, _, voxels = (folder / NAMES[0]).read_bytes().partition(b"\n\n")
    (folder / NAMES[0]).write_bytes(
        header.replace(b"gzip", b"raw") + b"\n\n" + gzip.decompress(voxels)
    )
    return scan, {name: (folder / name).read_bytes() for name in NAMES}


@st.composite
def damaged(draw, content, keep_length):
    """One number in its text is replaced, or some of its bytes, or it is cut short."""
    start = draw(st.integers(0, len(content) - 1))
    how = draw(st.sampled_from(["number", "number", "bytes", "cut"]))
    number = re.compile(rb"-?[0-9][0-9.]*").search(content, start)
    if how == "cut":
        return content[:start]
    if how == "number" and number:
        start, length, new = number.start(), len(number[0]), draw(st.sampled_from(ODD_NUMBERS))
        new = new.ljust(length)[:length] if keep_length else new
    else:
        new = draw(st.binary(min_size=1, max_size=4))
        length = len(new)
    return content[:start] + new + content[start + length :]


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=120)
@given(st.data())
def test_a_damaged_file(tmp_path, sound, name, data):
    scan, contents = sound
    (tmp_path / name).write_bytes(data.draw(damaged(contents[name], "nrrd" not in name)))
    for read in (lambda path: pmrseg.read_mask(path, scan).labels, pmrseg.read_image):
        try:
            found, message = read(tmp_path / name), ""
        except pmrseg.PmrsegError as error:
            found, message = None, str(error)
        assert not JARGON.search(message)
        if isinstance(found, np.ndarray):
            assert found.shape == scan.mask_shape
