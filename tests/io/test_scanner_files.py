"""Geometry and units, in small files like those that scanners and microscopes write."""

import gzip
import os
import shutil
import tracemalloc

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
from pydicom import uid

import pmrseg
from dicom_samples import AXIAL, save_dicom, save_enhanced, save_mosaic, save_series
from pmrseg.imaging.display import orientation_markers
from pmrseg.io.listing import list_cases
from pmrseg.io.reading import read_case
from samples import chest_slice, in_other_case, phantom, save, save_ome_channels

SLICES = np.arange(6)[:, None, None] * np.ones((32, 32), int)
LESION = np.zeros((6, 32, 32), np.uint8)
LESION[1:6, 10:20, 10:20] = 1  # 1 ml


def scans_in(folder):
    listing = list_cases([folder])
    assert listing.problems == []
    return [read_case(case) for case in listing.cases]


def volume_ml(scan, mask):
    (row,) = pmrseg.measure(scan, mask).classes
    assert row["count"] == 1
    return pytest.approx(row["volume_ml"])


def test_an_enhanced_file_is_a_volume_in_whatever_order_it_is_stored(tmp_path):
    order = [3, 0, 1, 5, 4, 2]
    save_enhanced(tmp_path / "a.dcm", SLICES[order], [(0, 0, 2 * n) for n in order])
    (scan,) = scans_in(tmp_path)
    np.testing.assert_array_equal(scan.pixels, SLICES)
    assert volume_ml(scan, LESION) == 1


def test_a_dose_grid_is_a_volume_in_its_own_units(tmp_path):
    place = {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": list(AXIAL)}
    dose = {"GridFrameOffsetVector": list(range(0, 12, 2)), "DoseGridScaling": 0.5}
    save_dicom(
        tmp_path / "a", SLICES, SOPClassUID=uid.RTDoseStorage, PixelSpacing=[1, 1], **place, **dose
    )
    (scan,) = scans_in(tmp_path)
    assert scan.pixels.max() == 2.5 and volume_ml(scan, LESION) == 1


def test_a_mosaic_is_a_volume(tmp_path):
    save_mosaic(tmp_path / "a.dcm", SLICES)
    (scan,) = scans_in(tmp_path)
    np.testing.assert_array_equal(scan.pixels, SLICES)
    assert scan.spacing_mm == (2, 1, 1) and scan.affine[:3, 3].tolist() == [-32, -32, 0]


def test_jitter_copies_and_private_files_do_not_split_a_series(tmp_path):
    for n, pixels in enumerate(SLICES):
        sine = 0.105 + (-1) ** n * 1e-6
        orientation = [1, 0, 0, 0, round((1 - sine**2) ** 0.5, 7), round(sine, 7)]
        place = {"ImagePositionPatient": [0, 0, 2 * n], "ImageOrientationPatient": orientation}
        save_dicom(tmp_path / f"{n}.dcm", pixels, PixelSpacing=[1, 1], **place)
    for n in range(3):
        shutil.copy(tmp_path / f"{n}.dcm", tmp_path / f"{n} (copy).dcm")
    private = save_dicom(tmp_path / "XX_0001", SLICES[0], SOPClassUID="1.3.46.670589.11.0.0.12.2")
    del private.PixelData
    private.save_as(tmp_path / "XX_0001")
    (scan,) = scans_in(tmp_path)
    np.testing.assert_array_equal(scan.pixels, SLICES)


def test_magnitude_and_phase_are_never_mixed(tmp_path):
    numbers = np.random.default_rng(0).permutation(12).reshape(2, 6).tolist()
    for part, value, own in zip("MP", (100, 900), numbers, strict=True):
        for n, dataset in enumerate(save_series(tmp_path / "made", np.full((6, 8, 8), value))):
            dataset.update({"ImageType": ["ORIGINAL", "PRIMARY", part], "InstanceNumber": own[n]})
            dataset.save_as(tmp_path / f"{own[n]}.dcm")
    shutil.rmtree(tmp_path / "made")
    assert sorted(np.unique(s.pixels).tolist() for s in scans_in(tmp_path)) == [[100], [900]]


def test_a_pixel_size_that_changes_is_never_taken_from_the_first_slice(tmp_path):
    for n, mm in enumerate([0.488281, 0.4883, 0.488281, 0.7, 0.7, 0.7]):
        place = {"ImagePositionPatient": [0, 0, 2 * n], "ImageOrientationPatient": list(AXIAL)}
        save_dicom(tmp_path / f"ct/{n}.dcm", LESION[n], PixelSpacing=[mm, mm], **place)
    spacings = [scan.spacing_mm for scan in scans_in(tmp_path / "ct")]
    assert spacings == [pytest.approx((2, mm, mm)) for mm in (0.488281, 0.7)]

    enhanced = save_enhanced(tmp_path / "a.dcm", LESION, [(0, 0, 2 * n) for n in range(6)])
    enhanced.PerFrameFunctionalGroupsSequence[3].PixelMeasuresSequence[0].PixelSpacing = [2, 2]
    enhanced.save_as(tmp_path / "a.dcm")
    scan = pmrseg.read_image(tmp_path / "a.dcm")
    assert scan.spacing_mm is None and "different sizes" in scan.warnings[0]


def test_uneven_gaps_have_a_volume_and_a_warning_beside_every_figure(tmp_path):
    origins = [(0, 0, z) for z in (0, 2, 4, 6, 11, 16, 21)]
    save_series(tmp_path / "images/a", np.zeros((7, 32, 32)), origins)
    (tmp_path / "masks").mkdir()
    tifffile.imwrite(tmp_path / "masks/a.tif", np.pad(LESION, ((0, 1), (0, 0), (0, 0))))
    study = pmrseg.measure_files(tmp_path / "images", tmp_path, masks=tmp_path / "masks")
    assert study.sheets[0].found.classes[0]["volume_ml"] == pytest.approx(1.75)
    files = [tmp_path / name for name in ("measurements.csv", "objects.csv", "report.html")]
    for text in (" ".join(study.remarks), *(file.read_text("utf-8") for file in files)):
        assert "uneven" in text


@pytest.mark.parametrize(
    ("tags", "area"),
    [
        ({"ImagerPixelSpacing": [0.09] * 2, "EstimatedRadiographicMagnificationFactor": 1.8}, 0.25),
        ({"PixelAspectRatio": [2, 1]}, 200),
    ],
)
def test_a_radiographs_areas_are_those_in_the_patient(tmp_path, tags, area):
    save_dicom(tmp_path / "a.dcm", SLICES[0], Modality="MG", **tags)
    (row,) = pmrseg.measure(*scans_in(tmp_path), LESION[1]).classes
    assert row.get("area_mm2", row.get("area_px2")) == pytest.approx(area)


def test_markers_follow_the_axes_that_are_shown(tmp_path):
    save_series(tmp_path, SLICES)
    (scan,) = scans_in(tmp_path)
    assert orientation_markers(scan) == {"top": "A", "bottom": "P", "left": "R", "right": "L"}
    assert orientation_markers(scan, (0, 1)) == {
        "top": "I",
        "bottom": "S",
        "left": "A",
        "right": "P",
    }
    assert orientation_markers(pmrseg.Scan.from_array(SLICES)) == {}


@pytest.mark.parametrize(
    ("unit", "mm"), [("micrometer", 1e-3), ("Microns", 1e-3), ("millimetre", 1), ("nm", 1e-6)]
)
def test_imagej_units_and_its_unwritten_step(tmp_path, unit, mm):
    metadata = {"unit": unit, "axes": "ZYX"}
    tifffile.imwrite(tmp_path / "a.tif", LESION, imagej=True, resolution=(2, 2), metadata=metadata)
    assert scans_in(tmp_path)[0].spacing_mm == pytest.approx((mm, mm / 2, mm / 2))


def test_imagej_signed_numbers_are_a_ct(tmp_path):
    stored = (chest_slice().astype(int) + 32768).astype(np.uint16)
    tifffile.imwrite(
        tmp_path / "a.tif", stored, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0}
    )
    (scan,) = scans_in(tmp_path)
    np.testing.assert_array_equal(scan.pixels, chest_slice())
    assert scan.is_ct


