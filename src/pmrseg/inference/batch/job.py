"""What `pmrseg predict` is asked for, and doing that for one case."""

import functools
import threading
from dataclasses import dataclass
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError, ModelError, StorageError
from pmrseg.core.files import refuse_existing
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.core.record import Record
from pmrseg.inference.acceleration.device import pick_device
from pmrseg.inference.predictor import Model
from pmrseg.io.export import mask_path, possible_paths, refuse_source, write_mask
from pmrseg.io.reading import read_case
from pmrseg.models.library import caution_for, find_model
from pmrseg.models.weights import load_network

_loading = threading.Lock()


@dataclass(frozen=True)
class Outcome:
    written: Path | None = None
    earlier: bool = False  # by a run that was stopped
    problem: str = ""
    remarks: tuple[str, ...] = ()


class Order(Record):
    """All that decides a mask. It is small, as it travels to a cluster's workers."""

    model: str  # a bundled model's name, or else a whole path
    model_id: str
    object_size: float | None
    format: str | None
    instances: bool
    axes: str | None
    channel: int | None


@dataclass(frozen=True)
class Run:
    order: Order
    out: Path
    device: str
    overwrite: bool
    at_risk: frozenset[Path]  # the images that lie where a mask might go
    since_ns: int | None  # masks that are newer than this are this run's own

    def do(self, case: Case, on_progress: OnProgress = ignore_progress) -> Outcome:
        order = self.order
        try:
            if path := self._done(case):
                return Outcome(path, earlier=True)
            model = loaded(order.model, order.model_id, self.device, order.object_size)
            scan = read_case(case).read_as(order.axes, order.channel)
            path = mask_path(self.out, case, scan, order.format)
            refuse_source(path, self.at_risk)
            refuse_existing(path, self.overwrite)
            write_mask(
                path, model.segment(scan, on_progress, order.instances), scan, format=order.format,
                classes=model.card.classes, colours=model.card.colours, instances=order.instances,
                overwrite=self.overwrite,
            )  # fmt: skip
        except (ImageError, StorageError) as error:
            return Outcome(problem=case.about(str(error)))
        remarks = filter(None, (*scan.warnings, caution_for(scan, model.card)))
        return Outcome(path, remarks=tuple(map(case.about, remarks)))

    def _done(self, case: Case) -> Path | None:
        if self.since_ns is None:
            return None
        # An image that was changed or replaced since then needs a new mask.
        stats = [path.stat() for path in case.files if path.exists()]
        newest = max([self.since_ns, *(max(s.st_ctime_ns, s.st_mtime_ns) for s in stats)])
        paths = possible_paths(self.out, case, self.order.format)
        return next((p for p in paths if p.exists() and p.stat().st_mtime_ns > newest), None)


def loaded(model: str, model_id: str, device: str, object_size: float | None) -> Model:
    """Once for each process. The id is there because a deleted model's name may come back."""
    with _loading:
        return _load(model, model_id, device, object_size)


@functools.lru_cache(maxsize=2)
def _load(model: str, model_id: str, device: str, object_size: float | None) -> Model:
    entry = find_model(model).for_objects_of(object_size)
    if entry.card.id != model_id:
        raise ModelError(f"{entry.name} is no longer the model that was asked for.")
    return Model(load_network(entry), entry.card, pick_device(device))
