"""STL: the closed surfaces of a volume's classes, in the patient's LPS millimetres."""

import numpy as np
import skimage

from pmrseg.core.errors import ImageError
from pmrseg.imaging.geometry import LPS, Geometry
from pmrseg.imaging.scan import Scan
from pmrseg.io.masks.formats.segments import Segment, split_into_segments
from pmrseg.io.masks.meaning import Meaning

_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("label", "<u2")])
_HEADER_BYTES = 80


def encode_stl(labels: np.ndarray, scan: Scan, meaning: Meaning) -> dict[str, bytes]:
    """Encode the whole mask under the name "", and each of several classes under its own."""
    if scan.mask_axes != "ZYX":
        raise ImageError("STL holds the surface of one volume, and this image is not one.")
    geometry = scan.geometry if scan.geometry and scan.spacing_mm else _from_spacing(scan)
    surfaces = {}
    for value, segment in split_into_segments(labels, meaning).items():
        if segment.pieces:
            surfaces[segment.name] = _triangles(segment, value, geometry)
    if not surfaces:
        raise ImageError("The mask is empty, so it has no surface.")
    has_one_class = meaning.kind == "instances" or len(meaning.classes) == 1
    names = meaning.classes[0].name if has_one_class else ", ".join(surfaces)
    files = {"": _encode(np.concatenate(list(surfaces.values())), names)}
    if not has_one_class and len(surfaces) > 1:
        files |= {name: _encode(triangles, name) for name, triangles in surfaces.items()}
    return files


def _from_spacing(scan: Scan) -> Geometry:
    spacing = [mm for mm in scan.mask_spacing_mm if mm]
    if len(spacing) < 3:
        raise ImageError("STL is in millimetres, and this image does not give its voxels' size.")
    return Geometry(np.diag([*(LPS * spacing[::-1]), 1]), scan.mask_shape[0])


def _triangles(segment: Segment, value: int, geometry: Geometry) -> np.ndarray:
    (piece,) = segment.pieces
    # At exactly one half, voxels that touch at an edge would leave the surface open.
    vertices, faces, *_ = skimage.measure.marching_cubes(np.pad(piece.values, 1), 0.499)
    voxels = vertices.astype(float) + [span.start - 1 for span in piece.spans]
    corners = (geometry.to_patient(voxels[:, ::-1]) * LPS)[faces]
    if np.linalg.det(corners - corners[0, 0]).sum() < 0:  # the volume says which side is out
        corners = corners[:, ::-1]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles = np.empty(len(faces), _TRIANGLE)
    triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    triangles["corners"] = corners
    triangles["label"] = value % 2**15  # some viewers take the top bit to announce a colour
    return triangles


def _encode(triangles: np.ndarray, names: str) -> bytes:
    # 3D Slicer reads SPACE=LPS from the header.
    header = f"PMR Segment SPACE=LPS mm: {names}".encode(errors="replace")[:_HEADER_BYTES]
    return header.ljust(_HEADER_BYTES) + len(triangles).to_bytes(4, "little") + triangles.tobytes()
