"""The case on screen: its live mask, and the rules by which that reaches the disk."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from pmrseg.core.checksum import array_checksum
from pmrseg.core.errors import ImageError, StorageError
from pmrseg.core.part import Part
from pmrseg.store.baseline import Baseline
from pmrseg.store.case_files import CaseFiles, Layer
from pmrseg.store.record import CaseRecord, ModelRef, Status
from pmrseg.store.saved import Saved, Source
from pmrseg.store.work_folder import WorkFolder

_VERSION_SECONDS = 120
_COMPARE_PIXELS = 2**24
_UINT16_PIXELS = 2**25  # above this, a mask is uint8 unless its labels need more


class OpenCase:
    """`mask` is the very array that the user paints on.

    Edits are found by comparing it with what was saved, because napari announces only some of
    them. `save` may be called from any thread.
    """

    def __init__(self, source: Source, folder: WorkFolder, files: CaseFiles) -> None:
        saved = Saved.read(source, files)
        self.source, self.folder, self.files = source, folder, files
        self.scan, self.trouble = saved.scan, saved.trouble
        self.planes = math.prod(self.scan.mask_shape[:-2])
        stored = np.zeros(self.scan.mask_shape, np.uint8) if saved.mask is None else saved.mask
        least = np.uint16 if stored.size <= _UINT16_PIXELS else np.uint8
        self._seen = stored.astype(np.promote_types(stored.dtype, least), copy=False)
        self.mask = self._seen.copy()
        # The viewer puts its own here, which makes the change one undo step.
        self.replace_mask: Callable[[np.ndarray], None] = lambda new: np.copyto(self.mask, new)

        self._written_record = saved.record
        self.record = saved.record
        self._baseline = (
            Baseline()
            if saved.mask is None
            else Baseline.read(files, self.mask.shape, saved.record.model)
        )
        self._baselines_by_mask: dict[int, Baseline] = {}
        self._mask_on_disk = saved.mask is not None
        self._unwritten: set[str] = set()
        self._version_due = -math.inf
        self._lock = threading.RLock()

    def save(self) -> None:
        """Raises StorageError if the disk refuses. The edit stays here, for the next try."""
        with self._lock:
            self._notice_edits()
            # The record goes first, so that a crash never leaves an edited mask approved.
            self._write_record()
            if "mask" in self._unwritten:
                if time.monotonic() > self._version_due:
                    self._keep_version("earlier")
                self.files.write("mask", self._seen)
                self._unwritten.remove("mask")
                self._mask_on_disk = True
            if "baseline" in self._unwritten:
                self.files.write("corrected", self._baseline.corrected)
                self.files.write("prediction", self._baseline.prediction)
                self._unwritten.remove("baseline")

    def has_human_work(self) -> bool:
        return self.record.teaches or bool(self._baseline.corrections(self.mask).any())

    def take_prediction(self, prediction: np.ndarray, model: ModelRef) -> bool:
        """Corrections and whatever is approved stay as they are. Says whether there were any."""
        with self._lock:
            self.save()
            kept = self._baseline.corrections(self._seen)
            kept.reshape(self.planes, -1)[list(self.record.approved)] = True
            for part in self.record.parts:
                kept.reshape(self.planes, -1)[part.plane] |= self._inside(part)
            corrected = kept.view(np.uint8) if kept.any() else None
            self._step(
                np.where(kept, self._seen, prediction), Baseline(prediction, corrected, model)
            )
            self._keep_version("predicted")
            return corrected is not None

    def take_mask(self, mask: np.ndarray, complete: bool = False) -> None:
        """A restored or imported mask. If it is `complete`, its background was decided too."""
        if mask.shape != self.mask.shape:
            raise ImageError("That mask was made for an image of another size.")
        if mask.max() > np.iinfo(self.mask.dtype).max:
            raise ImageError(f"That mask has label {mask.max()}, too high for this image's layer.")
        decided = np.ones(mask.shape, np.uint8) if complete else None
        with self._lock:
            self._step(mask, replace(self._baseline, corrected=decided))

    def revert_to_prediction(self) -> None:
        if self._baseline.prediction is None:
            raise StorageError("The model's prediction is gone: predict again.")
        self.take_mask(self._baseline.prediction)

    def history_moved(self) -> None:
        """After an undo or a redo. An undone prediction is not a person's erasing."""
        if self._baselines_by_mask:
            baseline = self._baselines_by_mask.get(array_checksum(self.mask))
            if baseline is not None and baseline is not self._baseline:
                with self._lock:
                    self._set_baseline(baseline)

    def approve(self, planes: Iterable[int]) -> None:
        with self._lock:
            self._save_even_if_empty()
            if fresh := sorted(set(planes) - set(self.record.approved)):
                self._keep_version("approved")
                self._log("approved", fresh)
                self._update(
                    approved=tuple(sorted({*self.record.approved, *fresh})),
                    parts=tuple(part for part in self.record.parts if part.plane not in fresh),
                )
                self.save()

    def approve_parts(self, parts: Iterable[Part]) -> None:
        """These take the place of the parts that were approved before."""
        with self._lock:
            self._save_even_if_empty()
            on_image = tuple(part for part in parts if self._inside(part).any())
            if fresh := set(on_image) - set(self.record.parts):
                self._keep_version("approved")
                self._log("part approved", sorted({part.plane for part in fresh}))
            self._update(parts=on_image)
            self.save()

    def withdraw_approval(self) -> None:
        with self._lock:
            self._update(approved=(), parts=())
            self.save()

    def skip(self) -> None:
        with self._lock:
            self.save()
            if self.record.status != "approved":
                self._update(status="skipped")
                self.save()

    def annotate(self, **changes: Any) -> None:
        """Change the note, the flag or the channel. The next `save` writes it."""
        with self._lock:
            self.record = self.record.model_copy(update=changes)

    def start_over(self, axes: str) -> None:
        """Other axes need a mask of another shape. Open the case again afterwards."""
        with self._lock:
            self.save()
            self._keep_version("earlier")
            self.record = CaseRecord(note=self.record.note, flagged=self.record.flagged, axes=axes)
            self._write_record()
            for layer in get_args(Layer):
                self.files.write(layer, None)

    def rehome(self, folder: WorkFolder, files: CaseFiles) -> None:
        """Go on in another work folder, with whatever could not be saved in this one."""
        with self._lock:
            self.folder, self.files, self._version_due = folder, files, -math.inf
            self._written_record = files.record()
            if self._mask_on_disk:
                self._unwritten |= {"mask", "baseline"}

    def _save_even_if_empty(self) -> None:
        """An approved empty mask says "nothing here"."""
        if not self._mask_on_disk:
            self._unwritten |= {"mask", "baseline"}
        self.save()

    def _step(self, mask: np.ndarray, baseline: Baseline) -> None:
        self.save()
        self._keep_version("earlier")
        self._baselines_by_mask[array_checksum(self.mask)] = self._baseline
        self.replace_mask(mask.astype(self.mask.dtype, copy=False))
        self._baselines_by_mask[array_checksum(self.mask)] = baseline
        self._set_baseline(baseline)
        self._unwritten.add("mask")
        self.save()

    def _set_baseline(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._unwritten.add("baseline")
        self._update(model=baseline.model)

    def _notice_edits(self) -> None:
        live = self.mask  # the viewer may swap it meanwhile
        if live.shape != self._seen.shape:
            raise StorageError("The mask layer no longer has its image's size, so it is not saved.")
        if not np.can_cast(live.dtype, self._seen.dtype):
            self._seen = self._seen.astype(np.promote_types(live.dtype, self._seen.dtype))
        now, before = (array.reshape(self.planes, -1) for array in (live, self._seen))
        step = max(1, _COMPARE_PIXELS // now.shape[1])
        edited = [
            first + int(offset)
            for first in range(0, self.planes, step)
            for offset in np.flatnonzero((now[first:][:step] != before[first:][:step]).any(1))
        ]
        if edited:
            painted = now[edited]  # a copy, as the brush may be moving
            changes = (
                dict(zip(edited, painted != before[edited], strict=True))
                if self.record.parts
                else {}
            )
            parts = tuple(
                part
                for part in self.record.parts
                if part.plane not in changes or not changes[part.plane][self._inside(part)].any()
            )
            before[edited] = painted
            self._unwritten |= {"mask"} if self._mask_on_disk else {"mask", "baseline"}
            # One corrected plane settles the status, and spares a pass over the whole volume.
            plane = list(self.scan.planes())[edited[0]]
            self._update(
                approved=tuple(sorted(set(self.record.approved) - set(edited))),
                parts=parts,
                status="edited" if self._baseline.corrections(self._seen, plane).any() else None,
            )

    def _inside(self, part: Part) -> np.ndarray:
        return part.inside(self._seen.shape[-2:]).ravel()

    def _update(self, **changes: Any) -> None:
        record = self.record.model_copy(update=changes | {"image": self.source.fingerprint})
        status = changes.get("status") or self._status(record.approved)
        self.record = record.model_copy(update={"status": status})

    def _status(self, approved: tuple[int, ...]) -> Status:
        if len(approved) == self.planes:
            return "approved"
        if self._baseline.corrections(self._seen).any():
            return "edited"
        return "new" if self._baseline.prediction is None else "predicted"

    def _write_record(self) -> None:
        if self.record != self._written_record:
            old = self.files.record()
            if withdrawn := set(old.approved) - set(self.record.approved):
                self._log("approval withdrawn", sorted(withdrawn))
            gone = {part.plane for part in set(old.parts) - set(self.record.parts)}
            if gone := gone - set(self.record.approved):
                self._log("part withdrawn", sorted(gone))
            self.files.write_record(self.record)
            self._written_record = self.record

    def _keep_version(self, reason: str) -> None:
        self.files.keep_version(reason)
        self._version_due = time.monotonic() + _VERSION_SECONDS

    def _log(self, event: str, planes: list[int]) -> None:
        model = self.record.model
        self.folder.log(
            event,
            self.source.case,
            planes=planes,
            model=model and model.name,
            model_id=model and model.id,
        )
