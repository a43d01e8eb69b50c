"""Files as scanners, cameras and microscopes write them, against their known answers."""

import highdicom
import numpy as np
import pytest

import pmrseg
from pmrseg.io.listing import list_cases
from pmrseg.masks.labels import values_in
from samples import expected_formats, shared

EXPECTED = expected_formats()
IMAGES = [name for name, answer in EXPECTED.items() if "expect" not in answer]


@pytest.mark.parametrize("name", IMAGES)
def test_pixels_and_spacing(name):
    answer, scan = EXPECTED[name], pmrseg.read_image(shared("formats") / name)
    assert list(scan.pixels.shape) == answer["displayed_shape"]
    assert (scan.axes, scan.channels) == (answer["axes"], answer["channels"])
    assert scan.pixels.dtype == answer["dtype"]
    assert scan.invert_for_display == answer["invert_for_display"]
    spacing = answer["spacing_mm"]
    assert scan.spacing_mm == (
        spacing and tuple(mm and pytest.approx(mm, rel=1e-4) for mm in spacing)
    )

    close = {"abs": answer.get("tolerance", 0.006), "rel": 1e-6}
    values = scan.pixels.astype(float)
    found = [np.nanmin(values), np.nanmax(values), np.nanmean(values)]
    assert found == pytest.approx([answer["min"], answer["max"], answer["mean"]], **close)
    if "slice_order" in answer:
        assert [path.name for path in scan.files] == answer["slice_order"]
        assert bool(scan.warnings) == (spacing[0] is None)
    grey = values.mean(-1) if "S" in scan.axes else values
    row, column = (length // 2 for length in grey.shape[-2:])
    halves = ((slice(row), slice(row, None)), (slice(column), slice(column, None)))
    quadrants = [np.nanmean(grey[..., y, x]) for y in halves[0] for x in halves[1]]
    assert quadrants == pytest.approx(answer["quadrant_means_tl_tr_bl_br"], **close)


@pytest.mark.parametrize("name", [name for name in IMAGES if "mask_for" in EXPECTED[name]])
def test_masks_give_their_labels(name):
    answer, folder = EXPECTED[name], shared("formats")
    labels = pmrseg.read_mask(folder / name, pmrseg.read_image(folder / answer["mask_for"])).labels
    counts = {str(label): int((labels == label).sum()) for label in values_in(labels)}
    assert counts == answer.get("class_pixels", {"1": answer["foreground_pixels"]})


def test_a_report_is_refused_by_name_but_passed_over_in_its_folder():
    folder = shared("formats/dicom")
    with pytest.raises(pmrseg.PmrsegError, match=r"not_image_report\.dcm .* no image"):
        pmrseg.read_image(folder / "not_image_report.dcm")
    listing = list_cases([folder])
    wanted = {name.removeprefix("dicom/") for name in IMAGES if name.startswith("dicom/")}
    assert {case.name for case in listing.cases} == wanted - {"seg_liver.dcm"}
    assert listing.problems == []


@pytest.mark.parametrize("name", [name for name in IMAGES if not name.startswith("masks/")])
def test_every_export_reads_back_as_the_same_mask(name, tmp_path):
    scan = pmrseg.read_image(shared("formats") / name)
    mask = np.zeros(scan.mask_shape, np.uint8)
    mask[..., 1:3, 2:5], mask.flat[0] = 1, 2
    suffixes = [".tif", ".nii.gz", ".seg.nrrd"]
    if mask.ndim == 2:
        suffixes.append(".png")
    if scan.kind == "dicom":
        suffixes += [".dcm", "_rtstruct.dcm"] if scan.geometry else [".dcm"]
    for suffix in suffixes:
        pmrseg.write_mask(tmp_path / f"mask{suffix}", mask, scan, classes=["Læsion 肺", "cyst"])
        found = pmrseg.read_mask(tmp_path / f"mask{suffix}", scan)
        np.testing.assert_array_equal(found.labels, mask, err_msg=suffix)
        assert (found.classes.names, found.warnings) == (("Læsion 肺", "cyst"), ()), suffix
    if scan.kind == "dicom":
        assert highdicom.seg.segread(tmp_path / "mask.dcm").pixel_array.sum() == (mask > 0).sum()
    pmrseg.write_mask(tmp_path / "overlay.png", mask, scan, format="overlay")
    assert pmrseg.read_image(tmp_path / "overlay.png").axes == "YXS"
