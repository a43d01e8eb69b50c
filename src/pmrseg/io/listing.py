"""From files and folders to cases."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError, explained
from pmrseg.core.progress import OnProgress, Progress, each, ignore_progress
from pmrseg.io.kinds import IMAGE_SUFFIXES, OME_SUFFIXES, SLICER_SUFFIX, kind_of, split_name
from pmrseg.io.limits import check_file, damage_named

WORK_FOLDER = "pmrseg-work"
_LITTER_FOLDERS = {WORK_FOLDER, "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


@dataclass
class Listing:
    """The cases that were found in some files and folders."""

    cases: list[Case] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one sentence for each file left out
    masks: list[Case] = field(default_factory=list)  # passed over, as their format is a mask's


@dataclass(frozen=True)
class _File:
    path: Path
    root: Path  # the folder that its name is told from
    asked_for: bool  # named by the user, so never passed over in silence

    def beside(self, name: str) -> str:
        return "/".join([*self.path.parts[len(self.root.parts) : -1], name])


def list_cases(
    paths: Iterable[Path],
    *,
    masks: bool = False,
    leave_out: Path | None = None,
    on_progress: OnProgress = ignore_progress,
) -> Listing:
    """List every case in some files and folders, sub-folders included, in natural order.

    Of pictures it reads only the names. A DICOM-SEG, an RTSTRUCT or a Slicer segmentation in a
    folder is passed over, unless `masks` are wanted.
    """
    listing = Listing()
    files: dict[Path, _File] = {}
    for path in paths:
        for file in _walk(Path(os.path.abspath(path)), leave_out, listing, on_progress):
            files.setdefault(file.path, file)
    dicom, ome = [], []
    for file in each(files.values(), on_progress):
        suffix = split_name(file.path.name)[1]
        try:
            if suffix == SLICER_SUFFIX:
                _add_mask(file, masks, listing)
            elif suffix in OME_SUFFIXES:
                ome.append(file)
            elif suffix in IMAGE_SUFFIXES:
                listing.cases.append(_single(file))
            elif _is_dicom(file):
                dicom.append(file)
        except ImageError as error:
            listing.problems.append(str(error))
    if ome:
        _add_ome(ome, listing, on_progress)
    if dicom:
        _add_dicom(dicom, masks, listing, on_progress)
    named = _told_apart_by_folder(listing.cases)
    listing.cases = with_unique_stems(sorted(named, key=_natural_order))
    return listing


def _walk(
    path: Path, leave_out: Path | None, listing: Listing, on_progress: OnProgress
) -> Iterator[_File]:
    if not path.is_dir():
        if path.is_file():
            yield _File(path, path.parent, asked_for=True)
        else:
            listing.problems.append(f"There is no file or folder {path}.")
        return

    def note(error: OSError) -> None:
        listing.problems.append(f"{error.filename} could not be listed: {error.strerror}.")

    seen = {os.path.realpath(folder) for folder in (path, leave_out) if folder}
    for folder, subfolders, names in os.walk(path, onerror=note, followlinks=True):
        on_progress(Progress(0))
        real = {os.path.realpath(Path(folder, name)): name for name in sorted(subfolders)}
        subfolders[:] = [
            name
            for target, name in real.items()
            if target not in seen and not name.startswith(".") and name not in _LITTER_FOLDERS
        ]
        seen.update(real)
        for name in sorted(names):
            if not name.startswith("."):
                yield _File(Path(folder, name), path, asked_for=False)


def _is_dicom(file: _File) -> bool:
    with explained(ImageError, f"{file.path.name} could not be read"):
        if file.path.is_file() and kind_of(file.path) == "dicom":
            return True
    if file.asked_for:
        raise ImageError(
            f"{file.path.name} is not in a format that PMR Segment reads: "
            "use PNG, JPEG, TIFF, DICOM, NIfTI or NRRD."
        )
    return False


def _single(file: _File) -> Case:
    name = file.path.name
    return Case((file.path,), file.beside(name), file.beside(split_name(name)[0]), name)


def _add_mask(file: _File, wanted: bool, listing: Listing) -> None:
    if wanted or file.asked_for:
        listing.cases.append(_single(file))
    else:
        listing.masks.append(_single(file))


def _add_ome(files: list[_File], listing: Listing, on_progress: OnProgress) -> None:
    """Make one case of the files that hold the channels or the slices of one image."""
    from pmrseg.io.ome import files_of_image  # tifffile is slow to import

    taken: set[Path] = set()
    by_path = {file.path: file for file in files}
    for file in each(files, on_progress):
        if file.path in taken:
            continue
        parts: tuple[Path, ...] = (file.path,)
        with suppress(ImageError), damage_named(file.path.name, "TIFF"):  # reading will say why
            check_file(file.path)
            parts = files_of_image(file.path)
        taken.update(parts)
        first = by_path.get(parts[0]) or replace(file, path=parts[0])
        listing.cases.append(replace(_single(first), files=parts))


def _add_dicom(files: list[_File], masks: bool, listing: Listing, on_progress: OnProgress) -> None:
    from pmrseg.io.dicom.instance import inspect  # pydicom is slow to import
    from pmrseg.io.dicom.series import stacks

    by_path = {file.path: file for file in files}
    by_folder = defaultdict(list)
    for file in each(files, on_progress):
        try:
            instance = inspect(file.path)
        except ImageError as error:
            listing.problems.append(str(error))
            continue
        if instance and instance.is_mask:
            _add_mask(file, masks, listing)
        elif instance:
            by_folder[file.path.parent].append(instance)
        elif file.asked_for:
            listing.problems.append(f"{file.path.name} is DICOM, but holds no image.")
    for folder, instances in by_folder.items():
        found = stacks(instances)
        several = sum(len(stack.slices) > 1 for stack in found) > 1
        for stack in found:
            first, file = stack.slices[0], by_path[stack.slices[0].path]
            if len(stack.slices) == 1:
                listing.cases.append(_single(file))
                continue
            name = file.beside("").rstrip("/") or folder.name
            if several:
                name += f"_series{first.series_number}"
            paths = tuple(instance.path for instance in stack.slices)
            listing.cases.append(Case(paths, name, name, stack.key, first.series_uid))


def _natural_order(case: Case) -> list[str | int]:
    parts = re.split(r"([0-9]+)", case.name.casefold())
    return [int(part) if odd % 2 else part for odd, part in enumerate(parts)]


def with_unique_stems(cases: list[Case]) -> list[Case]:
    """Tell apart the cases that share a stem: by their folders, extensions or else a number."""
    cases = _told_apart_by_folder(cases)
    uses = Counter(_folded(case.stem) for case in cases)
    taken = {stem for stem, count in uses.items() if count == 1}
    unique = []
    for case in cases:
        if uses[_folded(case.stem)] > 1:
            name, number = case.name, 1
            while _folded(name) in taken:
                number += 1
                name = f"{case.name} ({number})"
            taken.add(_folded(name))
            unique.append(replace(case, name=name, stem=name))
        else:
            unique.append(case)
    return unique


def _told_apart_by_folder(cases: list[Case]) -> list[Case]:
    """If files of different folders share a name, name every case from the folder above all."""
    folders = defaultdict(set)
    for case in cases:
        folders[_folded(case.stem)].add(case.folder)
    if all(len(own) == 1 for own in folders.values()):
        return cases
    parents = []
    for case in cases:
        is_series = len(case.files) > 1 and not case.name.endswith(case.files[0].name)
        parent = case.folder.parent if is_series else case.folder  # a series has its folder's name
        parents.append([part.strip(":/\\").replace("\\", "/") for part in parent.parts])
    shared = _shared_length(parents)
    renamed = []
    for case, parent_parts in zip(cases, parents, strict=True):
        above = "".join(f"{part}/" for part in parent_parts[shared:])
        name, stem = (text.rpartition("/")[2] for text in (case.name, case.stem))
        renamed.append(replace(case, name=above + name, stem=above + stem))
    return renamed


def _shared_length(paths: list[list[str]]) -> int:
    length = 0
    for parts in zip(*paths, strict=False):
        if len(set(parts)) > 1:
            break
        length += 1
    return length


def _folded(name: str) -> str:
    """Spell a name so that it equals those that macOS or Windows takes for the same file."""
    return unicodedata.normalize("NFC", name).casefold()
