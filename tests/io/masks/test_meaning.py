"""Our own masks say what their numbers mean, and foreign ones are judged once for the whole set."""

import nibabel
import nrrd
import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import binary_dilation

import pmrseg
from dicom_samples import save_series
from pmrseg import MaskOptions
from pmrseg.core.classes import Classes
from pmrseg.io.dataset import Dataset
from pmrseg.io.listing import list_cases
from pmrseg.masks.example import IGNORE_LABEL
from samples import cell_image, dice, disc, phantom, save, shared

ENDINGS = [".png", ".tif", ".nii.gz", ".seg.nrrd", ".dcm", "_rtstruct.dcm"]
COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0)], np.uint8)
TWO = (disc(30, 30, 20) + 2 * disc(60, 90, 25)).astype(np.uint8)


def boxes(count, side=10):
    """So many squares, numbered from 1."""
    numbers = np.arange(1, 145, dtype=np.uint8).reshape(12, 12)
    return np.kron(numbers * (numbers <= count), np.pad(np.ones((side, side), np.uint8), 3))


def dataset_of(folder, masks, labels=None):
    for number, mask in enumerate(masks):
        save(folder / f"images/{number}.png", np.full(mask.shape[:2], number, np.uint8))
        save(folder / f"masks/{number}.png", mask)
    return Dataset.open(list_cases([folder / "images"]), [folder / "masks"], labels)


def labels_of(dataset):
    return [mask for *_, mask in dataset]


@pytest.fixture
def scan(tmp_path):
    save_series(tmp_path / "ct", np.zeros((1, 192, 192)))
    return pmrseg.read_image(tmp_path / "ct")


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_format_states_its_classes_or_its_objects(tmp_path, scan, ending):
    def round_trip(mask, **meaning):
        pmrseg.write_mask(tmp_path / f"m{ending}", mask, scan, overwrite=True, **meaning)
        found = pmrseg.read_mask(tmp_path / f"m{ending}", scan)
        np.testing.assert_array_equal(found.labels, mask)
        return found.instances, found.classes.names

    odd = ("a\\b <i>&", "unused", "肺" * 40)
    assert round_trip(boxes(3) * (boxes(3) != 2), classes=odd) == (False, odd)
    assert round_trip(boxes(1), classes=["lesion"]) == (False, ("lesion",))
    assert round_trip(boxes(0), classes=["lesion"]) == (False, ("lesion",))
    assert round_trip(boxes(5) * 3, classes=["cell"], instances=True) == (True, ("cell",))
    organs = tuple(f"organ {n}" for n in range(117))
    assert round_trip(boxes(117), classes=organs) == (False, organs)
    assert round_trip(np.choose(boxes(3), [0, 1, 3, 40]))[0] is False


@pytest.mark.parametrize("ending", ENDINGS)
def test_colours_travel(tmp_path, scan, ending):
    colours = ("#123456", "#ff8000")
    pmrseg.write_mask(tmp_path / f"m{ending}", boxes(2), scan, classes="ab", colours=colours)
    assert pmrseg.read_mask(tmp_path / f"m{ending}", scan).classes.colours == colours


def test_one_export_gives_a_class_one_value(tmp_path, scan):
    for count in (1, 2):
        pmrseg.write_mask(tmp_path / f"{count}.png", boxes(count), scan, classes=["nucleus"])
        assert np.array(Image.open(tmp_path / f"{count}.png"))[5, 5] == 255
        found = pmrseg.read_mask(tmp_path / f"{count}.png", scan)
        np.testing.assert_array_equal(found.labels, boxes(count))


@pytest.mark.parametrize(
    ("values", "names", "labels"),
    [
        ([[255], []], ["class 1"], [[1], []]),
        ([[255], [1]], ["class 1"], [[1], [1]]),
        ([[2], [1, 3]], ["class 1", "class 2", "class 3"], [[2], [1, 3]]),
        ([[255], [128, 255]], ["class 128", "class 255"], [[2], [1, 2]]),
        ([[1, 255], [2]], ["class 1", "class 2"], [[1, 0], [2]]),
    ],
)
def test_numbers_are_decided_over_all_masks(tmp_path, values, names, labels):
    dataset = dataset_of(tmp_path, [np.uint8([0, *own])[boxes(len(own))] for own in values])
    assert list(dataset.classes.names) == names
    for found, own in zip(labels_of(dataset), labels, strict=True):
        np.testing.assert_array_equal(found, np.uint8([0, *own])[boxes(len(own))])


