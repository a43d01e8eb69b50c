"""The `pmrseg` command. See docs/command-line.md.

Each command imports what it needs, so that `--help` answers at once.
"""

import json
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

import pmrseg

if TYPE_CHECKING:
    from pmrseg.api import Trained
    from pmrseg.core.progress import OnProgress, Progress
    from pmrseg.formats.dataset import Dataset

app = typer.Typer(
    help="Segment medical images. Research software, not a certified medical device.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_LOG_SECONDS = 10

Model = Annotated[str, Option(help="A model's name, or a .safetensors file.")]
Images = Annotated[Path, Option(help="A folder of images.")]
Masks = Annotated[Path, Option(help="A folder of masks, named after their images.")]
ModelOut = Annotated[Path, Option(help="The .safetensors file to write.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
ObjectSize = Annotated[
    float | None, Option(help="For nuclei: a typical one's width in pixels, if it is unusual.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
ClassNames = Annotated[str, Option(help="Names for labels 1, 2, ..., with commas between them.")]
Labels = Annotated[
    Literal["classes", "instances"] | None, Option(help="What the masks' numbers are.")
]


@app.command()
def models() -> None:
    """List the models."""
    with _plain_errors():
        for model in pmrseg.list_models():
            print(model.name)
            for heading, text in model.card.describe():
                print(f"  {heading}: {text}")


@app.command()
def predict(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Files or folders.")],
    model: Model,
    out: Annotated[Path, Option(help="The folder for the masks.")],
    format: Annotated[
        Literal["png", "tiff", "nifti", "dicom-seg", "overlay"] | None,
        Option(help="By default png for a picture, and nifti for a volume."),
    ] = None,
    instances: Annotated[
        bool, Option("--instances", help="Part touching objects, and number each.")
    ] = False,
    channel: Annotated[int | None, Option(help="Use one channel, counted from 0.")] = None,
    axes: Annotated[str | None, Option(help="What the axes are, as in ZYX or CYX.")] = None,
    object_size: ObjectSize = None,
    device: Device = "auto",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread the cases over this Dask cluster.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a mask for each image. If it is stopped, the same command goes on from there."""
    with _working("Predicting") as on_progress:
        result = pmrseg.predict_files(
            model, inputs, out, format=format, axes=axes, channel=channel, object_size=object_size,
            instances=instances, device=device, scheduler=scheduler, overwrite=overwrite,
            on_progress=on_progress,
        )  # fmt: skip
    earlier = f", of which {result.resumed} before the run was stopped" * bool(result.resumed)
    print(f"Masks written to {out}: {len(result.written)}{earlier}")
    _finish(result.warnings, result.problems)


@app.command()
def evaluate(
    model: Model,
    images: Images,
    masks: Masks,
    as_json: Annotated[bool, Option("--json", help="Print every case's scores as JSON.")] = False,
    object_size: ObjectSize = None,
    labels: Labels = None,
    device: Device = "auto",
) -> None:
    """Score a model against known masks."""
    with _working("Scoring") as on_progress:
        result = pmrseg.evaluate(
            model, images, masks, labels=labels, object_size=object_size,
            device=device, on_progress=on_progress,
        )  # fmt: skip
    mean = asdict(result.mean)
    if as_json:
        details = {
            "images": len(result.cases),
            "labels": result.dataset.scheme.kind,
            "classes": {label: asdict(scores) for label, scores in result.classes.items()},
            "cases": {name: asdict(scores) for name, scores in result.cases.items()},
            "unpaired": result.dataset.unpaired,
            "problems": result.dataset.problems,
        }
        print(json.dumps(mean | details, indent=2))
    else:
        print(f"Means over {len(result.cases)} images:")
        for name in ("Dice", "IoU", "Accuracy", "AUC", "Precision", "Recall"):
            value = mean[name.lower()]
            print(f"  {name:<10}", "undefined" if value is None else f"{value:.4f}")
    _finish_with(result.dataset)


@app.command()
def measure(
    images: Annotated[Path, Option(help="An image, or a folder of images.")],
    out: Annotated[Path, Option(help="The folder for the two tables and the report.")],
    masks: Annotated[
        Path | None, Option(help="A folder of masks. By default, those made in the panel.")
    ] = None,
    classes: ClassNames = "",
    labels: Labels = None,
    pixel_mm: Annotated[
        float | None, Option(help="A pixel's width, for images whose files do not give it.")
    ] = None,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Number the cases in place of their names.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Measure each class and each object."""
    with _working("Measuring") as on_progress:
        study = pmrseg.measure_files(
            images, out, masks=masks, classes=classes.split(",") if classes else (), labels=labels,
            pixel_mm=pixel_mm, anonymous=anonymous, overwrite=overwrite, on_progress=on_progress,
        )  # fmt: skip
    print(f"Cases measured into {out}: {len(study.sheets)}")
    _finish(study.remarks, study.problems)


@app.command()
def finetune(
    model: Model,
    images: Images,
    masks: Masks,
    out: ModelOut,
    seconds: Annotated[float, Option(help="How long to train for.")] = 60,
    classes: ClassNames = "",
    regions: Annotated[
        Path | None, Option(help="A folder of masks that mark the part of an image to learn from.")
    ] = None,
    object_size: ObjectSize = None,
    labels: Labels = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Train a model further on your own images and masks, and say whether it got better."""
    with _working("Training") as on_progress, _stopped_by_ctrl_c(on_progress) as watch:
        trained = pmrseg.finetune(
            model, images, masks, out, seconds=seconds, labels=labels, object_size=object_size,
            classes=classes.split(",") if classes else (), regions=regions,
            device=device, overwrite=overwrite, on_progress=watch,
        )  # fmt: skip
    _report(trained)


@app.command()
def train(
    net: Annotated[Literal["pmrnet", "polyresnet"], Option(help="Which network.")],
    images: Images,
    masks: Masks,
    out: ModelOut,
    preset: Annotated[
        Literal["fast", "pmrnet-paper", "polyresnet-paper"],
        Option(help="The loss, schedule and augmentation."),
    ] = "fast",
    seconds: Annotated[float | None, Option(help="How long; by default the preset says.")] = None,
    layers: Annotated[int | None, Option(help="By default 4 (pmrnet) or 5.")] = None,
    branches: Annotated[int | None, Option(help="For pmrnet; by default 3.")] = None,
    width: Annotated[int | None, Option(help="By default 8; the papers' is 32.")] = None,
    patch: Annotated[int | None, Option(help="Read squares of this side as one pixel.")] = None,
    field_px: Annotated[
        int | None, Option(min=16, max=8192, help="Resize each image's longer side to this.")
    ] = None,
    intensity: Annotated[
        Literal["standard", "range", "clahe", "relative", "hounsfield"],
        Option(help="How grey values are scaled."),
    ] = "standard",
    framing: Annotated[
        Literal["whole", "trimmed", "square"],
        Option(help="Leave out flat margins; and squash what is left into a square."),
    ] = "whole",
    checkpoint: Annotated[Path | None, Option(help="Save here, and resume from here.")] = None,
    labels: Labels = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Train a new model from nothing."""
    from pmrseg.core.card import Preprocessing
    from pmrseg.core.options import PRESETS

    with _working("Training") as on_progress:
        trained = pmrseg.train(
            net, images, masks, out, seconds=seconds, options=PRESETS[preset],
            layers=layers, branches=branches, width=width, patch=patch,
            preprocessing=Preprocessing(field_px=field_px, intensity=intensity, framing=framing),
            checkpoint=checkpoint, labels=labels,
            device=device, overwrite=overwrite, on_progress=on_progress,
        )  # fmt: skip
    _report(trained)


@contextmanager
def _plain_errors() -> Iterator[None]:
    from pmrseg.core.errors import sentence

    try:
        yield
    except Exception as error:
        print(sentence(error), file=sys.stderr)
        raise typer.Exit(1) from None


@contextmanager
def _working(label: str) -> Iterator["OnProgress"]:
    """A progress bar in a terminal, and otherwise a line now and then, as for a log."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task, due = bar.add_task(label, total=1), time.monotonic() + _LOG_SECONDS

    def show(progress: "Progress") -> None:
        nonlocal due
        bar.update(task, completed=progress.fraction)
        if bar.disable and time.monotonic() > due:
            print(f"{label}: {progress.fraction:.0%}", file=sys.stderr, flush=True)
            due = time.monotonic() + _LOG_SECONDS

    with _plain_errors(), bar:
        yield show


@contextmanager
def _stopped_by_ctrl_c(on_progress: "OnProgress") -> Iterator["OnProgress"]:
    """Once training has begun, the first Ctrl+C keeps its best result so far."""
    usual, began, stopped = signal.getsignal(signal.SIGINT), False, threading.Event()

    def stop(*_: object) -> None:
        stopped.set()
        signal.signal(signal.SIGINT, usual)

    def watch(progress: "Progress") -> None:
        nonlocal began
        on_progress(progress)
        if stopped.is_set():
            raise pmrseg.Stopped
        if not began and (began := progress.loss is not None):
            signal.signal(signal.SIGINT, stop)

    try:
        yield watch
    finally:
        signal.signal(signal.SIGINT, usual)


def _report(trained: "Trained") -> None:
    verdict = trained.verdict
    print(f"Wrote {trained.path}, trained on {trained.card.training_data[-1].images} images.")
    if verdict:
        print(verdict.describe())
        for score in verdict.worst_first():
            print(f"  {score.old:.3f} -> {score.new:.3f}  {score.case.name}")
    _finish_with(trained.dataset)


def _finish_with(dataset: "Dataset") -> None:
    _finish([dataset.scheme.describe(), *dataset.unpaired], dataset.problems)


def _finish(remarks: Sequence[str], problems: Sequence[str]) -> None:
    for line in (*remarks, *problems):
        print(line, file=sys.stderr)
    if problems:
        raise typer.Exit(1)
