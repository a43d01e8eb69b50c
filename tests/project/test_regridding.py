"""Masks that format 3 stored stay on their pixels, though the images are now read otherwise."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import tifffile

import pmrseg
from dicom_samples import save_dicom, save_enhanced, save_mosaic, save_series, uids_of
from pmrseg.core.checksum import array_checksum, files_checksum
from pmrseg.session.editing.replacing import restore_version
from samples import save_ome_channels

SLICES = np.arange(1, 7, dtype=np.int16)[:, None, None] * (np.arange(32 * 40).reshape(32, 40) % 7)


def marked(pixels):
    """A mask that follows from the pixels, so that it shows whether it still lies on them."""
    return (pixels > 9).astype(np.uint8)


def store_as_format_3(folder, key, files, pixels, mask=None, **record):
    work = folder / "pmrseg-work/cases" / key
    work.mkdir(parents=True)
    (work.parents[1] / "project.json").write_text('{"format_version": 3}')
    mask = marked(pixels) if mask is None else mask
    tifffile.imwrite(work / "mask.tif", mask, photometric="minisblack")
    image = {"files": files_checksum(files), "pixels": array_checksum(pixels)}
    planes = list(range(mask.size // (mask.shape[-1] * mask.shape[-2])))
    whole = {"status": "approved", "approved": planes, "image": image}
    (work / "case.json").write_text(json.dumps(whole | record))


def series_key(number, cosines="[100, 0, 0, 0, 100, 0]"):
    layout = f"{uids_of('a')['SeriesInstanceUID']} 2000 2800 {cosines} {number}"
    return "series-" + hashlib.sha256(layout.encode()).hexdigest()[:12]


def assert_on_its_pixels(opened, folder, row=0, status="approved"):
    for _ in range(2):  # and again once it is stored in the present format
        case = opened(folder, row).open
        np.testing.assert_array_equal(case.mask, marked(case.scan.values()))
        assert (case.record.status, case.warnings) == (status, [])
        case.annotate(flagged=True)
        case.save()
    return case


def test_frames_that_are_now_sorted_by_position(tmp_path, opened):
    order, path = [3, 0, 1, 5, 4, 2], tmp_path / "study/a.dcm"
    save_enhanced(path, SLICES[order], [(0, 0, 2 * n) for n in order])
    part = {"plane": 3, "corners": [[0, 0], [0, 9], [9, 9]]}
    partly = {"status": "edited", "approved": [0], "parts": [part]}
    store_as_format_3(path.parent, path.name, [path], SLICES[order], **partly)
    (versions := path.parent / "pmrseg-work/cases/a.dcm/versions").mkdir()
    shutil.copy(versions.parent / "mask.tif", versions / "20260101T120000000000Z-approved.tif")
    study = pmrseg.measure_files(path.parent, tmp_path / "out")
    assert study.sheets[0].found.classes[0]["mean_intensity"] == SLICES[SLICES > 9].mean()
    case = assert_on_its_pixels(opened, path.parent, status="edited")
    assert (case.record.approved, case.record.rois[0].plane) == ((3,), 5)
    restore_version(case, case.store.versions.listed()[-1])
    np.testing.assert_array_equal(case.mask, marked(SLICES))


def test_a_mosaic(tmp_path, opened):
    path = tmp_path / "study/a.dcm"
    save_mosaic(path, SLICES)
    tiles = np.concatenate([SLICES, 0 * SLICES[:3]]).reshape(3, 3, 32, 40)
    store_as_format_3(path.parent, path.name, [path], np.block([list(row) for row in tiles]))
    assert_on_its_pixels(opened, path.parent)


def test_channels_that_were_taken_for_columns(tmp_path, opened):
    pixels, path = np.dstack([SLICES[5], SLICES[5]]), tmp_path / "study/a.tif"
    path.parent.mkdir()
    tifffile.imwrite(path, pixels)
    store_as_format_3(path.parent, path.name, [path], pixels)
    assert_on_its_pixels(opened, path.parent)


def test_an_ome_tiff_that_was_corrected_under_its_second_file(tmp_path, opened):
    (folder := tmp_path / "study").mkdir()
    save_ome_channels(folder)
    second = folder / "cell_C1.ome.tif"
    pixels = pmrseg.read_image(second).pixels
    store_as_format_3(folder, second.name, [second], pixels, marked(pixels[0]), note="seen")
    assert assert_on_its_pixels(opened, folder).record.note == "seen"


@pytest.mark.parametrize("halves", [2, 1])
def test_a_series_that_jitter_had_split(tmp_path, opened, halves):
    folder = tmp_path / "study"
    for n, pixels in enumerate(SLICES):
        orientation = [1, 0, 0, 0, 0.994472, round(0.105 + (-1) ** n * 1e-6, 7)]
        place = {"ImagePositionPatient": [0, 0, 2 * n], "ImageOrientationPatient": orientation}
        save_dicom(folder / f"{n}.dcm", pixels, PixelSpacing=[1, 1], **place)
    for first, rounded in ((0, 11), (1, 10))[:halves]:
        files = [folder / f"{n}.dcm" for n in range(first, 6, 2)]
        key = series_key(0, f"[100, 0, 0, 0, 99, {rounded}]")
        store_as_format_3(folder, key, files, SLICES[first::2])
    if halves == 2:
        assert_on_its_pixels(opened, folder)
        return
    case = opened(folder).open
    np.testing.assert_array_equal(case.mask[::2], marked(SLICES[::2]))
    assert (case.record.approved, case.mask[1::2].any()) == ((0, 2, 4), False)


def test_two_volumes_that_were_mixed(tmp_path, opened):
    folder, volumes = tmp_path / "study", np.stack([SLICES, 2 * SLICES[::-1]])
    for part, volume in enumerate(volumes):
        for n, dataset in enumerate(save_series(folder, volume)):
            kind = ["ORIGINAL", "PRIMARY", "MP"[part]]
            dataset.update({"ImageType": kind, "InstanceNumber": 2 * n + (part + n) % 2})
            dataset.save_as(folder / f"{part}-{n}")
            (folder / f"{n}.dcm").unlink()
    for number in range(2):
        parts = [(number + n) % 2 for n in range(6)]
        files = [folder / f"{part}-{n}" for n, part in enumerate(parts)]
        store_as_format_3(folder, series_key(number), files, volumes[parts, range(6)])
    for row in range(2):
        assert_on_its_pixels(opened, folder, row)


def test_a_series_with_copies(tmp_path, opened):
    folder = tmp_path / "study"
    save_series(folder, SLICES)
    for n in range(3):
        shutil.copy(folder / f"{n}.dcm", folder / f"{n}_copy.dcm")
    store_as_format_3(folder, series_key(0), [folder / f"{n}.dcm" for n in range(6)], SLICES)
    copies = [folder / f"{n}_copy.dcm" for n in range(3)]
    unapproved = {"status": "edited", "approved": []}
    store_as_format_3(
        folder, series_key(1), copies, SLICES[:3], marked(0 * SLICES[:3]), **unapproved
    )
    assert_on_its_pixels(opened, folder)
