"""A batch job: what `pmrseg predict` is asked for, and doing that for one case."""

import functools
import threading
from dataclasses import dataclass
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.errors import ModelError, collecting
from pmrseg.core.files import FileSet, refuse_existing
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
    """What came of one case: a mask's file, or a sentence about why there is none."""

    written: Path | None = None
    earlier: bool = False  # by a run that was stopped
    problem: str = ""
    remarks: tuple[str, ...] = ()


class MaskSettings(Record):
    """All that decides a mask. It is small, as it travels to a cluster's workers."""

    model: str  # a bundled model's name, or else a whole path
    model_id: str
    object_size: float | None
    format: str | None
    instances: bool
    axes: str | None
    channel: int | None


@dataclass(frozen=True)
class BatchJob:
    """One run over many cases. An executor calls `predict` for each."""

    settings: MaskSettings
    out: Path
    device: str
    overwrite: bool
    at_risk: frozenset[Path]  # the images that lie where a mask might go
    since_ns: int | None  # masks that are newer than this are this run's own

    def load_model(self) -> Model:
        """Give the job's model, which each process loads once."""
        settings = self.settings
        return loaded(settings.model, settings.model_id, self.device, settings.object_size)

    def predict(self, case: Case, on_progress: OnProgress = ignore_progress) -> Outcome:
        """Write one case's mask. Whatever goes wrong with the case is told in the outcome."""
        model = self.load_model()  # without it no case can be done, so its errors end the batch
        problems: list[str] = []
        with collecting(problems, case.about):
            earlier = self._earlier_mask(case)
            if earlier:
                return Outcome(earlier, earlier=True)
            return self._write_mask(case, model, on_progress)
        return Outcome(problem=problems[0])

    def _write_mask(self, case: Case, model: Model, on_progress: OnProgress) -> Outcome:
        settings = self.settings
        scan = read_case(case).read_as(settings.axes, settings.channel)
        path = mask_path(self.out, case, scan, settings.format)
        refuse_source(path, FileSet(self.at_risk))
        refuse_existing(path, self.overwrite)
        remarks = [*scan.warnings, caution_for(scan, model.card)]
        remarks += write_mask(
            path,
            model.segment(scan, on_progress, settings.instances),
            scan,
            format=settings.format,
            classes=model.card.classes,
            colours=model.card.colours,
            instances=settings.instances,
            overwrite=self.overwrite,
        )
        return Outcome(path, remarks=tuple(case.about(remark) for remark in remarks if remark))

    def _earlier_mask(self, case: Case) -> Path | None:
        if self.since_ns is None:
            return None
        # An image that was changed or replaced since then needs a new mask.
        newest = self.since_ns
        for file in case.files:
            if file.exists():
                newest = max(newest, file.stat().st_ctime_ns, file.stat().st_mtime_ns)
        for path in possible_paths(self.out, case, self.settings.format):
            if path.exists() and path.stat().st_mtime_ns > newest:
                return path
        return None


def loaded(model: str, model_id: str, device: str, object_size: float | None) -> Model:
    """Load a model once for each process. The id is there as a deleted name may come back."""
    with _loading:
        return _load(model, model_id, device, object_size)


@functools.lru_cache(maxsize=2)
def _load(model: str, model_id: str, device: str, object_size: float | None) -> Model:
    entry = find_model(model).for_objects_of(object_size)
    if entry.card.id != model_id:
        raise ModelError(f"{entry.name} is no longer the model that was asked for.")
    return Model(load_network(entry), entry.card, pick_device(device))
