"""Reading a stored case in any format, and recovering what is damaged. Nothing here writes."""

from contextlib import suppress

from pmrseg.core.classes import unnamed_class
from pmrseg.core.errors import StorageError
from pmrseg.masks.labels import values_in
from pmrseg.project.prediction import Prediction
from pmrseg.project.provenance import class_labels, inferred_provenance
from pmrseg.project.record import CaseRecord
from pmrseg.project.storage import migration
from pmrseg.project.storage.case_store import CaseStore, Commit, Layer, StoredCase
from pmrseg.project.storage.planes import PackedPlanes
from pmrseg.project.storage.versions import MaskState, Version


def load_case(store: CaseStore) -> StoredCase:
    """Return a case's record and layers. Another process may be committing to it meanwhile."""
    while True:
        commit, damaged = store.last_commit(check_backup=True)
        if commit:
            stored = StoredCase(store.record_of(commit), damaged=damaged)
            _load_layers(store, commit, stored)
        else:
            stored = _load_without_commit(store)
        if store.last_commit()[0] == commit or (commit and not stored.damaged):
            return stored


def _load_layers(store: CaseStore, commit: Commit, stored: StoredCase) -> None:
    for layer, checksum in commit.checksums.items():
        if planes := store.read_layer(layer, checksum):
            stored.layers[layer] = planes
        else:
            stored.damaged.append(store.layer_path(layer))
    lost = commit.checksums.keys() - stored.layers.keys()
    if Layer.MASK in lost:
        _recover_mask(store, stored, commit.checksums[Layer.MASK], commit.newest_version)
    elif Layer.PROVENANCE in lost:
        _, state = _last_good_version(store)
        if state and state.provenance and state.mask == stored.layers[Layer.MASK]:
            stored.layers[Layer.PROVENANCE] = state.provenance
    _infer_lost_provenance(stored)


def _load_without_commit(store: CaseStore) -> StoredCase:
    """Read a case of formats 1 to 3, or one whose record is lost together with its backup."""
    record, damaged = store.read_record()
    stored, path = StoredCase(record, damaged=damaged), store.layer_path(Layer.MASK)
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
    arrays = {Layer.MASK: mask}
    for layer in (Layer.PREDICTION, Layer.PROBABILITIES):
        array = migration.read_if_sound(store.layer_path(layer), mask.shape)
        if array is not None:
            arrays[layer] = array
        elif store.layer_path(layer).exists():
            stored.damaged.append(store.layer_path(layer))
    predicted = arrays.get(Layer.PREDICTION)
    arrays[Layer.PROVENANCE] = migration.old_provenance(store.path, mask, record, predicted)
    stored.layers = {layer: PackedPlanes.of(array) for layer, array in arrays.items()}
    return stored


def _recover_mask(
    store: CaseStore, stored: StoredCase, checksum: int | None, newest_version: int
) -> None:
    """Put the last good version in the place of a damaged mask."""
    version, state = _last_good_version(store)
    if version is None or state is None:
        stored.layers.clear()
        stored.record = without_mask(stored.record)
        stored.loss = "Its mask is lost, and it has no earlier version."
        return
    stored.layers[Layer.MASK] = state.mask
    if state.mask.checksum == checksum:
        return
    stored.layers.pop(Layer.PROVENANCE, None)
    if state.provenance:
        stored.layers[Layer.PROVENANCE] = state.provenance
    stored.layers = {
        layer: planes for layer, planes in stored.layers.items() if planes.shape == state.mask.shape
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
    if Layer.MASK in stored.layers and Layer.PROVENANCE not in stored.layers:
        classes = class_labels(stored.layers[Layer.MASK].array(), stored.record.instance_label)
        prediction = Prediction.stored(stored.record, stored.layers)
        predicted = prediction.classes() if prediction else None
        stored.layers[Layer.PROVENANCE] = PackedPlanes.of(inferred_provenance(classes, predicted))


def without_mask(record: CaseRecord) -> CaseRecord:
    """Return a record that keeps only what does not depend on the mask."""
    kept = ("note", "flagged", "classes", "image", "axes", "channel", "spacing_mm")
    return CaseRecord.model_construct(**{name: getattr(record, name) for name in kept})
