"""A model gets its own plane, units and normalisation, however the scan was stored."""

import nibabel
import numpy as np
import pytest
from scipy import ndimage

import pmrseg
from pmrseg.core.progress import ignore_progress
from pmrseg.inference.planes import predict_one_plane
from pmrseg.masks.example import IGNORE_LABEL, examples_of
from pmrseg.models.library import caution_for
from samples import cell_image, chest_slice, dice, dicom_series, disc, shared

NETWORKS = ("pmrnet", "polyresnet")
# How an axial volume is stored in each other plane, and the directions of its columns and rows.
STORED_AS = {
    "coronal": (lambda volume: volume[::-1].transpose(1, 0, 2), (1, 0, 0, 0, 0, -1)),
    "sagittal": (lambda volume: volume[::-1].transpose(2, 0, 1)[::-1], (0, 1, 0, 0, 0, -1)),
}


@pytest.fixture(scope="module")
def lungs():
    return pmrseg.load_model("pmrnet-lungs", "cpu")


@pytest.fixture(scope="module")
def chest():
    return np.stack([chest_slice(64, size) for size in (0.2, 0.5, 1, 0.9, 0.7, 0.4)])


def stored_as(plane, volume, folder):
    turn, cosines = STORED_AS[plane]
    step = 3 * np.cross(cosines[:3], cosines[3:])
    pixels = np.ascontiguousarray(turn(volume))
    return dicom_series(folder, pixels, cosines, step, PixelSpacing=[3, 3]), turn


def save_nifti(path, volume, affine):
    path.parent.mkdir(exist_ok=True)
    nibabel.Nifti1Image(volume.T, affine).to_filename(path)


@pytest.mark.parametrize("plane", STORED_AS)
def test_a_real_chest_gives_one_mask_in_any_plane(lungs, plane, tmp_path):
    axial = pmrseg.read_image(next(shared("data/lctsc_lungs/test/images").iterdir())).pixels[::6]
    folder, turn = stored_as(plane, axial, tmp_path)
    scan = pmrseg.read_image(folder)
    assert dice(lungs.segment(scan), turn(lungs.predict(axial))) >= 0.99
    assert not caution_for(scan, lungs.card)


def test_a_resliced_volume_is_scored_on_its_own_grid_and_shows_no_plane_early(
    lungs, chest, tmp_path
):
    folder, turn = stored_as("coronal", chest, tmp_path / "images" / "chest")
    scan, wanted = pmrseg.read_image(folder), turn(lungs.predict(chest))
    assert wanted.any()
    pmrseg.write_mask(tmp_path / "masks" / "chest.nii.gz", wanted, scan)
    result = pmrseg.evaluate("pmrnet-lungs", tmp_path / "images", tmp_path / "masks", device="cpu")
    assert result.mean.dice > 0.999 and result.mean.auc > 0.999
    settings, predict = lungs.card.preprocessing, lungs.picture_probabilities
    assert predict_one_plane(scan, (30,), settings, predict, ignore_progress) is None


def test_a_single_slice_in_another_plane_gets_a_caution(lungs, tmp_path):
    card = lungs.card.model_copy(update={"domains": ()})
    folder = dicom_series(tmp_path, chest_slice()[None], STORED_AS["coronal"][1])
    assert "single coronal slice" in caution_for(pmrseg.read_image(folder), card)


def test_only_labelled_voxels_count_in_a_slanted_volume(chest):
    affine = np.eye(4)
    affine[1:3, 1:3] = [[0.8, -0.6], [0.6, 0.8]]
    scan = pmrseg.Scan.from_array(chest, "ZYX", affine=affine)
    labels = np.stack(
        [each.labels for each in examples_of(scan, np.ones(chest.shape, "u1"), "axial")]
    )
    assert set(np.unique(labels)) == {1, IGNORE_LABEL}
    assert (labels == 1).sum() == pytest.approx(chest.size, rel=0.1)


