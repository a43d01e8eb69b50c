import time

import numpy as np
import psutil
import pytest

from pmrseg.core.classes import Classes
from pmrseg.core.errors import ModelError
from pmrseg.core.roi import Roi
from pmrseg.masks.example import IGNORE_LABEL
from pmrseg.models.library import add_model, find_model, list_models
from pmrseg.models.library_editing import export_model
from pmrseg.models.weights import load_network, save_network
from pmrseg.project.training_set import TrainingSet, approved_cases
from pmrseg.session.models.predict_all import predict_all, unpredicted
from pmrseg.session.navigation import open_next_to_do
from samples import cell_folders, cell_image, in_other_case, ring_image, save, workers
from work import learned_from, predict, settle

PARENT = "polyresnet-nuclei"


def box(top, left, side=20):
    corners = [(top, left), (top, left + side), (top + side, left + side), (top + side, left)]
    return Roi(plane=0, corners=corners)


def approve_rings(review, rows, first_seed=0):
    for row in rows:
        review.go_to(row)
        settle(review)
        review.open.mask[:] = ring_image(first_seed + row)[1]
        review.open.approve([0])
    settle(review)


def finetune(work):
    work.finetuning.start()
    settle(work.review)
    assert work.review.notice.level != "error", work.review.notice
    return work.finetuning.trial


def test_a_region_is_kept_trained_on_and_withdrawn_only_by_an_edit_inside_it(cells, opened):
    case = opened(cells / "images").open
    predict(case, np.zeros_like(case.mask))
    case.mask[15, 15] = case.mask[90, 90] = 1
    case.approve_rois([box(10, 10), box(50, 50), box(900, 900)])
    predict(case, np.ones_like(case.mask))
    assert case.mask[10:31, 10:31].sum() == 1 and case.mask[40].all()

    case.mask[5, 5] = 0
    case.mask[55, 55] = 1
    review = opened(cells / "images")
    assert review.open.record.rois == (box(10, 10),)
    (example,) = learned_from(review.project)
    assert (example.labels != IGNORE_LABEL).sum() == 21 * 21 and example.objects.sum() == 1
    assert example.corrected[15, 15] and not example.corrected[90, 90]


def test_an_approved_empty_mask_is_trained_on_and_an_unapproved_mask_is_not(cells, opened):
    review = opened(cells / "images")
    review.open.approve([0])
    open_next_to_do(review)
    settle(review)
    review.open.mask[:] = 1
    review.save()
    (example,) = learned_from(review.project)
    assert not example.labels.any()


def test_a_large_set_is_read_as_training_draws_it(cells, opened):
    review = opened(cells / "images")
    approve_rings(review, range(3))
    approved = list(approved_cases(review.project).values())
    found = TrainingSet(approved, review.project.classes, first_pixels=1)
    unread = [case for case in found.cases if case.identity is None]
    assert len(unread) == 2 and unread[0].identified_examples()[0] is not None
    unread[1].case.files[0].write_bytes(b"")
    assert unread[1].examples() == [] and unread[1].case.name in found.left_out[0]


def test_the_next_cases_validate_a_model_until_their_masks_change(tmp_path, bench):
    work = bench(cell_folders(tmp_path / "a", 5) / "images", PARENT)
    approve_rings(work.review, range(3))
    work.learn_for(steps=60)
    assert "Unchecked" in finetune(work).history.verdict.describe()

    work = bench(tmp_path / "a/images")
    approve_rings(work.review, [3])
    verdict = work.finetuning.trial.history.verdict
    assert verdict.better and [score.case.name for score in verdict.scores] == ["cell3.png"]
    assert work.picker.chosen == PARENT, "the user decides"

    work.review.open.withdraw_approval()
    work.review.tick()
    assert work.finetuning.trial is None
    settle(work.review)
    assert not work.finetuning.trial.history.verdict.scores
    other = save(tmp_path / "b/cell0.png", cell_image(9)[0])
    assert bench(other.parent).finetuning.trial is None


