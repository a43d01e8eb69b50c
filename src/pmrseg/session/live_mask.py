"""The mask that the user paints on, with the provenance of each of its pixels."""

import threading
from compression import zstd
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from psygnal import Signal

from pmrseg.core.errors import ImageError, StorageError
from pmrseg.imaging.scan import Index
from pmrseg.interactive.clicks import Click
from pmrseg.masks.morphology import bounds
from pmrseg.project.prediction import Prediction
from pmrseg.project.provenance import Provenance, class_labels
from pmrseg.project.storage.planes import PackedPlanes
from pmrseg.project.storage.versions import MaskState

type Box = tuple[slice, ...]  # one slice for each axis of the mask
type Region = tuple[int | slice, ...]  # a plane's index, or one that ends in a run of planes

_UINT16_PIXELS = 2**25  # a larger mask is uint8 until its labels need more


@dataclass(frozen=True)
class Context:
    """What an undo brings back together with the pixels."""

    prediction: Prediction | None = None
    instance_label: int = 0  # the class whose objects the labels count, if they do
    clicks: tuple[tuple[Index, Click], ...] = ()  # each with the index of its plane


@dataclass(frozen=True)
class _Compressed:
    shape: Index
    dtype: np.dtype
    content: bytes

    @classmethod
    def of(cls, array: np.ndarray) -> Self:
        return cls(array.shape, array.dtype, zstd.compress(array.tobytes(), level=1))

    def array(self) -> np.ndarray:
        return np.frombuffer(zstd.decompress(self.content), self.dtype).reshape(self.shape)


@dataclass
class Step:
    """One undoable change. It holds what its box was before, or after if it has been undone."""

    box: Box
    labels: _Compressed
    provenance: _Compressed
    context: Context


