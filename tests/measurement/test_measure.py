import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pmrseg
from pmrseg import Scan


def grid(shape, spacing):
    """Millimetres from the middle."""
    return [
        (axis - n / 2) * mm for axis, n, mm in zip(np.indices(shape), shape, spacing, strict=True)
    ]


@pytest.mark.parametrize("spacing", [(0.5, 0.5), (0.2, 0.7), (0.9, 0.3)])
@pytest.mark.parametrize("degrees", [0, 25, 70])
def test_an_ellipse_measures_the_same_on_any_grid(spacing, degrees):
    y, x = grid((500, 400), spacing)
    cos, sin, a, b = math.cos(math.radians(degrees)), math.sin(math.radians(degrees)), 40, 22
    mask = ((x * cos + y * sin) / a) ** 2 + ((y * cos - x * sin) / b) ** 2 < 1
    (row,) = pmrseg.measure(Scan(np.where(mask, 7.0, 99), "YX", spacing), mask).objects
    ramanujan = math.pi * (3 * (a + b) - math.sqrt((3 * a + b) * (a + 3 * b)))
    assert row["area_mm2"] == pytest.approx(math.pi * a * b, rel=0.005)
    assert row["perimeter_mm"] == pytest.approx(ramanujan, rel=0.015)
    assert row["longest_diameter_mm"] == pytest.approx(2 * a, rel=0.01)
    assert row["mean_intensity"] == 7


def test_a_ball_in_thick_slices():
    spacing, radius = (2.5, 0.5, 0.8), 25
    mask = sum(axis**2 for axis in grid((30, 120, 80), spacing)) < radius**2
    (row,) = pmrseg.measure(Scan(mask * -800, "ZYX", spacing), mask).classes
    assert row["count"] == 1
    assert row["volume_ml"] == pytest.approx(4 / 3 * math.pi * radius**3 / 1000, rel=0.01)
    assert row["surface_mm2"] == pytest.approx(4 * math.pi * radius**2, rel=0.03)
    assert row["longest_diameter_mm"] == pytest.approx(2 * radius, rel=0.03)
    assert row["mean_intensity"] == -800


@pytest.mark.parametrize("spacing", [(0.1, 0.1), (0.08, 0.14)])
@pytest.mark.parametrize("degrees", [0, 22, 45, 80])
def test_a_vessel_has_a_length_and_a_width(spacing, degrees):
    y, x = grid((900, 900), spacing)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    mask = (abs(x * cos + y * sin) < 30) & (abs(y * cos - x * sin + 0.02) < 0.45)
    (row,) = pmrseg.measure(Scan(mask * 1, "YX", spacing), mask).classes
    assert row["length_mm"] == pytest.approx(60, rel=0.03)
    assert row["mean_width_mm"] == pytest.approx(0.9, abs=min(spacing) / 2)
    assert row["density_percent"] == pytest.approx(100 * mask.mean())


@pytest.mark.parametrize("spacing", [None, (None, 0.5, 0.5)])
def test_without_a_whole_spacing_nothing_is_in_millimetres(spacing):
    mask = np.ones((3, 8, 9), np.uint8)
    scan = Scan(mask, "ZYX", spacing)
    (row,) = pmrseg.measure(scan, mask).objects
    assert row["volume_px3"] == mask.size
    assert not any(name.endswith(("mm", "mm2", "ml")) for name in row)
    (row,) = pmrseg.measure(scan, mask, spacing_mm=(2, 1, 1)).objects
    assert row["volume_ml"] == pytest.approx(2 * mask.size / 1000)


def test_frames_in_time_are_not_a_volume():
    mask = np.zeros((2, 8, 8), np.uint8)
    mask[1, :2, :3] = 2
    rows = pmrseg.measure(Scan(mask, "TYX", (1, 2)), mask, classes=["a", "b"]).classes
    assert [(r["frame"], r["class"], r["count"], r["area_mm2"]) for r in rows] == [
        (0, "a", 0, 0),
        (0, "b", 0, 0),
        (1, "a", 0, 0),
        (1, "b", 1, 12),
    ]


@given(
    arrays(np.uint8, st.tuples(*[st.integers(1, 9)] * 2), elements=st.integers(0, 3)), st.booleans()
)
def test_objects_add_up_to_their_classes(mask, instances):
    found = pmrseg.measure(mask, mask, instances=instances)
    for rows in (found.classes, found.objects):
        assert sum(row["area_px2"] for row in rows) == np.count_nonzero(mask)
    assert sum(row["count"] for row in found.classes) == len(found.objects)
    assert [mask[point] for point in found.points] == [r["mean_intensity"] for r in found.objects]
