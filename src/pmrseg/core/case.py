"""One image, series or volume among the user's files."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """The files of one image, and the names by which it is known."""

    files: tuple[Path, ...]  # several for a DICOM series, all in one folder
    name: str  # what the user sees: its path below the folder that was opened
    stem: str  # where its mask goes below an output folder, less the extension
    key: str  # names its work within its own folder, wherever that folder moves
    series_uid: str = ""  # of a DICOM series

    @property
    def folder(self) -> Path:
        return self.files[0].parent

    def about(self, sentence: str) -> str:
        """Return a sentence with this case's name in front, unless it names the case already."""
        return sentence if self.name in sentence else f"{self.name}: {sentence}"


def common_folder(cases: Iterable[Case]) -> Path:
    """Return the deepest folder that holds all of the cases."""
    return Path(os.path.commonpath({case.folder for case in cases} or {Path()}))


def sub_folder(case: Case, root: Path) -> str:
    """Return the folder directly below `root` that holds a case, or "" if none does."""
    below = case.folder.relative_to(root).parts
    return str(root / below[0]) if below else ""
