"""The project: some cases, with the classes and the model that were chosen for them."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from pmrseg.core.backed_up import describe_damage
from pmrseg.core.case import Case
from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError, ModelError, StorageError, collecting, explained
from pmrseg.core.files import remove_file, require_writable
from pmrseg.core.progress import OnProgress, each, ignore_progress
from pmrseg.io.listing import Listing, list_cases
from pmrseg.io.pairing import masks_among
from pmrseg.models.library import ModelEntry
from pmrseg.models.library_editing import export_model
from pmrseg.models.model_file import SUFFIX, read_card
from pmrseg.project.class_list import ClassList
from pmrseg.project.record import CaseRecord
from pmrseg.project.relinking import find_moved_work
from pmrseg.project.storage.case_store import CaseStore, StoredArrays
from pmrseg.project.storage.locations import Locations
from pmrseg.project.storage.migration import read_old_classes
from pmrseg.project.storage.moving import MODELS_FOLDER, copy_work, move_case, spare_key, stores_in
from pmrseg.project.storage.regridding import follow_regrouping
from pmrseg.project.storage.work_folder import ModelChoice, WorkFolder, permanent_classes


class Project:
    """Some cases, with their stored work, their classes and their model.

    Cases are known by their row. Making a project only reads, so commands can do it too.

    Each folder of images has a work folder, which holds a copy of the classes and of the choice of
    model. Where the copies differ, classes meet by name and the newest choice counts.
    """

    def __init__(
        self, paths: Sequence[Path], listing: Listing, on_progress: OnProgress = ignore_progress
    ) -> None:
        self.paths = [Path(os.path.abspath(path)) for path in paths]
        self.problems = list(listing.problems)  # one sentence for each file that was left out
        masks = masks_among(listing.cases)
        self.mask_files = len(masks) + len(listing.masks)  # that lie among the images
        self.cases = [case for case in listing.cases if case not in masks]
        self.records: list[CaseRecord] = []
        self.stores: list[CaseStore] = []
        self.damage: list[str] = []  # one sentence for each stored file that was found damaged
        self.class_list = ClassList()
        self.model: ModelChoice | None = None
        self.revision = 0  # rises whenever a record changes
        self._folders: dict[Path, WorkFolder] = {}  # by their folder of images
        self._old_classes = Classes()
        self._state_lock = threading.RLock()
        self._read(on_progress)

    @classmethod
    def open(cls, paths: Sequence[Path], on_progress: OnProgress = ignore_progress) -> Self:
        """Open the images in some files and folders, with the work that has been done on them."""
        return cls(paths, list_images(paths, on_progress), on_progress)

    @classmethod
    def of_cases(cls, cases: Sequence[Case] = ()) -> Self:
        """Open cases that have been listed already."""
        return cls([case.files[0] for case in cases], Listing(list(cases)))

    @property
    def classes(self) -> Classes:
        """The classes in the order in which exports number them."""
        return self.class_list.classes

    @property
    def root_work_folder(self) -> WorkFolder:
        """The work folder of the first thing that was opened, which keeps a copy of the model."""
        return self._folder(self._root())

    def work_folders(self) -> list[WorkFolder]:
        """Return those of the project's work folders that exist."""
        return [folder for folder in self._folders.values() if folder.path.is_dir()]

    def set_record(self, row: int, record: CaseRecord) -> None:
        """Note a case's latest record, which need not be on disk yet."""
        with self._state_lock:
            old, self.records[row] = self.records[row], record
            self.class_list.count_use(old.used_classes(), record.used_classes())
            self.revision += 1

    def commit(self, store: CaseStore, record: CaseRecord, arrays: StoredArrays) -> None:
        """Save a case whose work folder is held, and bring that folder's copies up to date."""
        self._update_folder(store.folder)
        store.commit(record, arrays)

    def has_chosen(self, model: ModelEntry, object_size: float | None) -> bool:
        """Return whether this is the project's model, with a copy if it needs one."""
        choice, wanted = self.model, (model.name, model.card.id, object_size)
        if choice is None or (choice.name, choice.id, choice.object_size) != wanted:
            return False
        return model.bundled or any(self.model_copies(choice.id))

    def choose_model(self, model: ModelEntry, object_size: float | None) -> None:
        """Make this the project's model. One of the user's own is copied into the project."""
        self.model = ModelChoice(
            name=model.name, id=model.card.id, object_size=object_size, chosen_at=time.time()
        )
        with self.root_work_folder.held():
            self.relocate_if_moved(self.root_work_folder)
            folder = self.root_work_folder.path / MODELS_FOLDER
            copy = folder / model.path.name
            if not model.bundled and copy not in self.model_copies(model.card.id):
                export_model(model, copy)
            self._update_folder(self.root_work_folder)
            with explained(StorageError, "An earlier model's copy could not be removed"):
                for other in folder.glob(f"*{SUFFIX}"):
                    if model.bundled or not other.samefile(copy):
                        remove_file(other)

    def model_copies(self, model_id: str) -> Iterator[Path]:
        """Yield the copies of a model in the project's work folders, and in those above them."""
        for images in dict.fromkeys([self._root(), *self._folders, *self._root().parents]):
            for path in (self._locations.work_folder(images) / MODELS_FOLDER).glob(f"*{SUFFIX}"):
                with suppress(ModelError):
                    if read_card(path).id == model_id:
                        yield path

    def name_classes(self, before: Classes, after: Classes) -> dict[str, str]:
        """Rename, recolour, add or remove classes, which correspond by their place in the lists.

        Return the new name of each class that was renamed.
        """
        for name in before.names[len(after.names) :]:
            for case, record in zip(self.cases, self.records, strict=True):
                if name in record.marked_classes():
                    raise StorageError(f"“{name}” is marked in {case.name}, so it has to stay.")
        pairs = zip(before.names, after.names, strict=False)
        renamed = {old: new for old, new in pairs if old != new}
        entries = permanent_classes(after)
        with self._state_lock, ExitStack() as locks:
            folders = self.work_folders() or [self.root_work_folder]
            for folder in folders:
                locks.enter_context(folder.held())
            for folder in folders:
                folder.rename_classes(renamed, entries)
            self.records = [record.renamed(renamed) for record in self.records]
            self.class_list.reset(entries, self.records)
            self.revision += 1
        return renamed

    def move_work_to_images(self, on_progress: OnProgress = ignore_progress) -> None:
        """Put the work on renamed or regrouped images in its place, where that is possible now."""
        self._follow_regrouping(on_progress)
        for row, case in enumerate(each(self.cases, on_progress)):
            store, target = self.stores[row], CaseStore(self._folder(case.folder), case.key)
            if store.path == target.path:
                continue
            with suppress(StorageError):  # it is found by its content again next time
                if target.path.exists():
                    spare = CaseStore(target.folder, spare_key())
                    move_case(target, spare)
                    for other in self.stores:
                        if other.path == target.path:
                            other.key = spare.key
                if store.path.exists():
                    move_case(store, target)
                self.stores[row] = target

    def keep_work_in(self, destination: Path) -> None:
        """Copy all the work below the project's folder into `destination`, and go on there."""
        root = Path(os.path.commonpath([self._root(), *self._folders]))
        before, after = Locations(), Locations()
        after.choose(root, destination)
        require_writable(destination)
        for images in {*before.folders_with_work(root), *filter(before.has_work, self._folders)}:
            old, new = before.work_folder(images), after.work_folder(images)
            if not (new.exists() and new.samefile(old)):
                copy_work(WorkFolder(old, self._old_classes), WorkFolder(new, self._old_classes))
        after.save()
        self._read(ignore_progress)

    def relocate_if_moved(self, folder: WorkFolder) -> None:
        """If a held work folder has moved, find all that moved with it."""
        folder.relocate_if_moved()
        images = next((path for path, own in self._folders.items() if own is folder), None)
        if images is None or folder.path == self._locations.work_folder(images):
            return
        old, new = images, folder.path.parent
        if self._locations.work_folder(images).parent != images:
            return  # only the place that the user chose for the work has moved
        while old.name == new.name and not old.parent.exists():
            old, new = old.parent, new.parent

        def moved(path: Path) -> Path:
            return new / path.relative_to(old) if path.is_relative_to(old) else path

        for own in self._folders.values():
            own.path = own.path if own is folder else moved(own.path)
        self._folders = {moved(path): own for path, own in self._folders.items()}
        self.paths = [moved(path) for path in self.paths]
        self.cases = [replace(case, files=tuple(map(moved, case.files))) for case in self.cases]

    def _follow_regrouping(self, on_progress: OnProgress) -> None:
        by_folder: dict[Path, list[Case]] = {}
        for case in self.cases:
            if any(case.folder.is_relative_to(path) for path in self.paths):  # all of it is listed
                by_folder.setdefault(case.folder, []).append(case)
        problems: list[str] = []
        changed = False
        for images, cases in each(by_folder.items(), on_progress):
            with collecting(problems):
                changed |= follow_regrouping(self._folder(images), cases)
        if changed or problems:
            self._read(on_progress)
        self.damage += problems

    def _root(self) -> Path:
        first = self.paths[0]
        return first if first.is_dir() else first.parent

    def _folder(self, images: Path) -> WorkFolder:
        if images not in self._folders:
            path = self._locations.work_folder(images)
            self._folders[images] = WorkFolder(path, self._old_classes)
        return self._folders[images]

    def _update_folder(self, folder: WorkFolder) -> None:
        folder.update(classes=self.class_list.entries, model=self.model or folder.record.model)

    def _read(self, on_progress: OnProgress) -> None:
        self._locations = locations = Locations()
        walked = {
            images
            for path in filter(Path.is_dir, self.paths)
            for images in locations.folders_with_work(path)
        }
        image_folders = sorted(walked | {case.folder for case in self.cases})
        self._folders, self.damage = {}, []
        with collecting(self.damage):
            self._old_classes = read_old_classes(list(map(locations.work_folder, image_folders)))
        folders = [self._folder(images) for images in image_folders]
        self.damage += [folder.damage for folder in folders if folder.damage]

        self.stores = [CaseStore(self._folder(case.folder), case.key) for case in self.cases]
        self.records = [self._read_record(row) for row in each(range(len(self.cases)), on_progress)]
        orphans = self._orphans(walked)
        moved = find_moved_work(self.cases, self.stores, self.records, orphans, on_progress)
        for row, store in enumerate(list(self.stores)):
            if row in moved or store in moved.values():
                self.stores[row] = moved.get(row) or CaseStore(store.folder, spare_key())
                self.records[row] = self._read_record(row)

        newest_first = sorted(folders, key=lambda folder: -folder.record.saved_at)
        entries = [entry for folder in newest_first for entry in folder.record.classes]
        self.class_list.reset(entries, self.records)
        choices = [folder.record.model for folder in folders if folder.record.model]
        self.model = max(choices, key=lambda choice: choice.chosen_at, default=None)
        self.revision += 1

    def _read_record(self, row: int) -> CaseRecord:
        record, store, case = CaseRecord(), self.stores[row], self.cases[row]
        with collecting(self.damage, case.about):
            if os.path.isdir(store.path):  # noqa: PTH112 - which bears with a name that is too long
                record, damaged = store.read_record()
                if damaged:
                    self.damage.append(describe_damage(damaged, case.name))
        return record

    def _orphans(self, walked: set[Path]) -> list[CaseStore]:
        """Return the work, here or in a folder above, under whose name there is no image."""
        folders = dict(self._folders)
        above = {parent for images in self._folders for parent in images.parents} - {*folders}
        for images in filter(self._locations.has_work, above):
            with suppress(StorageError):
                path = self._locations.work_folder(images)
                folders[images] = WorkFolder(path, read_old_classes([path]))
        listed, orphans = {(case.folder, case.key) for case in self.cases}, []
        for images, folder in folders.items():
            for store in stores_in(folder):
                # A series has no file of its key's name, so only a whole listing shows it gone.
                may_be_there = store.key.startswith("series-") and images not in walked
                is_there = (images, store.key) in listed or (images / store.key).exists()
                if not is_there and not may_be_there:
                    orphans.append(store)
        return orphans


def list_images(paths: Sequence[Path], on_progress: OnProgress = ignore_progress) -> Listing:
    """List the cases in some files and folders, or raise ImageError if there is none."""
    listing = list_cases(paths, on_progress=on_progress)
    if listing.masks and not listing.cases:
        raise ImageError(f"{listing.masks[0].name} is a mask: open its images, and then import it.")
    if not listing.cases:
        raise ImageError(next(iter(listing.problems), "There are no images in that folder."))
    return listing
