"""A real viewer, kept at it for a long time."""

import gc
import random
import threading
from collections import defaultdict

import numpy as np
import psutil
import pytest
from qtpy.QtWidgets import QApplication

from samples import cell_folders, cell_image, dice, save, workers
from work import stored

pytestmark = pytest.mark.timeout(900)  # each takes minutes on a busy machine

CASES = 8
KEYS = ["G", "Shift+G", "N", "Shift+N", "PageUp", "PageDown", "W", "Shift+W", "Shift+F", ",", "."]
KEYS += ["Shift+K", "Shift+D", "Shift+S", "D", "U", "O", "H", "Shift+Q"]


def test_a_random_walk_loses_no_edit_and_puts_none_on_another_case(user, tmp_path):
    """Each case is painted with a label of its own, and nothing waits for the work before it."""
    user.open(cell_folders(tmp_path, CASES) / "images")
    user.predict()
    review, rng, painted = user.review, random.Random(0), defaultdict(set)

    def marks(mask, row):
        assert set(np.unique(mask)) <= {0, 1, row + 2}
        return set(map(tuple, np.argwhere(mask == row + 2)))

    def paint():
        place = rng.randrange(96), rng.randrange(128)
        if not user.mask.data[place]:
            user.mask.data_setitem(tuple(np.array([place]).T), review.index + 2)
            painted[review.index].add(place)

    def move_in_history():
        rng.choice([user.mask.undo, user.mask.redo])()
        now = marks(user.mask.data, review.index)
        assert len(now ^ painted[review.index]) <= 1
        painted[review.index] = now

    def press():
        with user.holding(rng.choice(KEYS)):
            pass

    def click_to_fix():
        place = rng.randrange(96), rng.randrange(128)
        if not review.why_not_editable() and user.mask.data[place] < 2:
            user.panel.workspace.tools.fix(place, 1)

    def switch_model():
        user.panel.workspace.picker.choose(rng.choice(["pmrnet-nuclei", "polyresnet-nuclei"]))

    def delete_the_layer():
        user.viewer.layers.remove("mask")
        review.go_to(review.index)
        user.settle()

    def jump():
        review.go_to(rng.randrange(CASES))

    weights = {paint: 30, press: 35, move_in_history: 12, click_to_fix: 6, jump: 8}
    weights |= {user.settle: 4, switch_model: 2, delete_the_layer: 0.4}
    for action in rng.choices([*weights], [*weights.values()], k=2000):
        action()
        if rng.random() < 0.4:
            QApplication.processEvents()
        assert review.notice.level != "error", review.notice.text
        assert marks(user.mask.data, review.index) == painted[review.index], action.__name__
    user.close()
    for row, store in enumerate(review.project.stores):
        assert marks(stored(store), row) == painted[row]
    assert min(map(len, painted.values())) > 10


def test_500_cases_in_a_row_leave_memory_flat(user, tmp_path):
    made = [cell_image(seed, (192, 256)) for seed in range(7)]
    for number in range(501):
        save(tmp_path / "images" / f"{number:03}.png", made[number % 7][0])
    user.open(tmp_path / "images")
    user.predict()

    def held():
        gc.collect()
        processes = [psutil.Process(), *workers()]
        return np.array([sum(p.memory_info().rss for p in processes), threading.active_count()])

    for number in range(500):
        if number == 100:
            early = held()
        assert dice(user.mask.data, made[number % 7][1]) > 0.85
        user.panel.correct.approve.click()
        user.settle()
    assert user.panel.images.heading.text() == "Images: 500 of 501 approved"
    assert (held() - early < [40e6, 3]).all()  # one case kept each time would be 200 MB
