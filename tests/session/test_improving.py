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
from pmrseg.project.record import ModelRef
from pmrseg.project.training_set import ApprovedCases
from pmrseg.session.models.finetuning import Finetuning
from pmrseg.session.models.predict_all import predict_all, unpredicted
from pmrseg.session.models.prediction import Modelling
from samples import cell_folders, cell_image, ring_image, save, workers

MODEL = ModelRef(name="other", id="other", classes=["a"])


def box(top, left, side=20):
    corners = [(top, left), (top, left + side), (top + side, left + side), (top + side, left)]
    return Roi(plane=0, corners=corners)


@pytest.fixture
def models():
    made = []

    def of(review, name="polyresnet-nuclei", steps=2):
        made.append(modelling := Modelling(review))
        modelling.choose(name)
        finetuning = Finetuning(review, modelling)
        finetuning.options = finetuning.options.model_copy(update={"steps": steps, "crop_px": 64})
        return modelling, finetuning

    yield of
    for modelling in made:
        modelling.close()


@pytest.fixture
def approve(settle):
    def rings(review, rows, first_seed=0):
        for row in rows:
            review.go_to(row)
            settle(review)
            with review.reporting():
                review.open.mask[:] = ring_image(first_seed + row)[1]
                review.open.approve([0])
        settle(review)

    return rings


def test_a_part_is_kept_taught_and_taken_back_only_by_an_edit_inside_it(cells, opened):
    review = opened(cells / "images")
    case = review.open
    case.take_prediction(np.zeros_like(case.mask), MODEL)
    case.mask[15, 15] = case.mask[90, 90] = 1
    case.approve_parts([box(10, 10), box(50, 50), box(900, 900)])
    case.take_prediction(np.ones_like(case.mask), MODEL)
    assert case.mask[10:31, 10:31].sum() == 1 and case.mask[40].all()

    case.mask[5, 5] = 0
    case.mask[55, 55] = 1
    review = opened(cells / "images")
    assert review.open.record.parts == (box(10, 10),)
    (lesson,) = ApprovedCases.open(review.worklist.approved()).lessons
    (example,) = lesson.examples()
    assert (example.labels != IGNORE_LABEL).sum() == 21 * 21 and example.objects.sum() == 1
    assert example.corrected[15, 15] and not example.corrected[90, 90]


def test_an_approved_empty_mask_teaches_and_an_unapproved_one_does_not(cells, opened, settle):
    review = opened(cells / "images")
    review.open.approve([0])
    review.go_on()
    settle(review)
    review.open.mask[:] = 1
    review.save()
    (lesson,) = ApprovedCases.open(review.worklist.approved()).lessons
    assert not lesson.examples()[0].labels.any()


def test_the_next_cases_check_an_unchecked_model(tmp_path, opened, settle, models, approve):
    review = opened(cell_folders(tmp_path, 5) / "images")
    approve(review, range(3))
    modelling, finetuning = models(review, steps=60)
    finetuning.start()
    settle(review)
    assert "Unchecked" in finetuning.trial.history.verdict.describe()

    review = opened(tmp_path / "images")
    modelling, finetuning = models(review)
    approve(review, [3])
    verdict = finetuning.trial.history.verdict
    assert verdict.better and [score.case.name for score in verdict.scores] == ["cell3.png"]
    assert modelling.chosen == "polyresnet-nuclei", "the user decides"


def test_a_later_round_learns_the_earlier_folder_too(tmp_path, opened, settle, models, approve):
    review = opened(cell_folders(tmp_path / "a", 6) / "images")
    approve(review, range(6))
    modelling, finetuning = models(review)
    finetuning.start()
    settle(review)
    first = finetuning.trial

    for number in range(2):
        save(tmp_path / f"b/{number}.png", cell_image(20 + number)[0])
    review = opened(tmp_path / "b")
    approve(review, range(2), first_seed=20)
    modelling, finetuning = models(review, first.new.name)
    finetuning.start()
    settle(review)
    verdict = finetuning.trial.history.verdict
    assert verdict.trained_on + len(verdict.scores) == 8
    assert first.history.verdict.scores[0].case in [score.case for score in verdict.scores]
    review.name_classes(Classes(names=["something else"]))
    assert not finetuning.earlier_cases()

    modelling.rename(finetuning.trial.new, "眼底 & [1]")
    assert finetuning.trial.new.name == "眼底 & [1]" and finetuning.trial.history.verdict == verdict
    export_model(finetuning.trial.new, shared := tmp_path / "shared.safetensors")
    assert not any(word in shared.read_bytes() for word in (b"cell0", tmp_path.name.encode()))
    modelling.delete(first.new)
    assert modelling.chosen == "polyresnet-nuclei" and finetuning.trial is None


def test_own_classes_from_nothing(cells, opened, settle, models, approve):
    classes = Classes(names=["ring", "unpainted"], colours=["#123456", "#abcdef"])
    opened(cells / "images").name_classes(classes)
    review = opened(cells)
    assert review.worklist.classes == classes
    review = opened(cells / "images")
    approve(review, [0])
    _, finetuning = models(review)
    finetuning.from_nothing = True
    finetuning.start()
    settle(review)
    card = finetuning.trial.new.card
    assert (card.classes, card.colours) == (classes.names, classes.colours)
    assert card.parent is None and not card.terms


def test_the_library_refuses_what_would_lose_a_model(tmp_path, opened, cells, models):
    modelling, _ = models(opened(cells / "images"))
    bundled, file = find_model("pmrnet-nuclei"), tmp_path / "mine.safetensors"
    save_network(file, load_network(bundled), bundled.card.model_copy(update={"purpose": "Mine"}))
    mine = add_model(file)
    for action, cause in (
        (lambda: modelling.delete(bundled), "stays as it is"),
        (lambda: modelling.rename(mine, "PMRNET-skin"), "already"),
        (lambda: modelling.rename(mine, "../out"), "none of"),
        (lambda: export_model(bundled, mine.path), "is ever replaced"),
    ):
        with pytest.raises(ModelError, match=cause):
            action()
    assert mine.path.read_bytes() == file.read_bytes()


def test_only_new_and_untouched_images_are_predicted(tmp_path, opened, settle, models):
    images = cell_folders(tmp_path, 5) / "images"
    for row in range(4):
        case = opened(images, row).open
        case.take_prediction(np.zeros_like(case.mask), MODEL)
        if row == 1:
            case.approve([0])
    review = opened(images, 2)
    modelling, _ = models(review)
    assert unpredicted(review, modelling) == [0, 2, 3, 4]
    predict_all(review, modelling)
    review.open.mask[0, 0] = 1
    settle(review)
    assert review.notice.text == "Predicted 3 images." and not unpredicted(review, modelling)
    assert [opened(images, row).open.mask.sum() > 1 for row in range(5)] == [1, 0, 0, 1, 1]


def test_twenty_starts_and_stops_and_a_killed_worker_leave_nothing(
    cells, opened, settle, models, approve
):
    review = opened(cells / "images")
    approve(review, [0])
    _, finetuning = models(review, steps=10**6)
    memory, before = psutil.Process().memory_info().rss, set(workers())
    for _ in range(20):
        finetuning.start()
        time.sleep(0.05)
        finetuning.stop()
    finetuning.start()
    while not finetuning.curves.loss:
        time.sleep(0.05)
    (worker,) = set(workers()) - before
    worker.kill()
    settle(review)
    assert "background process stopped" in review.notice.text
    assert set(workers()) == before and all(model.bundled for model in list_models())
    assert psutil.Process().memory_info().rss < memory + 50e6
