import numpy as np
import pytest

from pmrseg import PmrsegError
from pmrseg.masks.labels import LabelScheme


@pytest.mark.parametrize(
    ("masks", "class_of"),
    [
        ([{255}, set()], {255: 1}),
        ([{255}, {1}], {1: 1, 255: 1}),
        ([{2}, {1, 3}], {1: 1, 2: 2, 3: 3}),
        ([{255}, {128, 255}], {128: 1, 255: 2}),
    ],
)
def test_classes_are_decided_over_all_masks(masks, class_of):
    scheme = LabelScheme.of(masks)
    assert scheme == LabelScheme("classes", class_of)
    assert scheme.apply(np.array([0, *class_of])).tolist() == [0, *class_of.values()]


def test_more_than_32_numbers_are_instances_unless_overruled():
    assert LabelScheme.of([{1, 2}, set(range(1, 33))]).classes == 32
    assert LabelScheme.of([{1, 2}, set(range(1, 34))]).kind == "instances"
    assert LabelScheme.of([{1, 2}], "instances").apply(np.array([0, 2])).tolist() == [0, 1]
    with pytest.raises(PmrsegError, match="33 different numbers"):
        LabelScheme.of([set(range(1, 34))], "classes")
