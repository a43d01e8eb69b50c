"""A case that is being worked on: its live mask, and the record that follows that mask."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pmrseg.core.classes import MAX_CLASSES, MAX_PROJECT_CLASSES, Classes, unnamed_class
from pmrseg.core.errors import StorageError
from pmrseg.core.roi import Roi
from pmrseg.imaging.scan import Index
from pmrseg.project.case_labels import label_of, with_offered
from pmrseg.project.case_writer import CaseWriter
from pmrseg.project.prediction import Prediction
from pmrseg.project.project import Project
from pmrseg.project.provenance import Provenance, class_labels
from pmrseg.project.record import DEFAULT_THRESHOLD, CaseRecord, Effort, Status
from pmrseg.project.saved import FinishedMask, Saved, Source
from pmrseg.project.storage.case_store import CaseStore, StoredArray, StoredArrays
from pmrseg.project.storage.versions import MaskState
from pmrseg.session.live_mask import LiveMask, Region, empty_state

_LARGE_PIXELS = 2**24  # saving a larger mask at once would hold the window up


class OpenCase:
    """A case that is open for editing.

    It holds its work folder's lock until it is closed. `save` may be called from any thread.
    """

    def __init__(self, project: Project, row: int, source: Source) -> None:
        self.project, self.row, self.source = project, row, source
        self.autosaved = False  # another thread calls `save` often
        self._offered = project.classes
        self._lock = threading.RLock()
        self._arrays: StoredArrays = {}  # that the next save stores
        self._version_reason = ""  # for a version of what is saved next
        store = project.stores[row]
        store.folder.hold()
        try:
            self._read(store)
        except BaseException:
            store.folder.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def mask(self) -> np.ndarray:
        """The very array that the user paints on."""
        return self.live.labels

    @property
    def record(self) -> CaseRecord:
        """The record as of the last `save`, whether or not the disk took it."""
        return self.project.records[self.row]

    @property
    def store(self) -> CaseStore:
        """Where the case is saved."""
        return self._writer.store

    @property
    def class_names(self) -> dict[int, str]:
        """The class of each label that is in use or on offer."""
        return with_offered(self.record.classes, self._offered)

    def offer(self, classes: Classes) -> None:
        """Give labels to the classes that can be painted from now on."""
        with self._lock:
            with suppress(StorageError):  # which the next save reports
                self._sync_record()  # what was painted so far keeps its class
            self._offered = classes

    def pin_classes(self, classes: Classes, permanent: bool = False) -> tuple[int, ...]:
        """Add classes to the project, and return the label that each has in this case."""
        with self._lock:
            self.project.class_list.add(classes, permanent)
            names = with_offered(self.record.classes, self._offered.including(classes))
            labels = tuple(label_of(names, name) or 0 for name in classes.names)
            pinned = self.record.classes | {label: names[label] for label in labels}
            self._update(classes=pinned)
            return labels

    def save(self) -> None:
        """Write the mask and its record.

        Raise StorageError if the disk refuses. The edits then stay here, for the next try.
        """
        with self._lock:
            self._sync_record()
            self._sync_paths()
            self._writer.commit(self.record, self._arrays)
            if self._version_reason:
                self._writer.keep_version(self._version_reason)
                self._version_reason = ""

    def close(self) -> None:
        """Free the lock. Whatever has not been saved is dropped."""
        with self._lock:
            if self._edited:
                with suppress(StorageError):  # so that damage to the mask's file loses nothing
                    self._writer.keep_version("closed")
            self.project.set_record(self.row, self._writer.record)
            self.store.folder.release()

    @contextmanager
    def replacing(self, reason: str = "") -> Iterator[None]:
        """Keep a version of the mask before a block replaces it, and one after for a `reason`."""
        with self._lock:
            self.save()
            self._writer.keep_version("earlier")
            yield
            self._has_mask, self._version_reason = True, reason
            if not self.autosaved or self.mask.size <= _LARGE_PIXELS:
                self.save()

    def has_human_work(self) -> bool:
        """Return whether a person has corrected or approved any of the mask."""
        with self._lock:
            self._sync_record()
            by_hand = self._provenances() & {Provenance.TOOL, Provenance.BRUSH}
            return self.record.has_approval or bool(by_hand)

    def approved_pixels(self, region: Region = ()) -> np.ndarray:
        """Return which pixels of a region of whole planes are approved."""
        numbers = np.arange(self.planes).reshape(self.mask.shape[:-2])[region]
        approved = np.zeros((numbers.size, *self.mask.shape[-2:]), bool)
        with_approval = {*self.record.approved, *(roi.plane for roi in self.record.rois)}
        for place, number in enumerate(numbers.ravel().tolist()):
            if number in with_approval:
                approved[place] = self.record.approved_in_plane(number, approved.shape[1:])
        return approved.reshape(self.mask[region].shape)

    def approve(self, planes: Iterable[int]) -> None:
        """Approve whole planes, which are numbered from 0 in storage order."""
        with self._approving():
            approved = tuple(sorted({*self.record.approved, *planes}))
            if approved != self.record.approved:
                rois = tuple(roi for roi in self.record.rois if roi.plane not in approved)
                self._update(approved=approved, rois=rois, effort=self._effort(approved))

    def approve_rois(self, rois: Iterable[Roi]) -> None:
        """Approve these regions, in the place of those that were approved before."""
        with self._approving():
            on_image = tuple(roi for roi in rois if roi.inside(self.mask.shape[-2:]).any())
            if set(self.record.rois) - set(on_image):
                self._update(withdrawn_at=time.time())
            self._update(rois=on_image)

    def withdraw_approval(self) -> None:
        """Take back every approval."""
        with self._lock:
            self._update(approved=(), rois=(), withdrawn_at=time.time())
            self._update(status=self._status())
            self.save()

    def skip(self) -> None:
        """Mark the case as skipped, unless it is approved."""
        with self._lock:
            self.save()
            if self.record.status != "approved":
                self._update(status="skipped")
                self.save()

    def annotate(self, **changes: Any) -> None:
        """Change fields of the record, such as the note. The next `save` writes it."""
        with self._lock:
            self._update(**changes)

    def finished_mask(self, labels: np.ndarray) -> FinishedMask:
        """Return this mask, or a copy that the user made of it, as it leaves the project."""
        with self._lock:
            self._sync_record()
            provenance, classes = self._state.provenance, self.project.classes
            assert provenance
            return FinishedMask.of(labels, provenance, self.scan, self.record, classes)

    def name_classes(self, before: Classes, after: Classes) -> None:
        """Save this case, and then rename, recolour or add the project's classes."""
        with self._lock:
            self.save()
            renamed = self.project.name_classes(before, after)
            self._writer.record, self._offered = self._writer.record.renamed(renamed), after

    def keep_work_in(self, destination: Path) -> None:
        """Move the project's work to another folder, with the edits that are not saved yet."""
        with self._lock:
            record = self.record
            self.store.folder.release()
            try:
                self.project.keep_work_in(destination)
            finally:
                self._writer.move_to(self.project.stores[self.row])
                self.project.set_record(self.row, record)
                self.store.folder.hold()
            self.save()

    def start_over(self, axes: str) -> None:
        """Drop the mask, as other axes need one of another shape. Then open the case again."""
        with self._lock:
            self.save()
            self._writer.keep_version("earlier")
            kept = self.record.model_dump(include={"note", "flagged", "classes", "image"})
            record = CaseRecord.model_validate(kept | {"axes": axes})
            self._writer.commit(record, {})
            self.project.set_record(self.row, record)
            self._arrays, self._has_mask = {}, False

    def _read(self, store: CaseStore) -> None:
        saved = Saved.read(self.source, store)
        store.repair(saved.stored)
        self.scan, record, arrays = saved.scan, saved.record, saved.arrays
        self.planes = math.prod(self.scan.mask_shape[:-2])
        if not saved.mismatch:
            record = record.model_copy(update={"image": self.source.fingerprint})
        self._writer = CaseWriter(self.project, store, record, saved.stored)
        damaged_versions = self._writer.check_versions(self.source.case.name)
        self.needs_recheck = bool(saved.mismatch or saved.stored.loss)  # until a person has looked
        self.warnings = [text for text in (saved.damage, saved.mismatch, damaged_versions) if text]

        self._has_mask, self._edited = StoredArray.MASK in arrays, False
        self._state = empty_state(self.scan.mask_shape)
        if self._has_mask:
            mask, provenance = arrays[StoredArray.MASK], arrays[StoredArray.PROVENANCE]
            self._state = MaskState(mask, provenance, record.instance_label)
        # A mask that no longer fits its image stays on disk until there is another.
        self._arrays = saved.stored.arrays
        self._prediction = Prediction.stored(record, arrays)
        self._was_stored = self._has_mask
        self.live = LiveMask(self._state, self._prediction)
        self.project.set_record(self.row, record)

    @contextmanager
    def _approving(self) -> Iterator[None]:
        with self._lock:
            self._has_mask = True  # an approved empty mask says that there is nothing here
            self.save()
            self._writer.keep_version("approved")
            yield
            self._update(status=self._status(), image=self.source.fingerprint)
            self.save()

    def _sync_paths(self) -> None:
        with suppress(StorageError):  # a commit reports it, if there is anything to commit
            self.project.relocate_if_moved(self.store.folder)
        case = self.project.cases[self.row]
        if case != self.source.case:
            self.source = self.source.moved_to(case)
            self.scan = replace(self.scan, files=self.source.scan.files)

    def _sync_record(self) -> None:
        """Bring the record and the arrays that are to be stored up to date with the live mask."""
        state, prediction = self.live.packed()
        is_first = self._has_mask and not self._was_stored
        if state == self._state and prediction is self._prediction and not is_first:
            return
        if not state.instance_label and self._looks_like_instances(state):
            self.live.count_objects_of(min(self.class_names, default=1))
            state, prediction = self.live.packed()
        assert state.provenance
        self._withdraw_changed(state)
        self._state, self._prediction = state, prediction
        self._has_mask = self._was_stored = self._edited = True
        self._arrays = {StoredArray.MASK: state.mask, StoredArray.PROVENANCE: state.provenance}
        if prediction:
            self._arrays = {**self._arrays, **prediction.arrays()}
        present = state.mask.values()
        if state.instance_label:
            present = {state.instance_label}
        names = self.class_names
        pinned = {label: names.get(label, unnamed_class(label)) for label in present}
        if pinned.keys() - self.record.classes.keys():
            self.project.class_list.add(self._offered, permanent=False)
        self._update(
            status=self._status(),
            classes=pinned | self.record.classes,
            present=tuple(sorted(present)),
            instance_label=state.instance_label,
            model=prediction.model if prediction else None,
            threshold=prediction.threshold if prediction else DEFAULT_THRESHOLD,
            uncertainty=prediction.uncertainty if prediction else None,
            image=self.source.fingerprint,
        )

    def _looks_like_instances(self, state: MaskState) -> bool:
        """Return whether a mask has too many unknown labels for them to be classes.

        Another program may have put its numbered objects into the mask layer.
        """
        labels = state.mask.values()
        unknown = labels - self.class_names.keys()
        return len(unknown) > MAX_CLASSES or len(labels) > MAX_PROJECT_CLASSES

    def _withdraw_changed(self, state: MaskState) -> None:
        record, old, new = self.record, self._state.mask, state.mask
        approved = tuple(plane for plane in record.approved if not new.differs_from(old, plane))
        rois = tuple(
            roi
            for roi in record.rois
            if not new.differs_from(old, roi.plane, roi.inside(new.shape[-2:]))
        )
        if (approved, rois) != (record.approved, record.rois):
            self._update(approved=approved, rois=rois, withdrawn_at=time.time())

    def _provenances(self) -> set[int]:
        assert self._state.provenance
        return self._state.provenance.values()

    def _status(self) -> Status:
        if len(self.record.approved) == self.planes:
            return "approved"
        if self._provenances():
            return "edited"
        return "predicted" if self._prediction else "new"

    def _effort(self, planes: tuple[int, ...]) -> Effort | None:
        """Return how much these planes differ from the prediction.

        A mask that was drawn from nothing is all changed. An imported one does not count.
        """
        if Provenance.IMPORT in self._provenances():
            return None
        indices: list[Index] = list(self.scan.planes())
        prediction, same, marked = self._prediction, 0, 0
        for number in planes:
            own = class_labels(self._state.mask.plane(number), self._state.instance_label)
            predicted = prediction.class_map(indices[number]) if prediction else 0
            same += int(np.count_nonzero((own == predicted) & (own != 0)))
            marked += int(np.count_nonzero(own) + np.count_nonzero(predicted))
        model = prediction.model.name if prediction and prediction.model else ""
        changed = float(1 - 2 * same / marked) if marked else 0.0
        return Effort(time=time.time(), changed=changed, model=model)

    def _update(self, **changes: Any) -> None:
        self.project.set_record(self.row, self.record.model_copy(update=changes))
