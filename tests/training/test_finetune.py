import json
from importlib.metadata import version

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from scipy import ndimage

import pmrseg
from pmrseg.masks.example import IGNORE_LABEL, Example
from pmrseg.models.card import ModelCard, PMRNetSpec, Preprocessing
from pmrseg.models.library import find_model
from pmrseg.models.model_file import CARD_KEY
from pmrseg.nets import Network
from pmrseg.training.cache import ExampleCache
from pmrseg.training.finetune.adaptation import classes_keep_sides, for_new_task
from pmrseg.training.options import FINETUNE, Augmentation, TrainingOptions
from pmrseg.training.sampling import Sampler
from samples import cell_image, dice, dicom_slice, ring_folders, ring_image, save


def finetune(root, model="polyresnet-nuclei", out="new", steps=2, **more):
    options = FINETUNE.model_copy(update={"steps": steps, "seconds": None, "crop_px": 64})
    folders = root / "images", root / "masks", root / f"{out}.safetensors"
    return pmrseg.finetune(model, *folders, options=options, device="cpu", **more)


def held_back(trained):
    return {score.case.name for score in trained.verdict.scores}


def test_the_verdict_is_about_the_weights_in_the_file(tmp_path):
    seen = []
    trained = finetune(
        ring_folders(tmp_path, 10), steps=60, classes=["ring"], on_progress=seen.append
    )
    assert trained.verdict.better and trained.verdict.trained_on == 8
    assert trained.card.classes == ("ring",)
    assert seen[0].dice == pytest.approx(trained.verdict.old)
    old, new = (
        pmrseg.evaluate(model, tmp_path / "images", tmp_path / "masks", device="cpu").cases
        for model in ("polyresnet-nuclei", trained)
    )
    for score in trained.verdict.scores:
        assert (score.old, score.new) == (old[score.case.name].dice, new[score.case.name].dice)


def test_wrong_masks_are_no_better_and_the_file_is_still_written(tmp_path):
    for number in range(8):
        save(tmp_path / f"images/{number}.png", cell_image(number)[0])
        save(tmp_path / f"masks/{number}.png", cell_image(number + 50)[1])
    trained = finetune(tmp_path, steps=20)
    assert trained.verdict.describe().startswith("No better") and trained.path.exists()


def test_sub_folders_are_patients_and_later_rounds_keep_them_apart(tmp_path):
    first = finetune(ring_folders(tmp_path, 8, "patient{1}/{0}.png"))
    assert len(held_back(first)) == 2 == 2 * len({name[:8] for name in held_back(first)})
    second = finetune(ring_folders(tmp_path, 20, "patient{1}/{0}.png"), first, "second")
    added = held_back(second) - held_back(first)
    assert held_back(first) < held_back(second)
    assert all(int(name.split("/")[1][:-4]) >= 8 for name in added)


@pytest.mark.parametrize(("patients", "held"), [(1, 0), (4, 2)])
def test_a_dicom_patient_is_on_one_side(tmp_path, patients, held):
    (tmp_path / "images").mkdir()
    for number in range(8):
        image, mask = cell_image(number)
        tags = {"PatientID": f"SECRET{number % patients}", "SeriesInstanceUID": f"1.2.{number}"}
        dicom_slice(image, **tags).save_as(
            tmp_path / f"images/{number}.dcm", enforce_file_format=True
        )
        save(tmp_path / f"masks/{number}.png", mask)
    trained = finetune(tmp_path)
    numbers = [int(name[0]) for name in held_back(trained)]
    assert len(numbers) == held and len({number % patients for number in numbers}) <= 1
    assert b"SECRET" not in trained.path.read_bytes()


def test_only_a_region_is_learned_from(tmp_path):
    for number in range(3):
        image, mask = ring_image(number)
        region = np.zeros_like(mask)
        region[:, :50] = 1
        save(tmp_path / f"images/{number}.png", image)
        save(tmp_path / f"masks/{number}.png", np.where(region, mask, 1 - mask))
        save(tmp_path / f"regions/{number}.png", region)
    trained = finetune(tmp_path, steps=60, regions=tmp_path / "regions")
    image, mask = ring_image(9)
    assert dice(pmrseg.load_model(trained).predict(image), mask) > 0.7
    (tmp_path / "regions/0.png").rename(tmp_path / "regions/misspelt.png")
    with pytest.raises(pmrseg.PmrsegError, match="misspelt"):
        finetune(tmp_path, out="other", regions=tmp_path / "regions")


