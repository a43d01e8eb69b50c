"""How the releases that wrote project formats 1 to 3 read an image, where that has since changed.

Their masks lie on the pixels as they were read then. Series were split by rounded orientation and
order of acquisition alone, every multi-frame file was a cine loop in its stored order, a mosaic was
one picture, a TIFF's short last axis was its columns, and each file of an OME-TIFF was a case.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.imaging.scan import Index, Scan
from pmrseg.io.kinds import IMAGE_SUFFIXES, kind_of, split_name


@dataclass(frozen=True)
class EarlierCase:
    """Some files that used to be one case."""

    key: str  # of its work
    files: tuple[Path, ...]
    originals: tuple[Path, ...]  # the same, but for a copy the file that is read in its place


@dataclass(frozen=True)
class EarlierReading:
    """The grid on which the masks of an earlier case lie."""

    mask_shape: Index
    # Puts an array of that shape on the scan's grid. What the earlier case did not cover is 0.
    carry: Callable[[np.ndarray], np.ndarray]


def regrouped_cases(cases: Sequence[Case]) -> dict[Case, list[EarlierCase]]:
    """Find, among all the cases of one folder, those whose files used to be grouped otherwise."""
    several = [case for case in cases if len(case.files) > 1]
    series = _earlier_series(cases) if any(case.series_uid for case in several) else []
    in_series = {path for earlier in series for path in earlier.originals}
    regrouped = {}
    for case in cases:
        own = set(case.files)
        earlier = [each for each in series if not own.isdisjoint(each.originals)]
        for path in case.files:
            if path not in in_series:
                earlier.append(EarlierCase(path.name, (path,), (path,)))
        if earlier != [EarlierCase(case.key, case.files, case.files)]:
            regrouped[case] = earlier
    return regrouped


def _earlier_series(cases: Sequence[Case]) -> list[EarlierCase]:
    from pmrseg.io.dicom.instance import inspect  # pydicom is slow to import
    from pmrseg.io.dicom.series import by_depth, grouped, in_turn, stack_key

    slices = []
    for path in sorted(cases[0].folder.glob("[!.]*")):
        with suppress(ImageError, OSError):
            is_picture = split_name(path.name)[1] in IMAGE_SUFFIXES
            if is_picture or not path.is_file() or kind_of(path) != "dicom":
                continue
            instance = inspect(path)
            # An enhanced file of one frame keeps its position elsewhere, and was a case by itself.
            if instance and instance.depth is not None and "ImagePositionPatient" in instance.tags:
                slices.append(instance)
    listed = {path for case in cases for path in case.files}
    original = {
        each.tags.get("SOPInstanceUID"): each.path for each in slices if each.path in listed
    }
    earlier = []
    for layout, members in grouped(slices, lambda instance: instance.layout).items():
        for number, stack in enumerate(map(by_depth, in_turn(members))):
            files = tuple(each.path for each in stack)
            originals = tuple(
                path if path in listed else original.get(each.tags.get("SOPInstanceUID"), path)
                for path, each in zip(files, stack, strict=True)
            )
            earlier.append(EarlierCase(stack_key(stack, layout, number), files, originals))
    return earlier


def earlier_reading(scan: Scan, files: Sequence[Path]) -> EarlierReading:
    """Say how a scan's pixels lay in the case that some files used to be."""
    if scan.kind == "dicom":
        return _of_dicom(scan, files)
    if scan.stored_axes.endswith("C"):
        shape = tuple(scan.pixels.shape[scan.axes.index(axis)] for axis in scan.stored_axes)
        return EarlierReading(shape, lambda array: array.max(axis=-1))
    return EarlierReading(scan.mask_shape, np.asarray)


def _of_dicom(scan: Scan, files: Sequence[Path]) -> EarlierReading:
    from pmrseg.io.dicom.header import frame_count, read_header

    first, frames = read_header(scan.files[0]), scan.stored_frames
    assert frames is not None
    plane_shape = (first.Rows, first.Columns)
    if plane_shape != scan.mask_shape[-2:]:
        from pmrseg.io.dicom.mosaic import tiles

        return EarlierReading(plane_shape, partial(tiles, count=frames.size))

    def frames_in(paths: Sequence[Path]) -> list[tuple[Path, int]]:
        if frame_count(first) == 1:
            return [(path, 0) for path in paths]
        return [(path, n) for path in paths for n in range(frame_count(read_header(path)))]

    stored, earlier = frames_in(scan.files), frames_in(files)
    index_of = {frame: index for index, frame in enumerate(earlier)}
    sources = np.array([index_of.get(stored[frame], -1) for frame in frames.flat])
    shape = (len(earlier), *plane_shape) if len(earlier) > 1 else plane_shape
    return EarlierReading(shape, partial(_reordered, sources=sources.reshape(frames.shape)))


def _reordered(array: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Take each plane from the one that `sources` names, or leave it empty for -1."""
    planes = array.reshape(-1, *array.shape[-2:])
    is_taken = (sources >= 0)[..., None, None]
    return np.asarray(np.where(is_taken, planes[sources], planes.dtype.type(0)))
