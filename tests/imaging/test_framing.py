import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmrseg.imaging.hounsfield import clipped_ct
from pmrseg.imaging.margins import inside_margins

MARGIN = st.tuples(st.integers(0, 40), st.integers(0, 40))


@given(MARGIN, MARGIN, st.sampled_from([0, 128, 255]))
def test_flat_margins_are_left_out(rows, columns, value):
    picture = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
    padded = np.pad(picture, [rows, columns, (0, 0)], constant_values=value)
    np.testing.assert_array_equal(padded[inside_margins(padded)], picture)


def test_a_flat_picture_is_kept_whole():
    assert np.ones((4, 6))[inside_margins(np.ones((4, 6)))].shape == (4, 6)


def ct_slice():
    radius = np.hypot(*np.ogrid[-1:1:64j, -1:1:64j])
    return np.select([radius < 0.2, radius < 0.7], [-850.0, 0.0], -1000.0), radius > 1


@pytest.mark.parametrize("padding", [-1024, -2000, -3024, 0, 3071, np.nan])
def test_any_padding_is_air(padding):
    true, outside = ct_slice()
    np.testing.assert_array_equal(clipped_ct(np.where(outside, padding, true)), true)