def test_crops_go_to_the_approved_part_and_to_corrections():
    picture, labels = np.random.default_rng(0).random((600, 900)), np.zeros((600, 900), np.uint8)
    labels[100:110, 800:810] = 1
    card = ModelCard(network=PMRNetSpec(), classes=["a"])
    options = TrainingOptions(steps=1, batch=50, focus=0.4, augmentation=Augmentation())

    def share_of_crops_with_it(example):
        sampler = Sampler(ExampleCache.of([example], card, options), options)
        return sampler.batch(0).targets[:, 1].amax((1, 2)).mean()

    elsewhere = np.roll(labels, 300, axis=0) > 0
    assert share_of_crops_with_it(Example(picture, labels, corrected=labels > 0)) > 0.25
    assert share_of_crops_with_it(Example(picture, labels, corrected=elsewhere)) < 0.1
    assert share_of_crops_with_it(Example(picture, np.where(labels, 1, IGNORE_LABEL))) > 0.99


def test_stop_keeps_the_best_weights_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr("pmrseg.training.finetune.monitor._REST", 0)
    forward, seen, ruined = Network.forward, [], []

    def watch(progress):
        seen.append(progress)
        if progress.fraction > 0.7:
            ruined.append(progress)
        if len(ruined) == 2:
            raise pmrseg.Stopped

    def ruin(network, images):
        if ruined and torch.is_grad_enabled():
            network.head.bias.data -= 1000
        return forward(network, images)

    monkeypatch.setattr(Network, "forward", ruin)
    trained = finetune(ring_folders(tmp_path, 6), steps=60, on_progress=watch)
    assert trained.card.training.steps < 50
    assert trained.verdict.new == pytest.approx(max(p.dice or 0 for p in seen), abs=0.02)
    assert trained.verdict.better


@pytest.mark.parametrize("most_images", [2, 0])
def test_out_of_memory_is_retried_smaller(cells, monkeypatch, most_images):
    forward = Network.forward

    def hungry(network, images):
        if torch.is_grad_enabled() and len(images) > most_images:
            torch.empty(2**60, dtype=torch.uint8)
        return forward(network, images)

    monkeypatch.setattr(Network, "forward", hungry)
    if most_images:
        assert finetune(cells).card.training.steps == 2
    else:
        with pytest.raises(pmrseg.PmrsegError, match="not enough memory"):
            finetune(cells)


def test_a_ct_model_takes_on_colour_photographs(tmp_path):
    for number in range(3):
        image, mask = cell_image(number)
        save(tmp_path / f"images/{number}.png", np.dstack([image, 255 - image, image * 0 + 99]))
        save(tmp_path / f"masks/{number}.png", mask)
    settings = finetune(tmp_path, "polyresnet-lungs").card.preprocessing
    assert (settings.colour, settings.intensity) == ("rgb", "standard")


@pytest.mark.parametrize("scale", [1, 2, 7])
def test_the_working_scale_follows_the_objects_and_not_the_file(scale):
    disc = ndimage.zoom(np.hypot(*np.ogrid[-200:200, -200:200]), scale, order=0) < 50
    settings = for_new_task([Example(100.0 - 50 * disc, disc.view(np.uint8))], 1, Preprocessing())
    assert settings == Preprocessing(field_px=settings.field_px)
    assert settings.field_px == pytest.approx(400 * 48 / 100, rel=0.05)


def test_left_and_right_are_not_flipped_but_a_ring_and_its_core_are():
    sides = np.zeros((60, 100), np.uint8)
    sides[10:50, 10:35], sides[10:50, 65:90] = 1, 2
    assert classes_keep_sides([Example(sides, sides)] * 3)
    assert not classes_keep_sides([Example(sides, sides), Example(sides, sides[:, ::-1])])
    nested = ring_image(0)[1] + 2 * cell_image(0)[1]
    assert not classes_keep_sides([Example(nested, nested)])


def test_a_model_that_does_well_already_is_changed_far_less(cells, tmp_path):
    def change(root):
        old, new = (
            load_file(model.path)
            for model in (find_model("polyresnet-nuclei"), finetune(root, steps=4))
        )
        return sum((new[key] - old[key]).float().norm() for key in old if old[key].ndim > 1)

    assert change(cells) < change(ring_folders(tmp_path / "rings", 3)) / 10


def test_a_model_that_kept_no_list_of_its_cases_is_not_judged_on_them(tmp_path):
    first = finetune(ring_folders(tmp_path, 6))
    old = first.card.model_dump(mode="json", include={"network", "classes", "training_data"})
    card = json.dumps(old | {"format_version": 1})
    save_file(load_file(first.path), tmp_path / "old.safetensors", {CARD_KEY: card})
    second = finetune(tmp_path, tmp_path / "old.safetensors", "second")
    assert "Unchecked" in second.verdict.describe() and "no record" in second.verdict.describe()
    third = finetune(ring_folders(tmp_path, 12), second, "third")
    assert all(int(name[4:-4]) >= 6 for name in held_back(third)) and held_back(third)
    assert third.card.pmrseg_version == version("napari-pmrseg")
