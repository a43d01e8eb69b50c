import numpy as np
import pytest

import pmrseg
from pmrseg.masks.example import Example
from pmrseg.models.card import ModelCard, PMRNetSpec
from pmrseg.training.cache import ExampleCache
from pmrseg.training.options import TrainingOptions
from samples import cell_folders, cell_image, save

CARD, OPTIONS = ModelCard(network=PMRNetSpec(), classes=["a"]), TrainingOptions(steps=1)
PLANE = Example(*cell_image(shape=(32, 32)))
PLANE_BYTES = 3 * 32 * 32 * 2  # an image and two labels, in float16


def stacks(count, planes, reads):
    def read(number):
        reads.append(number)
        return [PLANE] * planes

    return [lambda number=number: read(number) for number in range(count)]


def refresh_and_wait(cache):
    cache.refresh()
    if cache._loading:
        cache._loading.result()


def test_a_large_set_passes_through_a_cache_of_bounded_size(monkeypatch):
    monkeypatch.setattr("pmrseg.training.cache._LATER_PIXELS", 1)
    reads, capacity = [], 64 * PLANE_BYTES
    with ExampleCache(stacks(40, 3, reads), CARD, OPTIONS, capacity) as cache:
        assert len(reads) <= 32 and cache.epoch_size == 120
        for _ in range(10):
            refresh_and_wait(cache)
            assert 0 < sum(example.maps.nbytes for example in cache.examples) <= capacity
    assert set(reads) == set(range(40))


def test_a_small_set_is_read_once():
    reads = []
    with ExampleCache(stacks(3, 4, reads), CARD, OPTIONS) as cache:
        for _ in range(5):
            refresh_and_wait(cache)
    assert sorted(reads) == [0, 1, 2] and len(cache.examples) == 12


def test_a_long_stack_keeps_its_weight_though_only_some_planes_fit():
    cases = stacks(1, 30, []) + stacks(1, 2, [])
    with ExampleCache(cases, CARD, OPTIONS, 10 * PLANE_BYTES) as cache:
        assert len(cache.examples) == 7
        assert cache.probabilities[:5].sum() == pytest.approx(30 / 32)


def test_a_class_or_a_bad_file_that_is_met_late_is_not_lost(tmp_path, monkeypatch):
    monkeypatch.setattr("pmrseg.api._FIRST_PIXELS", 1)
    cell_folders(tmp_path, 5)
    for number in range(5):
        save(tmp_path / f"masks/cell{number}.png", cell_image(number)[1] * (1 + (number == 1)))
    save(tmp_path / "masks/cell3.png", np.zeros((5, 5), np.uint8))
    paths = tmp_path / "images", tmp_path / "masks", tmp_path / "new.safetensors"
    trained = pmrseg.train("pmrnet", *paths, options=OPTIONS, layers=2, device="cpu")
    assert len(trained.card.classes) == 2
    assert ["cell3" in problem for problem in trained.dataset.problems] == [True]
