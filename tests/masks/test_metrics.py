from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

from pmrseg.masks.metrics import Metrics, Tally


def tally(reference, odds):
    counts = Tally(1)
    counts.add(np.array(reference), np.array(odds) > 0, np.array([odds], float))
    return counts.overall()


def test_worked_example():
    scores = tally([[1, 1, 1, 0, 0]], [[3, 2, -1, 1, -2]])
    assert astuple(scores) == pytest.approx((2 / 3, 1 / 2, 3 / 5, 5 / 6, 2 / 3, 2 / 3))


def test_empty_masks():
    assert tally([[0, 0]], [[-1, -1]]) == Metrics(1, 1, 1, None, 1, 1)
    assert tally([[0, 0]], [[1, -1]]) == Metrics(0, 0, 0.5, None, 0, 0)


@given(st.integers(0, 1000), st.floats(0.5, 8))
def test_auc_agrees_with_the_rank_test(seed, spread):
    rng = np.random.default_rng(seed)
    reference = rng.random((30, 30)) < 0.2
    odds = (rng.normal(size=reference.shape) + reference - 1) * spread
    pairs = reference.sum() * (~reference).sum()
    exact = mannwhitneyu(odds[reference], odds[~reference]).statistic / pairs
    assert tally(reference, odds).auc == pytest.approx(exact, abs=1e-3)


def test_classes_are_averaged_and_planes_add_up():
    counts = Tally(3)
    for reference, predicted in (([[1, 1]], [[1, 1]]), ([[2, 2]], [[2, 0]])):
        counts.add(np.array(reference), np.array(predicted), np.zeros((3, 1, 2)))
    assert {label: m.iou for label, m in counts.by_class().items()} == {1: 1, 2: 0.5}
    assert counts.overall().iou == 0.75
