import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data, transform

import pmrseg
from pmrseg.inference import tiling
from pmrseg.inference.acceleration.device import pick_device
from pmrseg.inference.predictor import Model
from pmrseg.inference.preprocessing import prepare
from pmrseg.inference.tiling import spans
from pmrseg.models.library import find_model
from pmrseg.models.weights import load_network
from samples import cell_image, dice, shared


@pytest.fixture(scope="module")
def nuclei():
    return pmrseg.load_model("pmrnet-nuclei", "cpu")


@pytest.fixture(scope="module")
def vessels():
    return pmrseg.load_model("pmrnet-vessels", "cpu")


@given(st.integers(1, 9000), st.sampled_from([2, 16, 32, 256]), st.integers(64, 1024))
def test_tiles_cover_each_pixel_once(length, stride, longest):
    pixels = np.arange(length)
    tiles = spans(length, stride, longest, overlap=64)
    assert np.array_equal(np.concatenate([pixels[t.read][t.keep] for t in tiles]), pixels)
    assert np.array_equal(np.concatenate([pixels[t.write] for t in tiles]), pixels)
    assert all(tile.read.start % stride == 0 for tile in tiles)


def test_tiles_leave_no_seams(nuclei, monkeypatch):
    image, _ = cell_image(shape=(450, 530))
    whole, reports = nuclei.predict(image), []
    monkeypatch.setattr(tiling, "TILE_PX", 320)
    assert dice(nuclei.predict(image, reports.append), whole) > 0.998
    assert len(reports) == 9


def test_a_prediction_can_be_cancelled(nuclei):
    def cancel_midway(progress):
        if progress.fraction >= 0.5:
            raise pmrseg.Cancelled

    with pytest.raises(pmrseg.Cancelled):
        nuclei.predict(np.zeros((6, 16, 16)), cancel_midway)


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0, 7, np.nan, np.inf, None]))
def test_any_shape_and_any_values(nuclei, height, width, fill):
    image = np.random.default_rng(0).random((height, width))
    image[: None if fill in (0, 7) else 1] = image[0, 0] if fill is None else fill
    assert nuclei.logits(image).isfinite().all()
    assert nuclei.predict(image).shape == (height, width)


@pytest.mark.parametrize("model", ["nuclei", "vessels"])
def test_one_picture_in_any_form_gives_one_mask(model, request):
    rgb = data.retina()[::4, ::4] if model == "vessels" else np.dstack([cell_image()[0]] * 3)
    model = request.getfixturevalue(model)
    mask = model.predict(rgb)
    rgba = np.dstack([rgb, np.full(mask.shape, 255, np.uint8)])
    assert mask.any()
    for form in (
        rgba,
        rgb.astype(np.uint16) * 16,
        (rgb.astype(int) * 257).astype(">u2"),
        rgb / 255,
    ):
        np.testing.assert_array_equal(model.predict(form), mask)


@pytest.mark.parametrize(
    ("ground", "tissue", "nucleus"),
    [((240, 240, 240), (170, 70, 130), (70, 20, 100)), ((0, 0, 5), (0, 130, 90), (20, 255, 255))],
    ids=["stained", "fluorescent"],
)
def test_nuclei_in_packed_tissue_are_not_taken_for_the_ground(nuclei, ground, tissue, nucleus):
    mask = cell_image()[1]
    image = np.where(mask[..., None], nucleus, tissue).astype(np.uint8)
    image[:5] = ground
    prepared = prepare(image, nuclei.card.preprocessing)[0, 5:].numpy()
    assert prepared[mask[5:] == 1].min() > prepared[mask[5:] == 0].max()


def test_low_is_white_means_what_is_shown(vessels):
    green = data.retina()[::4, ::4, 1]
    negative = pmrseg.Scan(255 - green, "YX", invert_for_display=True)
    assert dice(vessels.predict(negative), vessels.predict(green)) > 0.995


def test_vessels_do_not_depend_on_the_files_size(vessels):
    large = data.retina()
    small = transform.resize(large, (800, 800), anti_aliasing=True)
    padded = vessels.predict(np.pad(small, ((0, 0), (300, 300), (0, 0))))[:, 300:-300]
    assert dice(padded, transform.resize(vessels.predict(large), (800, 800), order=0)) > 0.85


@pytest.mark.parametrize("name", ["pmrnet-vessels", "polyresnet-vessels"])
def test_bfloat16_gives_the_same_mask(name):
    entry, cpu = find_model(name), torch.device("cpu")
    card = entry.card.model_copy(
        update={"preprocessing": entry.card.preprocessing.model_copy(update={"field_px": None})}
    )
    crop = data.retina()[400:720:2, 100:420:2]  # small, as bfloat16 may be emulated
    masks = [
        Model(load_network(entry), card, cpu, t).predict(crop)
        for t in (torch.float32, torch.bfloat16)
    ]
    assert dice(*masks) >= 0.99


@pytest.mark.parametrize("name", ["pmrnet-nuclei", "polyresnet-nuclei"])
def test_prediction_does_without_torchs_private_operators(name, monkeypatch):
    image = cell_image(shape=(256, 256))[0]
    wanted = pmrseg.load_model(name, "cpu").predict(image)
    for operator in (
        "_convolution_pointwise",
        "_convolution_pointwise_",
        "_is_mkldnn_bf16_supported",
    ):
        monkeypatch.setattr(torch.ops.mkldnn, operator, None)
    assert dice(pmrseg.load_model(name, "cpu").predict(image), wanted) > 0.995


@pytest.mark.parametrize("name", ["pmrnet-nuclei", "polyresnet-skin"])
def test_numbering_objects_marks_the_same_pixels(name):
    model = pmrseg.load_model(name, "cpu")
    files = sorted(shared("data/dsb2018/train/images").iterdir())[:4]
    files += sorted(shared("data/isic2017/train/images").iterdir())[:4]
    for scan in map(pmrseg.read_image, files):
        assert np.array_equal(model.segment(scan, instances=True) > 0, model.segment(scan) > 0)


def test_bad_input_is_explained(nuclei):
    with pytest.raises(pmrseg.PmrsegError, match="choose auto, cpu, cuda or mps"):
        pick_device("gpu")
    for array in (np.zeros(5), np.zeros((0, 4)), np.zeros((4, 4), complex)):
        with pytest.raises(pmrseg.PmrsegError, match="2 to 5 axes of numbers"):
            nuclei.predict(array)
