"""Where the work on a folder of images is kept: beside them, or where the user chose."""

from pathlib import Path

from pmrseg.core.errors import StorageError
from pmrseg.core.settings import load_settings, remember
from pmrseg.io.listing import WORK_FOLDER


class Locations:
    """The user's choices at the time when this was made.

    A folder that was chosen for the work below a root mirrors that root's sub-folders.
    """

    def __init__(self) -> None:
        self._homes = {Path(root): Path(home) for root, home in load_settings().work_homes.items()}

    def work_folder(self, images: Path) -> Path:
        """Return the work folder for a folder of images. It may not exist yet."""
        if not self._homes:
            return images / WORK_FOLDER
        for root in (images, *images.parents):
            if root in self._homes:
                return self._homes[root] / images.relative_to(root) / WORK_FOLDER
        return images / WORK_FOLDER

    def folders_with_work(self, root: Path) -> list[Path]:
        """Return the folders of images at or below `root` that have work, even if they are gone."""
        found = set()
        for top in (root, *(other for other in self._homes if root in other.parents)):
            mirror = self.work_folder(top).parent
            for folder, sub_folders, _ in mirror.walk():
                if WORK_FOLDER in sub_folders:
                    found.add(top / folder.relative_to(mirror))
                sub_folders[:] = [n for n in sub_folders if n != WORK_FOLDER and n[0] != "."]
        return sorted(filter(self.has_work, found))

    def has_work(self, images: Path) -> bool:
        """Return whether a folder has a work folder that is not the chosen place of another's."""
        work = self.work_folder(images)
        for root, home in self._homes.items():
            if work.is_relative_to(home):
                mirrored = root / work.parent.relative_to(home)
                if mirrored != images and mirrored.is_dir() and self.work_folder(mirrored) == work:
                    return False
        return work.is_dir()

    def choose(self, root: Path, home: Path) -> None:
        """Have `home` hold all the work below `root`. Only `save` makes that last."""
        for other, other_home in self._homes.items():
            if other_home == home and other != root and other.exists():
                raise StorageError(f"{home} holds the work on {other}: choose another folder.")
        self._homes = {
            other: other_home
            for other, other_home in self._homes.items()
            if root not in other.parents and other_home != home
        }
        self._homes[root] = home

    def save(self) -> None:
        remember(work_homes={str(root): str(home) for root, home in self._homes.items()})