@pytest.mark.parametrize(
    ("axes", "plane"),
    [
        ([[2, 0, 0], [0, 2, 0], [0, 0, 5]], "axial"),
        ([[2, 0, 0], [0, 0, 5], [0, 2, 0]], "coronal"),
        ([[2, 0, 0], [0, 1.6, -3], [0, 1.2, 4]], None),
    ],
)
def test_a_fine_tuned_model_names_the_plane_of_its_volumes(chest, axes, plane, tmp_path):
    affine = nibabel.affines.from_matvec(np.array(axes, float))
    save_nifti(tmp_path / "images/a.nii", chest, affine)
    save_nifti(tmp_path / "masks/a.nii", (chest > -300).astype(np.uint8), affine)
    paths = tmp_path / "images", tmp_path / "masks", tmp_path / "new.safetensors"
    options = pmrseg.TrainingOptions(steps=1, crop_px=32)
    new = pmrseg.finetune("pmrnet-nuclei", *paths, options=options, device="cpu")
    assert new.card.preprocessing.plane == plane


@pytest.mark.parametrize("padding", [0, -976, -2000, 1024, -32768])
def test_stored_values_give_the_same_lungs_as_hounsfield_units(lungs, padding):
    true = pmrseg.read_image(next(shared("data/lctsc_lungs/test/images").iterdir())).pixels[::16]
    outside = np.hypot(*np.ogrid[-1:1:160j, -1:1:160j]) > 1
    stored = pmrseg.Scan.from_array(np.where(outside, padding, true + 1024).astype(np.int16))
    assert dice(lungs.segment(stored), lungs.predict(true)) > 0.995


def test_a_slice_of_soft_tissue_alone_is_not_rescaled(lungs, chest):
    soft = np.random.default_rng(0).normal(40, 8, (1, 64, 64)) - 25 * disc(30, 30, 12, (64, 64))
    mask = lungs.predict(np.concatenate([chest, soft.clip(1).astype(np.int16)]))
    assert mask[2].any() and not mask[-1].any()


def test_units_that_were_estimated_and_other_modalities_get_a_caution(lungs, chest):
    card = lungs.card.model_copy(update={"domains": ()})
    shades = pmrseg.Scan.from_array(((chest.clip(-1000, 400) + 1000) / 5.5).astype(np.uint8))
    assert dice(lungs.segment(shades), lungs.predict(chest)) > 0.95
    assert "estimated" in caution_for(shades, card)
    assert "this image is MR" in caution_for(pmrseg.Scan(chest, "ZYX", modality="MR"), card)
    assert not caution_for(pmrseg.Scan.from_array(chest), card)


@pytest.mark.parametrize(("modality", "units"), [("MR", "any"), ("CT", "HU")])
def test_only_ct_is_learned_in_hounsfield_units(chest, modality, units, tmp_path):
    folder = dicom_series(tmp_path / "images" / "a", chest, Modality=modality)
    wanted = np.broadcast_to(disc(32, 32, 4, (64, 64)), chest.shape).astype(np.uint8)
    pmrseg.write_mask(tmp_path / "masks" / "a.nii", wanted, pmrseg.read_image(folder))
    paths = tmp_path / "images", tmp_path / "masks", tmp_path / "new.safetensors"
    options = pmrseg.TrainingOptions(steps=1, crop_px=32)
    new = pmrseg.finetune("pmrnet-nuclei", *paths, options=options, device="cpu")
    assert new.card.preprocessing.units == units


@pytest.mark.parametrize("net", NETWORKS)
def test_the_empty_slices_of_a_stack_stay_empty(net):
    model, rng = pmrseg.load_model(f"{net}-nuclei", "cpu"), np.random.default_rng(0)
    cells, wanted = cell_image(0, (128, 128))
    noise = rng.normal(20, 4, cells.shape)
    haze = 20 + 3 * ndimage.gaussian_filter(rng.normal(0, 4, cells.shape), 1.5)
    empty = [noise, haze, np.zeros(cells.shape)] * 4
    dim = 20 + (cells - 20.0) * 0.4  # as deep in a specimen
    mask = model.predict(pmrseg.Scan.from_array(np.stack([cells, dim, *empty]), "ZYX"))
    assert dice(mask[0], wanted) > 0.9 and dice(mask[1], wanted) > 0.8
    assert not mask[2:].any()
