"""The case on screen: its live mask, and the rules by which that reaches the disk."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from pmrseg.core.errors import StorageError
from pmrseg.core.probabilities import doubt, labels_at
from pmrseg.core.roi import Roi
from pmrseg.project.baseline import Baseline
from pmrseg.project.case_files import NUMBERED, CaseFiles, Layer
from pmrseg.project.record import CaseRecord, Effort, ModelRef, Status
from pmrseg.project.saved import Saved, Source
from pmrseg.project.work_folder import WorkFolder
from pmrseg.session.live_mask import LiveMask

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
        baseline, given = Baseline(), None
        if saved.mask is not None:
            baseline = Baseline.read(files, stored.shape, saved.record)
            given = files.read_if_sound("given", stored.shape)
        self.live = LiveMask(self._seen.copy(), baseline, given)
        self.record = self._written_record = saved.record
        self.autosaved = False
        self.revision = 0  # rises whenever a change of the mask is noticed

        self._baseline, self._steps = baseline, 0  # as last noticed
        self._mask_on_disk, self._numbered_on_disk = saved.mask is not None, baseline.numbered
        self._unwritten: set[Layer] = set()
        self._version_due, self._version_once_saved = -math.inf, ""
        self._lock = threading.RLock()

    @property
    def mask(self) -> np.ndarray:
        return self.live.labels

    def save(self) -> None:
        """Raises StorageError if the disk refuses. The edit stays here, for the next try."""
        with self._lock:
            self._notice_steps()
            self._notice_edits()
            # The record goes first, so that a crash never leaves an edited mask approved.
            self._write_record()
            for layer in get_args(Layer):
                if layer in self._unwritten:
                    self._write(layer)
                    self._unwritten.remove(layer)
            if self._version_once_saved:
                self._keep_version(self._version_once_saved)
                self._version_once_saved = ""

    def has_human_work(self) -> bool:
        return self.record.teaches or self.live.baseline.is_corrected(self.mask)

    def take_prediction(
        self,
        prediction: np.ndarray,
        model: ModelRef | None,
        probabilities: np.ndarray | None = None,
        threshold: float = 0.5,
    ) -> bool:
        """Corrections and whatever is approved stay as they are. Says whether there were any."""
        doubted = None if probabilities is None else doubt(probabilities)
        with self._replacing():
            kept = None
            if worked_on := self.has_human_work():
                kept = self._baseline.corrections(self._seen) | self.approved_pixels()
            baseline = Baseline(prediction, None, probabilities, model, threshold, doubted)
            self.live.predicted(baseline, kept)
            self._version_once_saved = "predicted"
        return worked_on

    def take_mask(self, mask: np.ndarray, imported: bool = False, numbered: bool = False) -> None:
        """If it is `imported` rather than restored, its background was decided too."""
        decided = np.ones(mask.shape, np.uint8) if imported else None
        with self._replacing():
            baseline = replace(self._baseline, corrected=decided, numbered=numbered)
            self.live.replace(mask, baseline, by_hand=not imported)

    def revert_to_prediction(self) -> None:
        old = self.live.baseline
        if (
            labels := old.prediction if old.probabilities is None else labels_at(old.probabilities)
        ) is None:
            raise StorageError("The model's prediction is gone: predict again.")
        with self._replacing():
            plain = Baseline(labels, None, old.probabilities, old.model, doubt=old.doubt)
            self.live.replace(labels, plain)

    def approved_pixels(self, region: tuple[int | slice, ...] = ()) -> np.ndarray:
        numbers = np.arange(self.planes).reshape(self.mask.shape[:-2])[region]
        approved = np.zeros((numbers.size, math.prod(self.mask.shape[-2:])), bool)
        approved[np.isin(numbers.ravel(), self.record.approved)] = True
        for part in self.record.parts:
            approved[numbers.ravel() == part.plane] |= self._inside(part)
        return approved.reshape(self.mask[region].shape)

    def approve(self, planes: Iterable[int]) -> None:
        with self._lock:
            self._save_even_if_empty()
            if fresh := sorted(set(planes) - set(self.record.approved)):
                self._keep_version("approved")
                self._log("approved", fresh)
                approved = tuple(sorted({*self.record.approved, *fresh}))
                self._update(
                    approved=approved,
                    effort=self._effort(approved),
                    parts=tuple(part for part in self.record.parts if part.plane not in fresh),
                )
                self.save()

    def approve_parts(self, parts: Iterable[Roi]) -> None:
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
        """Change the note, the flag, the channel or the spacing. The next `save` writes it."""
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
                self._unwritten |= {*get_args(Layer)}

    def _save_even_if_empty(self) -> None:
        """An approved empty mask says "nothing here"."""
        if not self._mask_on_disk:
            self._unwritten |= {*get_args(Layer)}
        self.save()

    @contextmanager
    def _replacing(self) -> Iterator[None]:
        with self._lock:
            self.save()
            self._keep_version("earlier")
            yield
            if self.autosaved and self.mask.size > _COMPARE_PIXELS:  # it would hold the window up
                self._unwritten |= set() if self._mask_on_disk else {*get_args(Layer)}
            else:
                self._save_even_if_empty()

    def _write(self, layer: Layer) -> None:
        if layer == "mask":
            if time.monotonic() > self._version_due:
                self._keep_version("earlier")
            self.files.write(layer, self._seen)
            self._mask_on_disk, self._numbered_on_disk = True, self._baseline.numbered
        elif layer == "given":
            given = self.live.handwork.given
            plain = self._baseline.corrected is None and (given == self._baseline.said()).all()
            self.files.write(layer, None if plain else given)
        else:
            self.files.write(layer, getattr(self._baseline, layer))

    def _notice_steps(self) -> None:
        if (steps := self.live.steps) != self._steps:
            old, new, self._steps = self._baseline, self.live.baseline, steps
            self._baseline, self.revision = new, self.revision + 1
            self._unwritten.add("given")
            if new is not old:
                self._unwritten |= new.layers_unlike(old)
                self._update(**new.for_record())

    def _effort(self, planes: tuple[int, ...]) -> Effort | None:
        """A mask that was drawn from nothing is all changed. An imported one does not count."""
        baseline, indices = self._baseline, list(self.scan.planes())
        if baseline.imported:
            return None
        changed = baseline.share_changed(self._seen, [indices[plane] for plane in planes])
        return Effort(
            time=time.time(), changed=changed, model=baseline.model.name if baseline.model else ""
        )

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
            self.revision += 1
            self._unwritten |= {"mask"} if self._mask_on_disk else {*get_args(Layer)}
            # One corrected plane settles the status, and spares a pass over the whole volume.
            plane = list(self.scan.planes())[edited[0]]
            self._update(
                approved=tuple(sorted(set(self.record.approved) - set(edited))),
                parts=parts,
                status="edited" if self._baseline.corrections(self._seen, plane).any() else None,
            )

    def _inside(self, part: Roi) -> np.ndarray:
        return part.inside(self._seen.shape[-2:]).ravel()

    def _update(self, **changes: Any) -> None:
        record = self.record.model_copy(update=changes | {"image": self.source.fingerprint})
        status = changes.get("status") or self._status(record.approved)
        self.record = record.model_copy(update={"status": status})

    def _status(self, approved: tuple[int, ...]) -> Status:
        if len(approved) == self.planes:
            return "approved"
        if self._baseline.is_corrected(self._seen):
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
        self.files.keep_version(reason + NUMBERED * self._numbered_on_disk)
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
