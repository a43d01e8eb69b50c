"""A mask for every case in some files and folders."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pmrseg.core.errors import ImageError
from pmrseg.core.files import PathLike, require_writable, write_atomically
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.inference.batch.executors import on_cluster, on_this_computer
from pmrseg.inference.batch.job import Order, Run, loaded
from pmrseg.io.export import check_format, possible_paths
from pmrseg.io.listing import list_cases
from pmrseg.models.library import find_model

_UNFINISHED = ".pmrseg-unfinished.json"


@dataclass
class Predicted:
    written: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one sentence for each case without a mask
    warnings: list[str] = field(default_factory=list)
    resumed: int = 0  # how many of those written are from a run that was stopped


def predict_files(
    model: PathLike,
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    format: str | None = None,
    instances: bool = False,
    axes: str | None = None,
    channel: int | None = None,
    object_size: float | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = ignore_progress,
) -> Predicted:
    """Write a mask into `out` for every case. If it is stopped, the same call goes on from there.

    `scheduler` is the address of a Dask cluster whose workers see the same files.
    """
    check_format(format)
    entry, out = find_model(model).for_objects_of(object_size), Path(out)
    order = Order(
        model=entry.name if entry.bundled else str(entry.path.absolute()), model_id=entry.card.id,
        object_size=object_size, format=format, instances=instances, axes=axes, channel=channel,
    )  # fmt: skip
    if not scheduler:
        loaded(order.model, order.model_id, device, object_size)  # so that it fails here
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    listing = list_cases(map(Path, paths), leave_out=out)
    if not listing.cases and not listing.problems:
        raise ImageError("There are no images to predict in that folder.")
    require_writable(out)

    asked = order.as_json() + json.dumps([os.path.abspath(path) for path in paths]).encode()
    note = out / _UNFINISHED
    if not (resuming := note.is_file() and note.read_bytes() == asked):
        write_atomically(note, asked)
    sources = {file.resolve() for case in listing.cases for file in case.files}
    targets = {p.resolve() for case in listing.cases for p in possible_paths(out, case, format)}
    # On a cluster, a worker may also die between writing a mask and saying so.
    since = note.stat().st_mtime_ns if resuming or scheduler else None
    run = Run(
        order,
        out.absolute() if scheduler else out,
        device,
        overwrite,
        frozenset(sources & targets),
        since,
    )
    spread = partial(on_cluster, address=scheduler) if scheduler else on_this_computer
    outcomes = spread(run, listing.cases, on_progress)
    note.unlink(missing_ok=True)
    return Predicted(
        [each.written for each in outcomes if each.written],
        listing.problems + [each.problem for each in outcomes if each.problem],
        [remark for each in outcomes for remark in each.remarks],
        sum(each.earlier for each in outcomes),
    )
