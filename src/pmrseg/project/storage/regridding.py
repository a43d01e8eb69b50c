"""Carrying the work of formats 1 to 3 onto images that are now read in another way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pmrseg.core.case import Case
from pmrseg.core.checksum import files_checksum
from pmrseg.core.errors import StorageError, explained
from pmrseg.core.files import move_file
from pmrseg.imaging.scan import Scan
from pmrseg.io.reading import read_case
from pmrseg.io.upgrade import EarlierCase, EarlierReading, earlier_reading, regrouped_cases
from pmrseg.project.provenance import class_labels
from pmrseg.project.record import CaseRecord, Fingerprint
from pmrseg.project.storage.case_store import CaseStore, StoredArray, StoredCase
from pmrseg.project.storage.loading import load_case
from pmrseg.project.storage.moving import stores_in
from pmrseg.project.storage.planes import PackedPlanes
from pmrseg.project.storage.work_folder import WorkFolder

_SUPERSEDED = ".old"  # among the cases: the work on those that no longer exist, as it was left


def on_present_grid(stored: StoredCase, scan: Scan, fingerprint: Fingerprint) -> StoredCase:
    """Return a case's work on its own files as they are read now. Nothing is written."""
    mask, image = stored.arrays.get(StoredArray.MASK), stored.record.image
    if mask is None or stored.record.axes or len(scan.files) != 1:
        return stored
    if image:
        has_moved = image.pixels != fingerprint.pixels or mask.shape != scan.mask_shape
        if not (has_moved and image.matches(fingerprint)):
            return stored
    reading = earlier_reading(scan, scan.files)
    if mask.shape != reading.mask_shape:
        return stored
    carried = _merged([(stored, reading)], scan)
    record = carried.record.model_copy(update={"image": fingerprint})
    return replace(stored, record=record, arrays=carried.arrays)


def old_mask_on_present_grid(mask: PackedPlanes, scan: Scan) -> PackedPlanes:
    """Return a version of formats 1 to 3 as its files are read now, if it fitted them then."""
    reading = earlier_reading(scan, scan.files)
    if mask.shape != reading.mask_shape:
        return mask
    return PackedPlanes.of(reading.carry(mask.array()))


def follow_regrouping(folder: WorkFolder, cases: Sequence[Case]) -> bool:
    """Give the work on files that used to be grouped otherwise to the cases that they now form.

    `cases` are all those of the folder. Return whether any work was moved.
    """
    if all(len(case.files) == 1 for case in cases):
        return False
    old_keys = {store.key for store in stores_in(folder) if _is_old(store)}
    if not old_keys and not CaseStore(folder, _SUPERSEDED).path.is_dir():
        return False
    changed, regrouped = False, regrouped_cases(cases)
    # Two cases may each need half of the work under the other's key, so all is set aside first.
    for key in old_keys & {each.key for earlier in regrouped.values() for each in earlier}:
        with folder.held(), explained(StorageError, "Earlier work could not be set aside"):
            _superseded(folder, key).path.parent.mkdir(exist_ok=True)
            move_file(CaseStore(folder, key).path, _superseded(folder, key).path)
        changed = True
    for case, earlier in regrouped.items():
        store = CaseStore(folder, case.key)
        with_work = [each for each in earlier if _superseded(folder, each.key).path.is_dir()]
        if with_work and not store.last_commit()[0]:
            _take_over(store, case, with_work)
            changed = True
    return changed


def _is_old(store: CaseStore) -> bool:
    return store.last_commit()[0] is None


def _superseded(folder: WorkFolder, key: str) -> CaseStore:
    return CaseStore(folder, f"{_SUPERSEDED}/{key}")


def _take_over(store: CaseStore, case: Case, earlier: list[EarlierCase]) -> None:
    scan, parts = read_case(case), []
    for each in earlier:
        stored = load_case(_superseded(store.folder, each.key))
        reading, mask = earlier_reading(scan, each.originals), stored.arrays.get(StoredArray.MASK)
        if mask is None or mask.shape != reading.mask_shape:
            continue
        if stored.record.image and stored.record.image.files != files_checksum(each.files):
            stored.record = stored.record.model_copy(update={"approved": (), "rois": ()})
        parts.append((stored, reading))
    if parts:
        # Where two of them cover a plane, the one with a person's work counts.
        parts.sort(key=lambda part: (not part[0].record.has_approval, part[0].record.untouched))
        merged = _merged(parts, scan)
        with store.folder.held():
            record = merged.record.model_copy(update={"image": Fingerprint.of(scan)})
            store.commit(record, merged.arrays)


def _merged(parts: list[tuple[StoredCase, EarlierReading]], scan: Scan) -> StoredCase:
    """Put some earlier cases on one grid. Each plane comes from the first that covers it."""
    records = [stored.record for stored, _ in parts]
    counts_objects = len(parts) == 1 or all(record.instance_label for record in records)
    arrays: dict[StoredArray, np.ndarray] = {}
    free = np.ones(scan.mask_shape[:-2], bool)
    approved, rois, objects = [], [], 0
    for stored, reading in parts:
        record, old_planes = stored.record, reading.mask_shape[:-2]
        numbers = np.arange(1, np.prod(old_planes, dtype=int) + 1, dtype=np.uint32)
        by_plane = np.broadcast_to(numbers.reshape(*old_planes, 1, 1), reading.mask_shape)
        carried = reading.carry(by_plane)
        first, last = carried.min((-2, -1)).astype(int) - 1, carried.max((-2, -1)).astype(int) - 1
        taken = free & (first >= 0)
        free &= ~taken
        for kind, planes in stored.arrays.items():
            array = reading.carry(planes.array())
            if kind == StoredArray.MASK and not counts_objects:
                array = class_labels(array, record.instance_label)
            elif kind == StoredArray.MASK and objects:
                array = np.where(array, array.astype(np.uint32) + objects, 0)
            arrays[kind] = np.where(taken[..., None, None], array, arrays.get(kind, np.uint8(0)))
        objects = int(arrays[StoredArray.MASK].max()) if record.instance_label else 0
        for number in np.flatnonzero(taken).tolist():
            sources = range(first.flat[number], last.flat[number] + 1)
            if set(sources) <= set(record.approved):
                approved.append(number)
            elif reading.mask_shape[-2:] == scan.mask_shape[-2:]:
                own = (roi for roi in record.rois if roi.plane in sources)
                rois += [roi.model_copy(update={"plane": number}) for roi in own]
    changes = {"approved": tuple(sorted(approved)), "rois": tuple(rois)}
    record = _merged_record(records, len(approved) == free.size).model_copy(update=changes)
    if not counts_objects:
        record = record.model_copy(update={"instance_label": 0})
    return StoredCase(record, {kind: PackedPlanes.of(array) for kind, array in arrays.items()})


def _merged_record(records: list[CaseRecord], is_approved: bool) -> CaseRecord:
    status = records[0].status
    if is_approved or status == "approved":
        status = "approved" if is_approved else "edited"
    classes: dict[int, str] = {}
    for record in records:
        classes = record.classes | classes
    changes = {
        "status": status,
        "classes": classes,
        "present": tuple(sorted({label for record in records for label in record.present})),
        "note": " ".join(dict.fromkeys(record.note for record in records if record.note)),
        "flagged": any(record.flagged for record in records),
    }
    return records[0].model_copy(update=changes)