@pytest.mark.parametrize(("shape", "axes"), [((40, 50, 2), "CYX"), ((5, 40, 50, 6), "ZCYX")])
def test_a_short_last_axis_is_channels(tmp_path, shape, axes):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros(shape, np.uint8), photometric="minisblack")
    (scan,) = scans_in(tmp_path)
    assert (scan.axes, scan.mask_shape, scan.axes_guessed) == (axes, shape[:-1], True)
    other = scan.read_as(scan.possible_axes()[1])
    assert other.is_volume and other.mask_shape[-3:] == (shape[-1], 40, 50)


def test_an_ome_tiff_in_several_files_is_one_case(tmp_path):
    save_ome_channels(tmp_path)
    (scan,) = scans_in(tmp_path)
    assert scan.axes == "CYX" and scan.pixels[:, 0, 0].tolist() == [100, 200]
    (tmp_path / "cell_C1.ome.tif").unlink()
    assert "files are missing" in scans_in(tmp_path)[0].warnings[0]


def test_axes_cannot_scramble_a_nifti(tmp_path):
    nibabel.Nifti1Image(phantom().T, np.diag([2, 2, 2, 1])).to_filename(tmp_path / "a.nii")
    with pytest.raises(pmrseg.PmrsegError, match="says which axes"):
        pmrseg.read_image(tmp_path / "a.nii", axes="YZX")
    scan = pmrseg.read_image(tmp_path / "a.nii", axes="TYX")
    pmrseg.write_mask(tmp_path / "m.nii", scan.pixels, scan)
    np.testing.assert_array_equal(nibabel.load(tmp_path / "m.nii").dataobj, phantom().T)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("compress", [False, True])
