import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pmrseg.core import probabilities
from pmrseg.masks import morphology
from pmrseg.masks.instances import far_side, renumbered, split_objects
from pmrseg.masks.interpolation import between
from samples import dice, disc

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=3, max_side=12))
PAIR = disc(30, 30, 12) | disc(30, 51, 12)


@given(MASKS)
def test_each_tool_only_adds_or_only_removes(mask):
    for tool in (morphology.fill_holes, morphology.grow):
        assert (tool(mask) >= mask).all()
    for tool in (morphology.drop_specks, morphology.keep_largest, morphology.shrink):
        assert (tool(mask) <= mask).all()
    assert morphology.smooth(mask).shape == mask.shape


def test_tidying():
    large, small, speck, hole = disc(40, 40, 25), disc(40, 100, 9), disc(80, 10, 1), disc(40, 40, 4)
    mask = large & ~hole | small | speck
    assert np.array_equal(morphology.fill_holes(mask), mask | hole)
    assert np.array_equal(morphology.drop_specks(mask), mask & ~speck)
    assert np.array_equal(morphology.keep_largest(mask), large & ~hole)
    assert dice(morphology.grow(small), disc(40, 100, 10)) > 0.97
    assert dice(morphology.shrink(small), disc(40, 100, 8)) > 0.97
    spiky = large.copy()
    spiky[40, 60:80] = True
    assert dice(morphology.smooth(spiky), large) > 0.99
    assert not morphology.smooth(spiky)[40, 70]


def test_a_class_within_another_gives_way_to_that():
    mask = disc(40, 40, 25).astype(np.uint8) + disc(40, 40, 10)
    for tool in (morphology.shrink, morphology.grow):
        changed = morphology.with_class(mask, 2, marked := tool(mask == 2))
        assert np.array_equal(changed == 2, marked)
        assert np.array_equal(changed > 0, mask > 0)


def test_between_two_slices_an_object_moves_and_grows():
    first, last = disc(30, 20, 8).astype(np.uint8), disc(60, 90, 20).astype(np.uint8)
    assert dice(between(first, last, 3)[1], disc(45, 55, 14)) > 0.95
    sizes = between(last, 0 * last, 4).sum((1, 2))
    assert (np.diff([last.sum(), *sizes, 0]) < 0).all()


@given(MASKS)
def test_numbering_keeps_the_outline_and_leaves_no_gap(mask):
    numbers = split_objects(mask)
    assert np.array_equal(numbers > 0, mask)
    assert set(numbers[mask]) == set(range(1, numbers.max() + 1))


def test_touching_objects_are_parted_and_keep_their_numbers_through_a_stack():
    numbers = split_objects(np.stack([PAIR, np.roll(PAIR, 2, 1), disc(70, 100, 8)]))
    assert [set(plane[plane > 0]) for plane in numbers] == [{1, 2}, {1, 2}, {3}]
    assert numbers[0, 30, 30] == numbers[1, 30, 32]


@given(arrays(np.uint8, (12, 14)), st.integers(1, 4))
def test_numbering_with_probabilities_keeps_the_outline_and_leaves_no_gap(coarse, zoom):
    packed = np.kron(coarse, np.ones((zoom, zoom), np.uint8))
    mask = probabilities.labels_at(packed, threshold=0.2) > 0
    numbers = split_objects(mask, packed)
    assert np.array_equal(numbers > 0, mask)
    assert set(numbers[mask]) == set(range(1, numbers.max() + 1))


def test_a_dip_in_the_logits_parts_a_large_clump_but_not_an_ellipse_of_the_usual_size():
    def count(other_radius):
        rows, columns = np.indices((96, 128))
        clump = np.hypot((rows - 20) / 8, (columns - 40) / 16) < 1
        others = disc(65, 25, other_radius) | disc(65, 90, other_radius)
        logits = np.where(clump | others, 6.0, -6.0)
        logits[:40, 39:42] -= 3.5
        packed = probabilities.packed(logits[None])
        return len(np.unique(split_objects(clump | others, packed)[clump]))

    assert (count(other_radius=5), count(other_radius=12)) == (2, 1)


def test_one_sheet_of_touching_objects_is_parted():
    sheet = np.any([disc(r, c, 9) for r in range(15, 90, 16) for c in range(15, 120, 16)], axis=0)
    packed = probabilities.packed(np.where(sheet, 6.0, -6.0)[None])
    assert split_objects(sheet, packed).max() == 35


def test_a_new_outline_keeps_the_numbers():
    numbers = split_objects(PAIR) * 5
    again = renumbered(numbers, morphology.grow(PAIR) | disc(70, 100, 8), highest=10)
    assert np.array_equal(again[PAIR], numbers[PAIR])
    assert set(again.ravel()) == {0, 5, 10, 11}


def test_a_cut_takes_the_shortest_way():
    far = far_side(PAIR, (30, 40))
    assert max(dice(far, disc(30, column, 12)) for column in (30, 51)) > 0.95


@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 5), st.just(4), st.just(4)),
        elements=st.floats(-20, 20, width=16),
    )
)
def test_packed_probabilities_give_the_likeliest_label(logits):
    packed = probabilities.packed(logits)
    assert np.array_equal(
        probabilities.labels_at(packed), np.pad(logits, [(1, 0), (0, 0), (0, 0)]).argmax(0)
    )
    assert (
        (probabilities.labels_at(packed, 0.2) > 0) >= (probabilities.labels_at(packed, 0.8) > 0)
    ).all()
    assert 0 <= probabilities.uncertainty_of(packed) <= 1


def test_unsure_is_a_near_thing_between_any_two_labels():
    logits = np.array([[[9, 0.5, -9, 6, -9]], [[-9, -9, -0.5, 5.5, -9]]], np.float32)
    assert probabilities.unsure(probabilities.packed(logits)).tolist() == [
        [False, True, True, True, False]
    ]
    assert probabilities.uncertainty_of(
        probabilities.packed(logits * 0.1)
    ) > probabilities.uncertainty_of(probabilities.packed(logits))


def test_the_largest_unsure_place_comes_first():
    doubtful = np.stack([disc(20, 20, 3), disc(70, 100, 0), disc(60, 90, 6)])
    assert probabilities.unsure_places(doubtful) == [
        pytest.approx((2, 60, 90), abs=4),
        pytest.approx((0, 20, 20), abs=3),
    ]


FIRST_USE_IN_TWO_THREADS = """
import time
from concurrent.futures import ThreadPoolExecutor
import numpy as np, scipy.ndimage, skimage.measure
from pmrseg.masks.morphology import object_at
with ThreadPoolExecutor() as pool:
    jobs = [pool.submit(__import__, "skimage.morphology")]
    while not jobs[0].done():
        jobs.append(pool.submit(object_at, np.eye(3), (0, 0)))
        time.sleep(0.003)
assert all(job.result() is not None for job in jobs)
"""


def test_a_tool_works_while_another_thread_imports_its_library():
    subprocess.run([sys.executable, "-c", FIRST_USE_IN_TWO_THREADS], check=True)
