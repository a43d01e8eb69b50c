"""Writing a mask for every case in some files and folders."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pmrseg.core.case import Case
from pmrseg.core.errors import ImageError
from pmrseg.core.files import FileSet, PathLike, require_writable, write_atomically
from pmrseg.core.progress import OnProgress, ignore_progress
from pmrseg.inference.batch.executors import on_cluster, on_this_computer
from pmrseg.inference.batch.job import BatchJob, MaskSettings, loaded
from pmrseg.io.export import check_format, possible_paths
from pmrseg.io.listing import list_cases
from pmrseg.models.library import find_model

_UNFINISHED = ".pmrseg-unfinished.json"  # says what a run was asked for, until it ends


@dataclass
class Predicted:
    """The result of `predict_files`.

    Attributes
    ----------
    written : list of Path
        The masks' files.
    problems : list of str
        One sentence for each case that got no mask.
    warnings : list of str
        Remarks about cases that got one, such as the caution.
    resumed : int
        How many of the masks are from an earlier run that was stopped.
    """

    written: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    resumed: int = 0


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
    """Write a mask for every image, series and volume in some files and folders.

    A case that fails does not end the run. If the run is stopped, the same call goes on from there.

    Parameters
    ----------
    model : str or path
        A model's name, or its file.
    inputs : path or iterable of paths
        Image files, and folders that are searched with their sub-folders.
    out : path
        The folder for the masks.
    format : str, optional
        The masks' format, as for `write_mask`. By default it follows each image's.
    instances : bool, optional
        Give each object a number of its own.
    axes : str, optional
        What the images' axes mean, as in "CYX", where the files leave room for doubt.
    channel : int, optional
        The channel that the model sees, counted from 0.
    object_size : float, optional
        How many pixels wide a typical object is, if that is unlike the model's own.
    device : {"auto", "cpu", "cuda", "mps"}, optional
        Where the network runs.
    scheduler : str, optional
        The address of a Dask cluster whose workers see the same files.
    overwrite : bool, optional
        Replace masks that exist. An image is never replaced.
    on_progress : callable, optional
        It is given a `Progress` now and then, and may raise `Cancelled`.

    Returns
    -------
    Predicted
        The files that were written, and a sentence for each case that failed.
    """
    check_format(format)
    entry, out = find_model(model).for_objects_of(object_size), Path(out)
    settings = MaskSettings(
        model=entry.name if entry.bundled else str(entry.path.absolute()),
        model_id=entry.card.id,
        object_size=object_size,
        format=format,
        instances=instances,
        axes=axes,
        channel=channel,
    )
    if not scheduler:
        loaded(settings.model, settings.model_id, device, object_size)  # so that it fails here
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    listing = list_cases(map(Path, paths), leave_out=out)
    if not listing.cases and not listing.problems:
        raise ImageError("There are no images to predict in that folder.")
    require_writable(out)

    asked = settings.as_json() + json.dumps([os.path.abspath(path) for path in paths]).encode()
    note = out / _UNFINISHED
    resuming = note.is_file() and note.read_bytes() == asked
    if not resuming:
        write_atomically(note, asked)
    job = BatchJob(
        settings,
        out.absolute() if scheduler else out,
        device,
        overwrite,
        _images_at_risk(listing.cases, out, format),
        # On a cluster, a worker may also die between writing a mask and saying so.
        since_ns=note.stat().st_mtime_ns if resuming or scheduler else None,
    )
    if scheduler:
        outcomes = on_cluster(job, listing.cases, on_progress, scheduler)
    else:
        outcomes = on_this_computer(job, listing.cases, on_progress)
    note.unlink(missing_ok=True)
    return Predicted(
        [each.written for each in outcomes if each.written],
        listing.problems + [each.problem for each in outcomes if each.problem],
        [remark for each in outcomes for remark in each.remarks],
        sum(each.earlier for each in outcomes),
    )


def _images_at_risk(cases: Sequence[Case], out: Path, format: str | None) -> frozenset[Path]:
    """Find the images that are the very file where some mask might go, under whatever name."""
    targets = FileSet(path for case in cases for path in possible_paths(out, case, format))
    return frozenset(file.resolve() for case in cases for file in case.files if file in targets)