def test_an_nrrd_from_itk_is_the_same_scan_as_its_nifti(tmp_path, name, compress):
    image = SimpleITK.GetImageFromArray(phantom().astype(np.int16) - 5)
    image.SetSpacing((0.5, 0.8, 2))
    image.SetOrigin((3, -4, 5))
    image.SetDirection((0, 0, 1, -1, 0, 0, 0, -1, 0))
    for each in (name, "b.nii"):
        SimpleITK.WriteImage(image, tmp_path / each, compress)
    ours, twin = scans_in(tmp_path)
    np.testing.assert_array_equal(ours.pixels, twin.pixels)
    np.testing.assert_allclose(ours.affine, twin.affine, atol=1e-5)


@pytest.mark.parametrize("encoding", ["bzip2", "ascii"])
def test_a_flat_colour_nrrd_has_no_place(tmp_path, encoding):
    pixels = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
    header = {"kinds": ["RGB-color", "domain", "domain"], "encoding": encoding}
    nrrd.write(str(tmp_path / "a.nrrd"), pixels.T, header)
    (scan,) = scans_in(tmp_path)
    np.testing.assert_array_equal(scan.pixels, pixels)
    assert (scan.axes, scan.spacing_mm, scan.geometry) == ("YXS", None, None)


@pytest.mark.parametrize(("unit", "mm"), [("µm", 1e-3), ("nm", 1e-6), ("", 1), ("pixel", None)])
def test_an_nrrd_is_in_the_unit_that_it_names(tmp_path, unit, mm):
    header = (
        "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 2 2 2\nencoding: raw\nspace: RAS\n"
        "space directions: (500,0,0) (0,500,0) (0,0,900)\n"
        f'space units: "{unit}" "{unit}" "{unit}"\n\n'
    )
    (tmp_path / "a.nrrd").write_bytes(header.encode() + bytes(8))
    (scan,) = scans_in(tmp_path)
    (row,) = pmrseg.measure(scan, np.ones((2, 2, 2), np.uint8)).classes
    assert row.get("volume_ml") == (mm and pytest.approx(1800 * 1000 * mm**3))


def test_an_nrrd_takes_no_more_memory_than_it_may_claim(tmp_path):
    header = b"NRRD0004\ntype: uint8\ndimension: 3\nencoding: gzip\nsizes: %s\n%s\n"
    (tmp_path / "a.nrrd").write_bytes(header % (b"4 4 4", b"") + gzip.compress(bytes(2**26), 1))
    pmrseg.read_image(tmp_path / "a.nrrd")  # which imports the libraries
    tracemalloc.start()
    assert pmrseg.read_image(tmp_path / "a.nrrd").pixels.shape == (4, 4, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22

    (tmp_path / "a.nrrd").write_bytes(header % (b"9000 9000 9000", b""))
    with pytest.raises(pmrseg.PmrsegError, match="over the limit"):
        pmrseg.read_image(tmp_path / "a.nrrd")
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.nhdr").write_bytes(header % (b"4 4 4", b"data file: ../a.nrrd\n"))
    with pytest.raises(pmrseg.PmrsegError, match="beside it"):
        pmrseg.read_image(tmp_path / "sub/a.nhdr")


def test_files_of_one_name_keep_their_patients_folders(tmp_path):
    files = [save(tmp_path / who / "scan.png", LESION[0]) for who in ("p1", "p10", "p2")]
    for paths in (files, [file.parent for file in files]):
        cases = list_cases(paths).cases
        assert [case.stem for case in cases] == ["p1/scan", "p2/scan", "p10/scan"]
        assert all(case.stem.startswith(case.folder.name + "/") for case in cases)
    for who in ("p1", "p2"):
        save_series(tmp_path / who / "ct", SLICES, who=who)
    assert [c.name for c in list_cases(tmp_path.glob("*/ct")).cases] == ["p1/ct", "p2/ct"]


@pytest.mark.skipif(os.name == "nt", reason="only an administrator may make links on Windows")
def test_a_looping_link_or_a_long_name_costs_no_other_mask(tmp_path):
    for name in ("a", "肺" * 82, "z"):
        save(tmp_path / f"images/{name}.png", LESION[1])
    (tmp_path / "images/m.png").symlink_to("m.png")
    done = pmrseg.predict_files(
        "pmrnet-nuclei", tmp_path / "images", tmp_path / "o", format="overlay"
    )
    assert len(done.written) == 3 and len(done.problems) == 1 and "m.png" in done.problems[0]


def test_an_image_is_never_replaced_under_another_name(tmp_path):
    scan = pmrseg.read_image(save(tmp_path / "scan.PNG", LESION[1]))
    with pytest.raises(pmrseg.PmrsegError, match="never replaced"):
        pmrseg.write_mask(in_other_case(tmp_path / "scan.PNG"), LESION[1], scan, overwrite=True)