@pytest.mark.parametrize(
    ("counts", "kind"),
    [
        ([2, 3], "classes"),
        ([20, 20, 20], "classes"),
        ([20, 12, 15], "instances"),
        ([49], "instances"),
        ([40, 40, 40], "classes"),
        ([40, 90, 3], "instances"),
    ],
)
def test_objects_are_told_from_classes(tmp_path, counts, kind):
    assert dataset_of(tmp_path, list(map(boxes, counts))).interpretation.kind == kind


@pytest.mark.parametrize("count", [3, 49])
def test_an_ignored_ring_is_neither_trained_on_nor_measured(tmp_path, count):
    mask = boxes(count)
    ring = binary_dilation(mask) & (mask == 0)
    dataset = dataset_of(tmp_path, [np.where(ring, np.uint8(255), mask)], "instances")
    assert "255 is ignored" in dataset.interpretation.describe()
    (example,) = dataset.examples()
    np.testing.assert_array_equal(example.labels, np.where(ring, IGNORE_LABEL, mask > 0))
    study = pmrseg.measure_files(
        tmp_path / "images", tmp_path / "out", masks=tmp_path / "masks", labels="instances"
    )
    (row,) = study.sheets[0].found.classes
    assert (row["count"], row["area_px2"]) == (count, 100 * count)


def test_what_is_ignored_is_not_scored(tmp_path):
    image, mask = cell_image()
    save(tmp_path / "images/a.png", image)
    mask[:, :64] = 255
    save(tmp_path / "masks/a.png", mask)
    assert pmrseg.evaluate("pmrnet-nuclei", tmp_path / "images", tmp_path / "masks").mean.dice > 0.8


def resized(pixels, factor, how):
    size = round(pixels.shape[1] * factor), round(pixels.shape[0] * factor)
    return np.array(Image.fromarray(pixels).resize(size, how))


@pytest.mark.parametrize("how", [Image.BOX, Image.BILINEAR, Image.LANCZOS])
@pytest.mark.parametrize("factor", [0.5, 2.3])
@pytest.mark.parametrize(
    "shades", [np.uint8([0, 255, 255]), np.uint8([0, 128, 255]), np.uint8([255, 128, 0]), COLOURS]
)
def test_resized_masks_keep_their_classes_and_areas(tmp_path, how, factor, shades):
    (found,) = labels_of(dataset_of(tmp_path, [resized(shades[TWO], factor, how)]))
    wanted = resized(TWO, factor, Image.NEAREST)
    if len(np.unique(shades, axis=0)) == 2:
        wanted = wanted.clip(0, 1)
    elif shades[0].any():
        wanted = np.uint8([0, 2, 1])[wanted]
    assert found.max() == wanted.max()
    for label in range(1, wanted.max() + 1):
        assert dice(found == label, wanted == label) > 0.96


def test_thin_resized_vessels_are_cut_at_half_brightness(tmp_path):
    rows, columns = np.indices((300, 300))
    vessels = np.sin(rows / 9 + 3 * np.sin(columns / 25)) > 0.98
    soft = resized(vessels * np.uint8(255), 0.45, Image.BILINEAR)
    np.testing.assert_array_equal(labels_of(dataset_of(tmp_path, [soft]))[0], soft >= 128)


def test_a_coloured_background_is_no_class(tmp_path):
    dataset = dataset_of(tmp_path, [np.uint8([(128, 64, 0), (0, 0, 255)])[boxes(1)]])
    np.testing.assert_array_equal(labels_of(dataset)[0], boxes(1))
    assert "#804000 is the background" in dataset.interpretation.describe()


def test_a_colour_is_the_same_class_in_the_next_set(tmp_path):
    monday = dataset_of(tmp_path / "1", [COLOURS[TWO]])
    tuesday = dataset_of(tmp_path / "2", [COLOURS[TWO * (TWO == 2)]])
    assert (monday.classes.names, tuesday.classes.names) == (("red", "green"), ("green",))
    renamed = Classes(names=("disc", "cup"), colours=monday.classes.colours)
    assert tuesday._masks.interpret(known=renamed).classes.names == ("cup",)


def test_palettes_that_were_made_file_by_file_go_by_colour(tmp_path):
    for name, order in (("a", [0, 1, 2]), ("b", [0, 2, 1])):
        picture = Image.fromarray(np.uint8(order)[TWO])
        picture.putpalette(COLOURS[order].tobytes())
        save(tmp_path / f"images/{name}.png", TWO)
        picture.save(tmp_path / f"{name}.png")
    masks = [tmp_path / "a.png", tmp_path / "b.png"]
    for found in labels_of(Dataset.open(list_cases([tmp_path / "images"]), masks)):
        np.testing.assert_array_equal(found, TWO)


