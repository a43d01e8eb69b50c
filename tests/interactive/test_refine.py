import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pmrseg
from pmrseg.interactive.clicks import simulated_click
from pmrseg.interactive.refine import toggle
from samples import dice, disc, picture_of, shared

NEAR, FAR = disc(40, 35, 16), disc(60, 100, 12)
IMAGE, EMPTY = picture_of(NEAR | FAR), np.zeros(NEAR.shape, np.uint8)


def test_a_click_on_an_empty_mask_takes_that_object_alone():
    mask = pmrseg.refine(IMAGE, EMPTY, [(40, 35, 3)])
    assert dice(mask == 3, NEAR) > 0.93
    assert not EMPTY.any()


def test_a_click_mends_one_object_and_leaves_a_distant_one_as_wrong_as_it_was():
    wrong = np.roll(FAR, 5, 0)
    half = NEAR & (np.indices(NEAR.shape)[1] < 35)
    mask = pmrseg.refine(IMAGE, half | wrong, [(40, 43, 1)])
    assert dice(mask[:, :70], NEAR[:, :70]) > 0.93
    assert np.array_equal(mask[:, 70:], wrong[:, 70:])


def test_a_click_takes_away_what_spilled_over():
    mask = pmrseg.refine(IMAGE, NEAR | disc(62, 35, 12), [(66, 35, 0)])
    assert dice(mask, NEAR) > 0.93


def test_clicks_may_come_all_at_once():
    assert dice(pmrseg.refine(IMAGE, EMPTY, [(40, 35, 1), (60, 100, 1)]), NEAR | FAR) > 0.92


def test_another_class_is_not_painted_over():
    mask = pmrseg.refine(IMAGE, (NEAR & ~disc(40, 43, 12)) * np.uint8(2), [(40, 44, 1)])
    assert np.array_equal(mask == 2, NEAR & ~disc(40, 43, 12))


def test_what_a_class_within_another_loses_goes_to_that():
    image = picture_of(disc(48, 64, 40)) // 2 + picture_of(disc(48, 64, 15)) // 2
    mask = disc(48, 64, 40).astype(np.uint8) + (disc(48, 64, 15) | disc(48, 82, 11))
    fixed = pmrseg.refine(image, mask, [toggle(mask, 48, 86, 2)])
    assert np.array_equal(fixed > 0, mask > 0)
    assert dice(fixed == 2, disc(48, 64, 15)) > 0.9


def test_a_new_class_is_found_within_another():
    cell, core = disc(48, 64, 40), disc(44, 58, 20)
    mask = pmrseg.refine(picture_of(cell) + picture_of(core) // 4, cell, [(44, 58, 2)])
    assert np.array_equal(mask > 0, cell)
    assert dice(mask == 2, core) > 0.9


def test_a_small_object_in_a_large_picture():
    wanted = disc(1500, 700, 14, (2000, 3000))
    mask = pmrseg.refine(picture_of(wanted), np.zeros(wanted.shape, np.uint8), [(1500, 700, 1)])
    assert dice(mask, wanted) > 0.85


def test_in_a_volume_only_the_clicked_slice_changes():
    scan = pmrseg.Scan.from_array(np.stack([IMAGE] * 3), "ZYX")
    mask = pmrseg.refine(scan, np.stack([EMPTY] * 3), [(1, 40, 35, 1)])
    assert mask.any((1, 2)).tolist() == [False, True, False]


@settings(max_examples=15)
@given(st.integers(1, 70), st.integers(1, 70), st.integers(0, 2), st.sampled_from([0, 1, np.nan]))
def test_the_clicked_pixel_obeys_at_any_shape(height, width, label, scale):
    rng = np.random.default_rng(height)
    image, mask = scale * rng.random((height, width)), rng.integers(0, 3, (height, width))
    refined = pmrseg.refine(image, mask, [(height // 2, width - 1, label)])
    assert refined[height // 2, width - 1] == label


@pytest.mark.parametrize("click", [(96, 0, 1), (-1, 0, 1), (1, 1), (1, 1, -1), (1, 1, 256), "abc"])
def test_a_click_that_is_none_is_refused(click):
    with pytest.raises(pmrseg.PmrsegError, match="click"):
        pmrseg.refine(IMAGE, EMPTY, [click])


def test_three_simulated_clicks_find_an_optic_disc():
    root, scores = shared("data/drishti_gs/train"), []
    for path in sorted((root / "images").iterdir())[:6]:
        scan = pmrseg.read_image(path)
        wanted = pmrseg.read_image(root / "masks" / f"{path.stem}.png").pixels > 0
        mask, clicks = np.zeros(wanted.shape, np.uint8), []
        for _ in range(3):
            clicks.append(simulated_click(mask > 0, wanted))
            mask = pmrseg.refine(scan, mask, clicks)
        scores.append(dice(mask, wanted))
    assert np.mean(scores) > 0.9
