"""Reading a stored case in any format, and recovering what is damaged. Nothing here writes."""

from contextlib import suppress

from pmrseg.core.classes import unnamed_class
from pmrseg.core.errors import StorageError
from pmrseg.masks.labels import values_in
from pmrseg.project.prediction import Prediction
from pmrseg.project.provenance import class_labels, inferred_provenance
from pmrseg.project.record import CaseRecord
from pmrseg.project.storage import migration
from pmrseg.project.storage.case_store import CaseStore, Commit, StoredArray, StoredCase
from pmrseg.project.storage.planes import PackedPlanes
from pmrseg.project.storage.versions import MaskState, Version


def load_case(store: CaseStore) -> StoredCase:
    """Return a case's record and arrays. Another process may be committing to it meanwhile."""
    while True:
        commit, damaged = store.last_commit(check_backup=True)
        if commit:
            stored = StoredCase(store.record_of(commit), damaged=damaged)
            _load_arrays(store, commit, stored)
        else:
            stored = _load_without_commit(store)
        if store.last_commit()[0] == commit or (commit and not stored.damaged):
            return stored


def _load_arrays(store: CaseStore, commit: Commit, stored: StoredCase) -> None:
    for kind, checksum in commit.checksums.items():
        if planes := store.read_array(kind, checksum):
            stored.arrays[kind] = planes
        else:
            stored.damaged.append(store.array_path(kind))
    lost = commit.checksums.keys() - stored.arrays.keys()
    if StoredArray.MASK in lost:
        _recover_mask(store, stored, commit.checksums[StoredArray.MASK], commit.newest_version)
    elif StoredArray.PROVENANCE in lost:
        _, state = _last_good_version(store)
        if state and state.provenance and state.mask == stored.arrays[StoredArray.MASK]:
            stored.arrays[StoredArray.PROVENANCE] = state.provenance
    _infer_lost_provenance(stored)


def _load_without_commit(store: CaseStore) -> StoredCase:
    """Read a case of formats 1 to 3, or one whose record is lost together with its backup."""
    record, damaged = store.read_record()
    stored, path = StoredCase(record, damaged=damaged), store.array_path(StoredArray.MASK)
    if damaged and record.image is None:
        stored.loss = "Its approvals, note and calibration are lost: check it."
    try:
        mask = migration.read_labels(path)
    except StorageError:
        if path.exists() or record.status not in ("new", "skipped"):
            stored.damaged.append(path)
            _recover_mask(store, stored, checksum=None, newest_version=0)
            _infer_lost_provenance(stored)
        return stored
    record = migration.with_labels_of(mask, record, store.folder.old_classes)
    classes = dict(stored.record.classes)
    for label, key in record.classes.items():
        classes.setdefault(label, store.folder.class_name(key))
    stored.record = record.model_copy(update={"classes": classes})
    arrays = {StoredArray.MASK: mask}
    for kind in (StoredArray.PREDICTION, StoredArray.PROBABILITIES):
        array = migration.read_if_intact(store.array_path(kind), mask.shape)
        if array is not None:
            arrays[kind] = array
        elif store.array_path(kind).exists():
            stored.damaged.append(store.array_path(kind))
    predicted = arrays.get(StoredArray.PREDICTION)
    arrays[StoredArray.PROVENANCE] = migration.old_provenance(store.path, mask, record, predicted)
    stored.arrays = {kind: PackedPlanes.of(array) for kind, array in arrays.items()}
    return stored


def _recover_mask(
    store: CaseStore, stored: StoredCase, checksum: int | None, newest_version: int
) -> None:
    """Put the last good version in the place of a damaged mask."""
    version, state = _last_good_version(store)
    if version is None or state is None:
        stored.arrays.clear()
        stored.record = without_mask(stored.record)
        stored.loss = "Its mask is lost, and it has no earlier version."
        return
    stored.arrays[StoredArray.MASK] = state.mask
    if state.mask.checksum == checksum:
        return
    stored.arrays.pop(StoredArray.PROVENANCE, None)
    if state.provenance:
        stored.arrays[StoredArray.PROVENANCE] = state.provenance
    stored.arrays = {
        kind: planes for kind, planes in stored.arrays.items() if planes.shape == state.mask.shape
    }
    present = sorted(values_in(class_labels(state.mask.array(), state.instance_label)))
    changes: dict[str, object] = {
        "instance_label": state.instance_label,
        "present": tuple(present),
        "classes": {label: unnamed_class(label) for label in present} | stored.record.classes,
    }
    # Each approval keeps a version, and each edit of approved pixels takes their approval back.
    if version != store.versions.listed()[0] or version.number < newest_version:
        changes |= {"approved": (), "rois": (), "status": "edited"}
    stored.record = stored.record.model_copy(update=changes)
    when = f"{version.time.astimezone():%d %b %Y, %H:%M}"
    stored.loss = f"Its mask is the last good version, from {when}: check it."


def _last_good_version(store: CaseStore) -> tuple[Version | None, MaskState | None]:
    for version in store.versions.listed():
        with suppress(StorageError):
            return version, store.versions.read(version)
    return None, None


def _infer_lost_provenance(stored: StoredCase) -> None:
    if StoredArray.MASK in stored.arrays and StoredArray.PROVENANCE not in stored.arrays:
        classes = class_labels(
            stored.arrays[StoredArray.MASK].array(), stored.record.instance_label
        )
        prediction = Prediction.stored(stored.record, stored.arrays)
        predicted = prediction.class_map() if prediction else None
        stored.arrays[StoredArray.PROVENANCE] = PackedPlanes.of(
            inferred_provenance(classes, predicted)
        )


def without_mask(record: CaseRecord) -> CaseRecord:
    """Return a record that keeps only what does not depend on the mask."""
    kept = ("note", "flagged", "classes", "image", "axes", "channel", "spacing_mm")
    return CaseRecord.model_construct(**{name: getattr(record, name) for name in kept})