class LiveMask:
    """The open case's labels and provenance, as they are being edited.

    One thread changes it, while another may call `packed` to save it.

    `labels` is the very array that the viewer shows. Other programs can write into it without a
    word, so it is compared with a copy, and whatever differs counts as brushed.
    """

    stepped = Signal(Step)  # a model or a tool made a change that can be undone
    array_replaced = Signal()  # `labels` is another array now, of a wider type

    def __init__(self, state: MaskState, prediction: Prediction | None) -> None:
        assert state.provenance
        stored = state.mask.array()
        least = np.uint16 if stored.size <= _UINT16_PIXELS else np.uint8
        self.labels = stored.astype(np.promote_types(stored.dtype, least))
        self.provenance = state.provenance.array()
        self.context = Context(prediction, state.instance_label)
        self.revision = 0  # rises with each change
        self._known = stored.astype(self.labels.dtype, copy=False)  # what `provenance` describes
        self._packed_mask, self._packed_provenance = state.mask, state.provenance
        self._planes = list(np.ndindex(stored.shape[:-2]))
        self._plane_numbers = np.arange(len(self._planes)).reshape(stored.shape[:-2])
        self._unpacked: set[int] = set()
        self._lock = threading.RLock()

    def class_map(self, region: Region = ()) -> np.ndarray:
        """Return a region's class labels, even if the mask counts objects."""
        return class_labels(self.labels[region], self.context.instance_label)

    def paint(self, box: Box, under_brush: np.ndarray, label: int) -> Step | None:
        """Paint some pixels of a box. The caller puts the step, if there is one, in its history."""
        with self._lock:
            self.notice_edits(box)
            labels, provenance = self.labels[box].copy(), self.provenance[box].copy()
            under_brush = np.broadcast_to(under_brush, labels.shape)
            if (labels[under_brush] == label).all() and (
                provenance[under_brush] == Provenance.BRUSH
            ).all():
                return None
            labels[under_brush], provenance[under_brush] = label, Provenance.BRUSH
            return self._write(box, labels, provenance, self.context)

    def edit(
        self, box: Box, labels: np.ndarray, changed: np.ndarray, context: Context | None = None
    ) -> None:
        """Give a tool's labels to the `changed` pixels of a box, as one step."""
        provenance = np.where(changed, np.uint8(Provenance.TOOL), self.provenance[box])
        self._step(box, np.where(changed, labels, self.labels[box]), provenance, context)

    def replace(self, labels: np.ndarray, provenance: np.ndarray, context: Context) -> None:
        """Replace the whole mask, as one step."""
        if labels.shape != self._known.shape:
            raise ImageError("That mask was made for an image of another size.")
        box = bounds((labels != self.labels) | (provenance != self.provenance))
        self._step(box, labels[box], provenance[box], context)

    def swap(self, step: Step) -> None:
        """Undo a step, or redo one that was undone."""
        other = self._write(step.box, step.labels.array(), step.provenance.array(), step.context)
        step.labels, step.provenance, step.context = other.labels, other.provenance, other.context

    def count_objects_of(self, label: int) -> None:
        """Take the present numbers for objects of one class. This is not a step."""
        with self._lock:
            self.context = replace(self.context, instance_label=label)

    def make_room(self, label: int) -> None:
        """Widen the type of `labels` if it cannot hold this label."""
        if label > np.iinfo(self.labels.dtype).max:
            with self._lock:
                wider = np.promote_types(self.labels.dtype, np.min_scalar_type(label))
                self.labels = self.labels.astype(wider)
            self.array_replaced.emit()

    def notice_edits(self, box: Box | None = None) -> None:
        """Count as brushed whatever was written into `labels` directly, in a box or anywhere."""
        self._match_array()
        planes, within = (box[:-2], box[-2:]) if box else ((), ())
        for number in np.ravel(self._plane_numbers[planes]).tolist():
            region = (*self._planes[number], *within)
            if not np.array_equal(self.labels[region], self._known[region]):
                with self._lock:
                    self._match_array()
                    now = self.labels[region].copy()
                    self.provenance[region][now != self._known[region]] = Provenance.BRUSH
                    self._known[region] = now
                    self._unpacked.add(number)
                    self.revision += 1

    def packed(self) -> tuple[MaskState, Prediction | None]:
        """Return the mask as it is at one moment. Only changed planes are compressed anew."""
        self.notice_edits()
        # Most planes go one by one, so that the brush never waits for a whole volume.
        for number in sorted(self._unpacked)[:-1]:
            self._pack({number})
        context = self._pack(None)
        state = MaskState(self._packed_mask, self._packed_provenance, context.instance_label)
        return state, context.prediction

    def _pack(self, numbers: set[int] | None) -> Context:
        with self._lock:
            taken = set(self._unpacked) if numbers is None else numbers
            self._unpacked -= taken
            labels = {number: self._known[self._planes[number]].copy() for number in taken}
            provenance = {number: self.provenance[self._planes[number]].copy() for number in taken}
            context = self.context
        if taken:
            self._packed_mask = self._packed_mask.with_planes(labels)
            self._packed_provenance = self._packed_provenance.with_planes(provenance)
        return context

    def _match_array(self) -> None:
        """Allow for another array in `labels`, which the user can put there through the viewer."""
        with self._lock:
            if self.labels.shape != self._known.shape:
                raise StorageError(
                    "The mask layer no longer has its image's size, so it is not saved."
                )
            if not np.can_cast(self.labels.dtype, self._known.dtype):
                self._known = self._known.astype(np.result_type(self.labels, self._known))

    def _step(
        self, box: Box, labels: np.ndarray, provenance: np.ndarray, context: Context | None
    ) -> None:
        self.stepped.emit(self._write(box, labels, provenance, context or self.context))

    def _write(
        self, box: Box, labels: np.ndarray, provenance: np.ndarray, context: Context
    ) -> Step:
        self.make_room(int(labels.max(initial=0)))
        with self._lock:
            self.notice_edits(box)
            old_labels, old_provenance = self.labels[box], self.provenance[box]
            step = Step(
                box, _Compressed.of(old_labels), _Compressed.of(old_provenance), self.context
            )
            self.labels[box] = self._known[box] = labels
            self.provenance[box] = provenance
            self.context = context
            self._unpacked.update(np.ravel(self._plane_numbers[box[:-2]]).tolist())
            self.revision += 1
        return step


def empty_state(shape: Index) -> MaskState:
    """Return a mask in which nothing is marked, and nobody has decided anything."""
    return MaskState(PackedPlanes.zeros(shape), PackedPlanes.zeros(shape), 0)
