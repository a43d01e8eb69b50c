import numpy as np
import pytest

from pmrseg import Scan
from pmrseg.core.classes import Classes
from pmrseg.imaging.display import CT_WINDOWS, display_range
from pmrseg.io.overlay import overlay
from samples import phantom

CHEST = np.where(phantom(), 40, -1000)


def test_ct_gets_a_ct_window_unless_its_file_has_one():
    assert display_range(Scan(CHEST, "ZYX")) == CT_WINDOWS["Soft tissue"]
    assert display_range(Scan(CHEST, "ZYX", modality="CT", window=(0, 80))) == (0, 80)
    assert display_range(Scan(CHEST, "ZYX", modality="MR")) == (-1000, 40)


@pytest.mark.parametrize("value", [0, 7, np.nan])
def test_a_blank_image_still_has_a_range(value):
    low, high = display_range(Scan(np.full((4, 4), value, float), "YX"))
    assert low < high


def test_an_overlay_colours_the_mask_and_shows_the_rest_as_the_viewer_does():
    labels, pixels = phantom()[3], np.tile([0, 100], (12, 8))
    picture = overlay(labels, Scan(pixels, "YX", invert_for_display=True), Classes())
    np.testing.assert_array_equal(np.ptp(picture, axis=-1) > 0, labels > 0)
    np.testing.assert_allclose(picture[0, :2, 0], [255, 0], atol=1)