def test_the_user_overrules_any_guess(tmp_path):
    values = {"0": "hole", 255: "background", 1: "ignore", 2: "cell", 3: "Cell"}
    dataset = dataset_of(
        tmp_path, [np.uint8([255, 0, 1, 2, 3])[boxes(4)]], MaskOptions(values=values)
    )
    ((*_, found),) = dataset.read()
    assert found.classes.names == ("hole", "cell")
    np.testing.assert_array_equal(found.labels, np.uint8([0, 1, 0, 2, 2])[boxes(4)])
    np.testing.assert_array_equal(found.ignored, boxes(4) == 2)

    soft = resized(255 * TWO.clip(0, 1), 0.5, Image.BOX)
    assert len(dataset_of(tmp_path / "2", [soft], MaskOptions(edges="hard")).classes.names) == 4


def test_over_a_hundred_classes_are_measured_though_not_trained(tmp_path):
    dataset_of(tmp_path, [boxes(117)])
    images, masks = tmp_path / "images", tmp_path / "masks"
    study = pmrseg.measure_files(images, tmp_path / "out", masks=masks, labels="classes")
    assert [row["area_px2"] for row in study.sheets[0].found.classes] == [100] * 117
    with pytest.raises(pmrseg.PmrsegError, match="at most 32"):
        pmrseg.train("pmrnet", images, masks, tmp_path / "m.safetensors", labels="classes")


def test_an_atlas_of_a_patient_is_classes_with_its_own_names(tmp_path):
    image = nibabel.Nifti1Image(boxes(40)[..., None], np.diag([2, 2, 2, 1]))
    image.to_filename(tmp_path / "ct.nii")
    scan = pmrseg.read_image(tmp_path / "ct.nii")
    assert len(pmrseg.read_mask(tmp_path / "ct.nii", scan).classes.names) == 40
    labels = "".join(f'<Label Key="{n}"><![CDATA[rib {n}]]></Label>' for n in range(1, 41))
    table = f"<CaretExtension><LabelTable>{labels}</LabelTable></CaretExtension>"
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, table.encode()))
    image.to_filename(tmp_path / "mask.nii")
    assert pmrseg.read_mask(tmp_path / "mask.nii", scan).classes.names[39] == "rib 40"


def test_a_cropped_slicer_file_of_the_old_kind_is_placed(tmp_path):
    save_series(tmp_path / "ct", phantom())
    layers = np.stack([phantom() == 1, phantom() == 2], -1)[:4, 1:, 2:].astype(np.uint8)
    header = {
        "space": "right-anterior-superior",
        "space directions": np.array([[np.nan] * 3, *np.diag([-1, -1, 2])]),
        "space origin": [-2, -1, 0],
        "kinds": ["list", "domain", "domain", "domain"],
        "Segment0_Name": "liver",
        "Segment1_Name": "tumour",
    }
    nrrd.write(str(tmp_path / "m.seg.nrrd"), layers.T, header)
    found = pmrseg.read_mask(tmp_path / "m.seg.nrrd", pmrseg.read_image(tmp_path / "ct"))
    np.testing.assert_array_equal(found.labels, phantom())
    assert found.classes.names == ("liver", "tumour")


def test_slicers_own_files_open_with_their_names():
    folder = shared("exchange/slicer_nrrd")
    scan = pmrseg.read_image(folder)
    assert scan.is_ct and scan.spacing_mm == pytest.approx((10, 3.046876, 3.046876))
    plain = pmrseg.read_mask(folder / "Segmentation.seg.nrrd", scan)
    assert plain.classes.names[4:6] == ("right lung", "left lung")
    assert plain.classes.colour(5) == "#16c547"
    right, left = (np.argwhere(plain.labels == label)[:, 2].mean() for label in (5, 6))
    assert right < left and scan.pixels[plain.labels == 5].mean() < -600

    layered = pmrseg.read_mask(folder / "SegmentationOverlapping.seg.nrrd", scan)
    assert layered.classes.names == (*plain.classes.names, "overlapping sphere")
    assert "overlapping sphere takes" in layered.warnings[0]


def test_each_class_also_gets_an_stl_of_its_own(tmp_path):
    scan = pmrseg.Scan.from_array(phantom(), spacing_mm=(2, 1, 1))
    assert pmrseg.write_mask(tmp_path / "m.stl", phantom(), scan, classes=["liver", "a/b"])
    sizes = {path.name: path.stat().st_size - 84 for path in tmp_path.glob("*.stl")}
    assert sizes["m.stl"] == sizes["m.1 liver.stl"] + sizes["m.2 a_b.stl"]
