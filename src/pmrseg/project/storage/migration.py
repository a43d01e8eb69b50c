"""Reading the work that formats 1 to 3 stored. A case becomes format 4 when it is next saved."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import tifffile

from pmrseg.core.backed_up import read_fields
from pmrseg.core.classes import MAX_CLASSES, Classes, unnamed_class
from pmrseg.core.errors import StorageError, explained
from pmrseg.io.limits import check_claim
from pmrseg.masks.labels import values_in
from pmrseg.project.provenance import Provenance, class_labels, inferred_provenance
from pmrseg.project.record import CaseRecord

OBSOLETE_FILES = ("corrected.tif", "given.tif")
CLASSES_FILE = "classes.json"
_NUMBERED = "-numbered"
_KEYS = {field.alias or name for name, field in CaseRecord.model_fields.items()}


def read_old_classes(work_folders: list[Path]) -> Classes:
    """Return the classes that the user named. Of several folders' files, the newest counted."""
    files = [folder / CLASSES_FILE for folder in work_folders if (folder / CLASSES_FILE).is_file()]
    if not files:
        return Classes()
    with explained(StorageError, f"{CLASSES_FILE} could not be read"):
        return Classes.read(max(files, key=lambda file: file.stat().st_mtime))


def read_old_record(path: Path, named: Classes) -> tuple[CaseRecord | None, bool]:
    """Return what can be read of a case.json, and whether that is all of it.

    Its labels meant the classes that the user had `named`, or else those of its model.
    """
    try:
        fields = read_fields(path)
        if "format_version" in fields or "checksums" in fields:
            return None, False
        record = CaseRecord.model_validate({key: fields[key] for key in fields.keys() & _KEYS})
    except FileNotFoundError, ValueError:
        return None, False
    names = named.names or (record.model.classes if record.model else ())
    classes = dict(enumerate(names, start=1))
    changes: dict[str, object] = {"classes": classes, "present": tuple(classes)}
    if record.model:
        labels = tuple(range(1, len(record.model.classes) + 1))
        changes["model"] = record.model.model_copy(update={"labels": labels})
    return record.model_copy(update=changes), fields.keys() <= _KEYS


def with_labels_of(mask: np.ndarray, record: CaseRecord, named: Classes) -> CaseRecord:
    """Return a record that has a class for each label of its mask, as older ones need not."""
    present = sorted(values_in(mask))
    instance_label = record.instance_label or int(len(present) > MAX_CLASSES)
    if instance_label:
        present = [instance_label]
    labels = [*present, *(record.model.labels if record.model else ())]
    classes = {label: unnamed_class(label) for label in labels}
    classes |= dict(enumerate(named.names, start=1)) | record.classes
    changes = {"classes": classes, "present": tuple(present), "instance_label": instance_label}
    return record.model_copy(update=changes)


def old_provenance(
    folder: Path, mask: np.ndarray, record: CaseRecord, predicted: np.ndarray | None
) -> np.ndarray:
    """Return the provenance that a mask's differences from the other files implied."""
    classes = class_labels(mask, record.instance_label)
    corrected, given = (read_if_intact(folder / name, mask.shape) for name in OBSOLETE_FILES)
    provenance = inferred_provenance(classes, predicted)
    if corrected is not None and corrected.all():
        provenance[:] = Provenance.IMPORT
    elif corrected is not None:
        provenance[(corrected != 0) & (provenance == Provenance.MODEL)] = Provenance.TOOL
    if given is not None:
        provenance[provenance == Provenance.BRUSH] = Provenance.TOOL
        provenance[classes != given] = Provenance.BRUSH
    return provenance


def old_versions(folder: Path) -> Iterator[tuple[Path, datetime, str]]:
    """Yield the path, time and reason of each version that is a whole TIFF, newest first."""
    for path in sorted(folder.glob("*Z-*.tif"), reverse=True):
        stamp, _, reason = path.stem.partition("-")
        with suppress(ValueError):  # it is not one of ours
            time = datetime.strptime(stamp, "%Y%m%dT%H%M%S%fZ").replace(tzinfo=UTC)
            yield path, time, reason.removesuffix(_NUMBERED)


def read_old_version(path: Path) -> tuple[np.ndarray, int]:
    """Return a version's mask, and the label of its objects' class if it numbers objects."""
    return read_labels(path), int(path.stem.endswith(_NUMBERED))


def read_if_intact(path: Path, shape: tuple[int, ...]) -> np.ndarray | None:
    """Return a TIFF file's labels, if it can be read and has this shape."""
    with suppress(StorageError):
        labels = read_labels(path)
        if labels.shape == shape:
            return labels
    return None


def read_labels(path: Path) -> np.ndarray:
    """Return a TIFF file's whole numbers, in the smallest type that holds them."""
    with (
        explained(StorageError, f"The saved {path.name} is damaged"),
        tifffile.TiffFile(path) as file,
    ):
        series = file.series[0]
        check_claim(path, 1, 1, series.nbytes)
        labels: np.ndarray = series.asarray()
        return labels.astype(np.min_scalar_type(int(labels.max())), casting="unsafe", copy=False)
