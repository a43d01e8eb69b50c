"""The bundled models, on real images and on simulated changes of them."""

import itertools
import warnings

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

import pmrseg
from pmrseg.models.library import caution_for, find_model
from samples import cell_image, dice, shared

NETWORKS = ("pmrnet", "polyresnet")
SETS = {
    "vessels": "drive",
    "nuclei": "dsb2018",
    "skin": "isic2017",
    "lungs": "lung_ct",
    "polyps": "kvasir_seg",
}
# A retrained model rewrites its card, so the card alone cannot show that it got worse.
LEAST_IOU = {"vessels": 0.685, "nuclei": 0.848, "skin": 0.744, "lungs": 0.968, "polyps": 0.776}


def first_images(task, count=4):
    files = sorted(shared(f"data/{SETS[task]}/train/images").iterdir())
    return [pmrseg.read_image(file).pixels for file in files[:count]]


def resized(pixels, size):
    return np.array(Image.fromarray(pixels).resize(size[::-1]))


def test_all_ten_carry_their_credit_and_fit_the_budget():
    models = pmrseg.list_models()
    assert {m.name for m in models} == {f"{net}-{task}" for net in NETWORKS for task in SETS}
    assert sum(model.path.stat().st_size for model in models) < 35e6
    for card in (model.card for model in models):
        assert card.purpose and card.terms and card.scores and card.domains
        assert all(source.credit and source.terms for source in card.training_data)
    assert "no commercial use" in find_model("pmrnet-polyps").card.summary()


@pytest.mark.parametrize(("net", "task"), list(itertools.product(NETWORKS, SETS)))
def test_each_scores_what_its_card_says(net, task):
    test, name = shared(f"data/{SETS[task]}/test"), f"{net}-{task}"
    iou = pmrseg.evaluate(name, test / "images", test / "masks").mean.iou
    assert iou == pytest.approx(find_model(name).card.scores[0].iou, abs=0.002)
    assert iou >= LEAST_IOU[task]


@pytest.mark.parametrize("task", ["skin", "polyps"])
def test_size_shape_and_margins_do_not_change_a_lesion(task):
    model, agreement = pmrseg.load_model(f"polyresnet-{task}"), []
    for picture in first_images(task):
        large = np.pad(resized(picture, (900, 1600)), [(50, 0), (0, 300), (0, 0)])
        mask = model.predict(large)
        assert not mask[:50].any() and not mask[:, 1600:].any()
        agreement.append(dice(resized(mask[50:, :1600], picture.shape[:2]), model.predict(picture)))
    assert np.mean(agreement) > 0.95


@pytest.mark.parametrize("net", NETWORKS)
def test_lungs_in_true_units_with_any_padding_and_none_in_a_head(net):
    model, picture = pmrseg.load_model(f"{net}-lungs"), first_images("lungs")[0]
    true = np.maximum(ndimage.zoom(picture * 1.2, 2, order=1), -1024)
    outside = np.hypot(*np.ogrid[-1:1:512j, -1:1:512j]) > 1
    for padding in (-1024, -3024, 0):
        mask = model.predict(np.where(outside, padding, true))
        assert dice(mask[::2, ::2], model.predict(picture)) > 0.96
    assert model.segment(pmrseg.read_image(shared("formats/dicom/ct_jpeg2000.dcm"))).mean() < 0.003


def test_large_nuclei_need_only_their_size():
    image, mask = (resized(each, (96 * 8, 128 * 8)) for each in cell_image())
    assert dice(pmrseg.load_model("pmrnet-nuclei", object_size=130).predict(image), mask) > 0.85
    with pytest.raises(pmrseg.PmrsegError, match="must be"):
        pmrseg.load_model("pmrnet-nuclei", object_size=0.1)
    with pytest.raises(pmrseg.PmrsegError, match="takes no object size"):
        pmrseg.load_model("pmrnet-skin", object_size=20)


def test_an_unfamiliar_image_gets_a_caution():
    retina = data.retina()[::4, ::4]
    with pytest.warns(pmrseg.UnfamiliarImage, match="unlike those"):
        pmrseg.load_model("pmrnet-lungs").predict(retina)
    with warnings.catch_warnings(action="error"):
        pmrseg.load_model("pmrnet-vessels").predict(retina)


@pytest.mark.parametrize("task", SETS)
def test_only_the_wrong_model_cautions(task):
    scan = pmrseg.Scan.from_array(first_images(task)[0])
    wrong = "skin" if task == "lungs" else "lungs"
    assert caution_for(scan, find_model(f"pmrnet-{wrong}").card)
    assert not caution_for(scan, find_model(f"pmrnet-{task}").card)
