"""A phantom under any affine, in each format that can hold it, and read back by other libraries."""

import math

import highdicom
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation
from skimage.measure import points_in_poly

import pmrseg
from dicom_samples import save_enhanced, save_series

RADII = np.array([20, 15, 13])
VOLUME_ML = 4 / 3 * math.pi * RADII.prod() / 1000
FORMATS = ("series", "enhanced", "nifti", "nrrd")
TO_RAS = np.diag([-1, -1, 1, 1])


class Phantom:
    """An ellipsoid on a grid that is turned, mirrored, tilted or uneven by chance, in LPS."""

    def __init__(self, seed, uneven):
        rng = np.random.default_rng(seed)
        turn = Rotation.random(rng=rng).as_matrix()
        self.spacing = rng.uniform(0.7, 1.2, 2)
        self.orientation = turn[:2].ravel()
        self.in_plane = turn[:2] * self.spacing[::-1, None]
        self.is_tilted = seed % 2 == 1
        gap = rng.uniform(1, 2) * rng.choice([-1, 1])
        step = gap * (turn[2] + self.is_tilted * rng.uniform(0.15, 0.4) * turn[1])
        count = math.ceil(44 / abs(gap))
        depths = np.arange(count) - count / 2
        if uneven:
            depths = np.where(depths < 0, depths, depths * 1.5)
        self.centre = rng.uniform(-200, 200, 3)
        self.origins = self.centre + np.outer(depths, step) - (33, 42) @ self.in_plane
        self.affine = nibabel.affines.from_matvec(
            np.vstack([self.in_plane, step]).T, self.origins[0]
        )
        self.axes = Rotation.random(rng=rng).as_matrix()
        pixels = np.stack(np.meshgrid(range(66), range(84)), -1) @ self.in_plane
        self.volume = 100 * self.holds(pixels + self.origins[:, None, None]).astype(np.int16)

    def holds(self, points):
        return self.reach(points) < 1

    def reach(self, points):
        return np.linalg.norm((points - self.centre) @ self.axes / RADII, axis=-1)

    def save(self, folder, format):
        if format == "series":
            save_series(folder / "ct", self.volume, self.origins, self.orientation, self.spacing)
            return folder / "ct"
        path = folder / {"enhanced": "mr.dcm", "nifti": "in.nii", "nrrd": "in.nrrd"}[format]
        if format == "enhanced":
            save_enhanced(path, self.volume, self.origins, self.orientation, self.spacing)
        elif format == "nifti":
            nibabel.Nifti1Image(self.volume.T, TO_RAS @ self.affine).to_filename(path)
        else:
            directions, origin = self.affine[:3, :3].T, self.origins[0]
            header = {"space": "LPS", "space directions": directions, "space origin": origin}
            nrrd.write(str(path), self.volume.T, header, compression_level=1)
        return path


def nifti_points(path):
    image = nibabel.load(path)
    return nibabel.affines.apply_affine(TO_RAS @ image.affine, np.argwhere(image.dataobj))


def seg_points(path):
    segmentation, points = highdicom.seg.segread(path), []
    for number, frame in enumerate(segmentation.pixel_array, start=1):
        to_patient = highdicom.spatial.PixelToReferenceTransformer.for_image(segmentation, number)
        points.append(to_patient(np.argwhere(frame)[:, ::-1]))
    return np.vstack(points)


def rtstruct_points(path, phantom):
    """The voxels' centres that each contour encloses."""
    pixels, points = np.argwhere(np.ones((66, 84))), []
    for contour in pydicom.dcmread(path).ROIContourSequence[0].ContourSequence:
        corners = np.reshape(contour.ContourData, (-1, 3))
        offsets = (phantom.origins - corners[0]) @ np.cross(*phantom.in_plane)
        origin = phantom.origins[np.abs(offsets).argmin()]
        polygon = (corners - origin) @ np.linalg.pinv(phantom.in_plane)
        points.append(pixels[points_in_poly(pixels, polygon)] @ phantom.in_plane + origin)
    return np.vstack(points)


def itk_image(path):
    if path.is_dir():
        return SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)))
    return SimpleITK.ReadImage(path)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("seed", range(6))
def test_figures_and_exports_follow_the_geometry(tmp_path, format, seed):
    is_dicom = format in ("series", "enhanced")
    uneven = is_dicom and seed % 3 == 2
    phantom = Phantom(seed, uneven)
    source = phantom.save(tmp_path, format)
    scan = pmrseg.read_image(source)
    mask = (scan.pixels > 0).astype(np.uint8)

    (row,) = pmrseg.measure(scan, mask).classes
    assert row["volume_ml"] == pytest.approx(VOLUME_ML, rel=0.02)
    assert row["longest_diameter_mm"] == pytest.approx(2 * RADII[0], rel=0.02)
    assert row["surface_mm2"] == pytest.approx(3192, rel=0.04)

    names = ["m.nii.gz", "m.seg.nrrd", *(["m.dcm", "m_rtstruct.dcm"] if is_dicom else [])]
    for name in names:
        remarks = " ".join(pmrseg.write_mask(tmp_path / name, mask, scan, classes=["ball"]))
        np.testing.assert_array_equal(pmrseg.read_mask(tmp_path / name, scan).labels, mask, name)
        if is_dicom and not name.endswith(".dcm"):
            assert ("tilted" in remarks, "uneven" in remarks) == (phantom.is_tilted, uneven)

    placed = [] if uneven else [nifti_points(tmp_path / "m.nii.gz")]
    if is_dicom:
        placed.append(seg_points(tmp_path / "m.dcm"))
        placed.append(rtstruct_points(tmp_path / "m_rtstruct.dcm", phantom))
    for points in placed:
        assert len(points) == mask.sum() and phantom.reach(points).max() < 1.001

    exports = [SimpleITK.ReadImage(tmp_path / name) for name in names[:2]]
    if format == "enhanced" or (format == "nifti" and phantom.is_tilted):
        return  # ITK misplaces the one, and cannot open the other
    image = itk_image(source)
    for export in exports[format == "nrrd" and phantom.is_tilted :]:
        overlaid = SimpleITK.Resample(export, image, interpolator=SimpleITK.sitkNearestNeighbor)
        wanted = SimpleITK.GetArrayFromImage(image) // 100
        np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(overlaid), wanted)


@pytest.mark.parametrize("seed", range(4))
def test_an_stl_is_a_closed_surface_in_the_patients_millimetres(tmp_path, seed):
    phantom = Phantom(seed, uneven=seed == 2)
    scan = pmrseg.read_image(phantom.save(tmp_path, FORMATS[(seed + 2) % 4]))
    pmrseg.write_mask(tmp_path / "m.stl", scan.pixels > 0, scan, classes=["ball"])
    content = (tmp_path / "m.stl").read_bytes()
    assert b"SPACE=LPS" in content[:80] and b"ball" in content[:80]
    corners = np.frombuffer(content[84:], "(4,3)<f4, <u2")["f0"][:, 1:].astype(float)
    assert len(corners) == int.from_bytes(content[80:84], "little")
    volume = np.linalg.det(corners - phantom.centre).sum() / 6000
    assert volume == pytest.approx(VOLUME_ML, rel=0.02)
    assert np.abs(phantom.reach(corners) - 1).max() < 0.12
    edges = {(*face[n], *face[n - 1]) for face in corners.tolist() for n in range(3)}
    assert all((*edge[3:], *edge[:3]) in edges for edge in edges)
