"""Saving one case again and again: its commits, its versions and its lines in the log."""

import math
import time

from pmrseg.core.backed_up import describe_damage, set_aside
from pmrseg.core.files import remove_file
from pmrseg.project.project import Project
from pmrseg.project.record import CaseRecord
from pmrseg.project.storage.case_store import CaseStore, Layer, Layers, StoredCase
from pmrseg.project.storage.versions import DamagedVersionError, MaskState

_VERSION_SECONDS = 120


class CaseWriter:
    """The store's work folder must be held. `record` and `layers` are what was last committed."""

    def __init__(
        self, project: Project, store: CaseStore, record: CaseRecord, stored: StoredCase
    ) -> None:
        self.store, self.record = store, record
        self.layers: Layers = stored.layers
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
            set_aside([error.path], self.store.path)
            if self._newest_version is None:
                remove_file(error.path)
            lost = "Some of its earlier versions are lost, but its mask is whole."
            return f"{describe_damage([error.path], case_name)} {lost}"
        return ""

    def commit(self, record: CaseRecord, layers: Layers) -> None:
        """Store this, unless it is stored already. Raise StorageError if the disk refuses."""
        was_deleted = self._is_stored and not self.store.path.is_dir()
        if record != self.record or layers != self.layers or was_deleted:
            replaces_mask = layers.get(Layer.MASK) != self.layers.get(Layer.MASK)
            if replaces_mask and time.monotonic() > self._version_due:
                self.keep_version("earlier")
            self._project.commit(self.store, record, layers)
            self._unlogged += _events(self.record, record)
            self.record, self.layers, self._is_stored = record, layers, True
        while self._unlogged:
            event, details = self._unlogged[0]
            self.store.folder.log(event, self.store.key, **details)
            del self._unlogged[0]

    def keep_version(self, reason: str) -> None:
        """Keep the committed mask among the versions, unless it is the newest one already."""
        if Layer.MASK in self.layers:
            mask, provenance = self.layers[Layer.MASK], self.layers[Layer.PROVENANCE]
            state = MaskState(mask, provenance, self.record.instance_label)
            self.store.folder.follow()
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
