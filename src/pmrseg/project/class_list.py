"""A project's classes, which models, imports and exports meet by name."""

import threading
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

import numpy as np

from pmrseg.core.classes import MAX_CLASSES, Classes, class_names, unnamed_class
from pmrseg.core.errors import ModelError
from pmrseg.masks.labels import check_mask
from pmrseg.project.record import CaseRecord
from pmrseg.project.storage.work_folder import ProjectClass


class ClassList:
    """The classes that the user named or imported, and the others for as long as a case uses them.

    So a model that was tried and replaced leaves no empty class in the tables and exports.
    """

    def __init__(self) -> None:
        self.entries: tuple[ProjectClass, ...] = ()  # as they are stored
        self.classes = Classes()
        self._uses: Counter[str] = Counter()
        self._state_lock = threading.RLock()

    def reset(self, entries: Iterable[ProjectClass], records: Iterable[CaseRecord]) -> None:
        """Start anew from stored entries. Of several with one name, the first counts."""
        with self._state_lock:
            self.entries = ()
            self._uses = Counter(name for record in records for name in record.used_classes())
            self._add(entries)

    def add(self, classes: Classes, permanent: bool) -> None:
        """Add the classes that the project lacks, after its own."""
        self.classes.including(classes)  # which refuses too many
        colours = dict(enumerate(classes.colours))
        self._add(
            ProjectClass(name=name, colour=colours.get(index), permanent=permanent)
            for index, name in enumerate(classes.names)
        )

    def release(self, names: Collection[str]) -> None:
        """Let some classes leave the project as soon as no case uses them."""
        with self._state_lock:
            self.entries = tuple(
                entry.model_copy(update={"permanent": False}) if entry.name in names else entry
                for entry in self.entries
            )
            self._add(())

    def count_use(self, before: list[str], after: list[str]) -> None:
        """Note that one case now uses other classes."""
        if before != after:
            with self._state_lock:
                self._uses = self._uses + Counter(after) - Counter(before)
                self._add(())

    def permanent_names(self) -> list[str]:
        """Return the names of the classes that the user named or imported."""
        return [entry.name for entry in self.entries if entry.permanent]

    def _add(self, entries: Iterable[ProjectClass]) -> None:
        with self._state_lock:
            by_name = {entry.name.casefold(): entry for entry in self.entries}
            for entry in entries:
                known = by_name.setdefault(entry.name.casefold(), entry)
                if entry.permanent:
                    by_name[entry.name.casefold()] = known.model_copy(update={"permanent": True})
            self.entries = tuple(by_name.values())
            used = {name.casefold() for name in self._uses}
            shown = [entry for key, entry in by_name.items() if entry.permanent or key in used]
            colours = [
                entry.colour or Classes().colour(label) for label, entry in enumerate(shown, 1)
            ]
            classes = Classes(names=tuple(entry.name for entry in shown), colours=tuple(colours))
            with suppress(ModelError):  # too many stray labels must not keep a mask from the disk
                classes = with_names(classes, self._uses)
            self.classes = classes


def with_names(classes: Classes, names: Iterable[str]) -> Classes:
    """Add the names that `classes` lacks. An unnamed label keeps its number if it can."""
    lacking = {name for name in names if classes.label_of(name) is None}
    unnamed = [label for label in range(1, MAX_CLASSES + 1) if unnamed_class(label) in lacking]
    padding = class_names(classes.names, max(unnamed, default=0))[len(classes.names) :]
    for name in (*padding, *sorted(lacking, key=lambda name: (len(name), name))):
        classes = classes.including(Classes(names=(name,)))
    return classes


def relabelled(mask: np.ndarray, names: Mapping[int, str], classes: Classes) -> np.ndarray:
    """Return a mask whose labels stand for `names` as uint8, numbered as `classes` numbers them.

    A class that `classes` lacks becomes background.
    """
    check_mask(mask, mask.shape)
    table = np.zeros(int(mask.max()) + 1, np.uint8)
    for label, name in names.items():
        if label < len(table):
            table[label] = classes.label_of(name) or 0
    if np.array_equal(table, np.arange(len(table))):
        return mask.astype(np.uint8, copy=False)
    return np.asarray(table[mask])
