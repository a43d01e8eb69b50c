"""From files and folders to cases."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError, explained
from pmrseg.core.progress import OnProgress, Progress, each, ignore_progress
from pmrseg.io.kinds import IMAGE_SUFFIXES, kind_of, split_name

WORK_FOLDER = "pmrseg-work"
_LITTER_FOLDERS = {WORK_FOLDER, "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


@dataclass
class Listing:
    cases: list[Case] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one sentence for each file left out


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
    """Every case in some files and folders, sub-folders included, in natural order.

    Of pictures it reads only the names. A DICOM-SEG is passed over, unless `masks` are wanted.
    """
    listing = Listing()
    files: dict[Path, _File] = {}
    for path in paths:
        for file in _walk(Path(os.path.abspath(path)), leave_out, listing, on_progress):
            files.setdefault(file.path, file)
    dicom = []
    for file in each(files.values(), on_progress):
        try:
            if split_name(file.path.name)[1] in IMAGE_SUFFIXES:
                listing.cases.append(_single(file))
            elif _is_dicom(file):
                dicom.append(file)
        except ImageError as error:
            listing.problems.append(str(error))
    if dicom:
        _add_dicom(dicom, masks, listing, on_progress)
    listing.cases = with_unique_stems(sorted(listing.cases, key=_natural_order))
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
        yield from (_File(Path(folder, n), path, False) for n in sorted(names) if n[0] != ".")


def _is_dicom(file: _File) -> bool:
    with explained(ImageError, f"{file.path.name} could not be read"):
        if file.path.is_file() and kind_of(file.path) == "dicom":
            return True
    if file.asked_for:
        raise ImageError(
            f"{file.path.name} is not in a format that PMR Segment reads: "
            "use PNG, JPEG, TIFF, DICOM or NIfTI."
        )
    return False


def _single(file: _File, series_uid: str = "") -> Case:
    name = file.path.name
    return Case((file.path,), file.beside(name), file.beside(split_name(name)[0]), name, series_uid)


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
        if instance and (masks or file.asked_for or not instance.is_mask):
            by_folder[file.path.parent].append(instance)
        elif file.asked_for:
            listing.problems.append(f"{file.path.name} is DICOM, but holds no image.")
    for folder, instances in by_folder.items():
        found = stacks(instances)
        several = sum(len(stack.slices) > 1 for stack in found) > 1
        for stack in found:
            first, file = stack.slices[0], by_path[stack.slices[0].path]
            if len(stack.slices) == 1:
                listing.cases.append(_single(file, first.series_uid))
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
    """Cases that share a stem keep their extension in it. If that is not enough, add a number."""
    uses = Counter(case.stem.casefold() for case in cases)
    taken = {stem for stem, count in uses.items() if count == 1}
    unique = []
    for case in cases:
        if uses[case.stem.casefold()] > 1:
            name, number = case.name, 1
            while name.casefold() in taken:
                number += 1
                name = f"{case.name} ({number})"
            taken.add(name.casefold())
            unique.append(replace(case, name=name, stem=name))
        else:
            unique.append(case)
    return unique
