"""Saving one case again and again: its commits, its versions and its lines in the log."""

import math
import time

from pmrseg.core.backed_up import copy_to_damaged_folder, describe_damage
from pmrseg.core.files import remove_file
from pmrseg.project.project import Project
from pmrseg.project.record import CaseRecord
from pmrseg.project.storage.case_store import CaseStore, StoredArray, StoredArrays, StoredCase
from pmrseg.project.storage.versions import DamagedVersionError, MaskState

_VERSION_SECONDS = 120


class CaseWriter:
    """The writer of one open case.

    The store's work folder must be held. `record` and `arrays` are what was last committed.
    """

    def __init__(
        self, project: Project, store: CaseStore, record: CaseRecord, stored: StoredCase
    ) -> None:
        self.store, self.record = store, record
        self.arrays: StoredArrays = stored.arrays
        self._project = project
        self._is_stored = store.path.is_dir()
        self._newest_version: MaskState | None = None
        self._version_due = -math.inf
        self._unlogged: list[tuple[str, dict[str, object]]] = []

    def check_versions(self, case_name: str) -> str:
        """Set aside the damaged files that the newest version needs, and report any."""
        try:
            self._newest_version = self.store.versions.newest()
        except DamagedVersionError as error:
            self.keep_version("earlier")  # whole, so that later ones need none of the damaged
            copy_to_damaged_folder([error.path], self.store.path)
            if self._newest_version is None:
                remove_file(error.path)
            lost = "Some of its earlier versions are lost, but its mask is whole."
            return f"{describe_damage([error.path], case_name)} {lost}"
        return ""

    def commit(self, record: CaseRecord, arrays: StoredArrays) -> None:
        """Store this, unless it is stored already. Raise StorageError if the disk refuses."""
        was_deleted = self._is_stored and not self.store.path.is_dir()
        if record != self.record or arrays != self.arrays or was_deleted:
            replaces_mask = arrays.get(StoredArray.MASK) != self.arrays.get(StoredArray.MASK)
            if replaces_mask and time.monotonic() > self._version_due:
                self.keep_version("earlier")
            self._project.commit(self.store, record, arrays)
            self._unlogged += _events(self.record, record)
            self.record, self.arrays, self._is_stored = record, arrays, True
        while self._unlogged:
            event, details = self._unlogged[0]
            self.store.folder.log(event, self.store.key, **details)
            del self._unlogged[0]

    def keep_version(self, reason: str) -> None:
        """Keep the committed mask among the versions, unless it is the newest one already."""
        if StoredArray.MASK in self.arrays:
            mask, provenance = self.arrays[StoredArray.MASK], self.arrays[StoredArray.PROVENANCE]
            state = MaskState(mask, provenance, self.record.instance_label)
            self.store.folder.relocate_if_moved()
            self.store.versions.keep(state, reason, self._newest_version)
            self._newest_version = state
            self._version_due = time.monotonic() + _VERSION_SECONDS

    def move_to(self, store: CaseStore) -> None:
        """Go on in a copy of the store."""
        self.store, self._newest_version = store, None
        self.record = store.read_record()[0]


def _events(old: CaseRecord, new: CaseRecord) -> list[tuple[str, dict[str, object]]]:
    planes_by_event = {
        "approval withdrawn": set(old.approved) - set(new.approved),
        "part withdrawn": {roi.plane for roi in {*old.rois} - {*new.rois}} - set(new.approved),
        "approved": set(new.approved) - set(old.approved),
        "part approved": {roi.plane for roi in {*new.rois} - {*old.rois}},
    }
    model = {"model": new.model and new.model.name, "model_id": new.model and new.model.id}
    return [
        (event, {"planes": sorted(planes), **model})
        for event, planes in planes_by_event.items()
        if planes
    ]