def test_a_later_round_learns_the_earlier_folder_as_it_is_now(tmp_path, bench):
    work = bench(cell_folders(tmp_path / "a", 7) / "images", PARENT)
    approve_rings(work.review, range(7))
    first = finetune(work)
    held_out = first.history.verdict.scores[0].case
    work.review.keep_work_in(tmp_path / "elsewhere")
    work.review.go_to(next(n for n in range(7) if work.review.project.cases[n] != held_out))
    settle(work.review)
    work.review.open.withdraw_approval()

    for number in range(2):
        save(tmp_path / f"b/{number}.png", cell_image(20 + number)[0])
    work = bench(tmp_path / "b", first.new.name)
    approve_rings(work.review, range(2), first_seed=20)
    picker, finetuning, verdict = work.picker, work.finetuning, finetune(work).history.verdict
    assert verdict.trained_on + len(verdict.scores) == 8
    assert held_out in [score.case for score in verdict.scores]
    work.review.name_classes(work.review.classes, Classes(names=["something else"]))
    assert not finetuning.earlier_cases()

    picker.rename(finetuning.trial.new, "眼底 & [1]")
    assert finetuning.trial.new.name == "眼底 & [1]" and finetuning.trial.history.verdict == verdict
    export_model(finetuning.trial.new, shared := tmp_path / "shared.safetensors")
    assert not any(word in shared.read_bytes() for word in (b"cell0", tmp_path.name.encode()))
    picker.delete(first.new)
    assert picker.chosen == PARENT and finetuning.trial is None


def test_own_classes_from_scratch(cells, opened, bench):
    classes = Classes(names=["ring", "unpainted"], colours=["#123456", "#abcdef"])
    opened(cells / "images").name_classes(Classes(), classes)
    assert opened(cells).project.classes == classes
    work = bench(cells / "images", PARENT)
    approve_rings(work.review, [0])
    work.finetuning.from_scratch = True
    card = finetune(work).new.card
    assert (card.classes, card.colours) == (classes.names, classes.colours)
    assert card.parent is None and not card.terms


def test_the_library_refuses_what_would_lose_a_model(tmp_path, bench, cells):
    picker = bench(cells / "images").picker
    bundled, file = find_model("pmrnet-nuclei"), tmp_path / "mine.safetensors"
    save_network(file, load_network(bundled), bundled.card.model_copy(update={"purpose": "Mine"}))
    mine = add_model(file)
    for action, cause in (
        (lambda: picker.delete(bundled), "stays as it is"),
        (lambda: picker.rename(mine, "PMRNET-skin"), "already"),
        (lambda: picker.rename(mine, "../out"), "none of"),
        (lambda: export_model(bundled, mine.path), "is ever replaced"),
        (lambda: export_model(bundled, in_other_case(mine.path)), "is ever replaced"),
    ):
        with pytest.raises(ModelError, match=cause):
            action()
    assert mine.path.read_bytes() == file.read_bytes()


def test_only_new_and_untouched_images_are_predicted(tmp_path, opened, bench):
    images = cell_folders(tmp_path, 5) / "images"
    for row in range(4):
        case = opened(images, row).open
        predict(case, np.zeros_like(case.mask), ("nucleus",))
        if row == 1:
            case.approve([0])
    work = bench(images, PARENT, index=2)
    review, model = work.review, work.picker.model
    assert unpredicted(review.project, model) == [0, 2, 3, 4]
    predict_all(review, work.predicting)
    review.open.mask[0, 0] = 1
    settle(review)
    assert review.notice.text == "Predicted 3 images." and not unpredicted(review.project, model)
    assert [opened(images, row).open.mask.sum() > 1 for row in range(5)] == [1, 0, 0, 1, 1]


def test_twenty_starts_and_stops_and_a_killed_worker_leave_nothing(cells, bench):
    work = bench(cells / "images", PARENT)
    approve_rings(work.review, [0])
    work.learn_for(steps=10**6)
    finetuning = work.finetuning
    memory, before = psutil.Process().memory_info().rss, set(workers())
    for _ in range(20):
        finetuning.start()
        time.sleep(0.05)
        finetuning.stop()
    finetuning.start()
    while not finetuning.curves.loss:
        work.review.tick()
        assert work.review.jobs.running, work.review.notice
        time.sleep(0.05)
    (worker,) = set(workers()) - before
    worker.kill()
    settle(work.review)
    assert "background process stopped" in work.review.notice.text
    assert set(workers()) == before and all(model.bundled for model in list_models())
    assert psutil.Process().memory_info().rss < memory + 50e6
