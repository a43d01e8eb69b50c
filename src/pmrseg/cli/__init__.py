"""The `pmrseg` command. See docs/command-line.md.

Each command imports what it needs, so that `--help` answers at once.
"""

import io
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import pmrseg
from pmrseg.cli.comparison import comparison_as_json, comparison_as_text
from pmrseg.cli.terminal import (
    finish,
    finish_with,
    mask_options,
    plain_errors,
    report,
    stopped_by_ctrl_c,
    working,
)
from pmrseg.io.masks.formats import FORMATS

app = typer.Typer(
    help="Segment medical images. Research software, not a certified medical device.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


# Typer does not look into `type` aliases.
Model = Annotated[str, Option(help="A model's name, or a .safetensors file.")]
Images = Annotated[Path, Option(help="A folder of images.")]
Masks = Annotated[Path, Option(help="A folder of masks, named after their images.")]
ModelOut = Annotated[Path, Option(help="The .safetensors file to write.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
ObjectSize = Annotated[
    float | None, Option(help="For nuclei: a typical one's width in pixels, if it is unusual.")
]
PixelMm = Annotated[
    float | None, Option(help="A pixel's width, for images whose files do not give it.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
ClassNames = Annotated[str, Option(help="Names for labels 1, 2, ..., with commas between them.")]
FieldPx = Annotated[
    int | None, Option(min=16, max=8192, help="Resize each image's longer side to this.")
]
Intensity = Annotated[
    Literal["standard", "range", "clahe", "relative", "hounsfield"],
    Option(help="How grey values are scaled."),
]
Framing = Annotated[
    Literal["whole", "trimmed", "square"],
    Option(help="Leave out flat margins; and squash what is left into a square."),
]
LabelKind = Annotated[
    Literal["classes", "instances"] | None, Option(help="What the masks' numbers are.")
]
Values = Annotated[
    list[str] | None,
    Option(
        metavar="VALUE=MEANING",
        help="What a number, a colour (#ff0000) or a segment in the masks is: a class's name, "
        "background or ignore. Repeat it for each.",
    ),
]
Edges = Annotated[
    Literal["soft", "hard"] | None, Option(help="Whether the masks were resized or smoothed.")
]


@app.callback()
def _start() -> None:
    # On Windows a redirected stream has a code page, which cannot hold every file's name.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@app.command()
def models() -> None:
    """List the models."""
    with plain_errors():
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
        Literal[*FORMATS] | None,  # type: ignore[valid-type]
        Option(help="By default png for a picture, nrrd for an NRRD, and otherwise nifti."),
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
    with working("Predicting") as on_progress:
        result = pmrseg.predict_files(
            model, inputs, out, format=format, axes=axes, channel=channel, object_size=object_size,
            instances=instances, device=device, scheduler=scheduler, overwrite=overwrite,
            on_progress=on_progress,
        )  # fmt: skip
    summary = f"Masks written to {out}: {len(result.written)}"
    if result.resumed:
        summary += f", of which {result.resumed} before the run was stopped"
    print(summary)
    finish(result.warnings, result.problems)


@app.command()
def evaluate(
    model: Model,
    images: Images,
    masks: Masks,
    as_json: Annotated[bool, Option("--json", help="Print every case's scores as JSON.")] = False,
    object_size: ObjectSize = None,
    labels: LabelKind = None,
    value: Values = None,
    edges: Edges = None,
    device: Device = "auto",
) -> None:
    """Score a model against known masks."""
    with working("Scoring") as on_progress:
        result = pmrseg.evaluate(
            model, images, masks, object_size=object_size,
            labels=mask_options(labels, value, edges),
            device=device, on_progress=on_progress,
        )  # fmt: skip
    mean = asdict(result.mean)
    if as_json:
        details = {
            "images": len(result.cases),
            "labels": result.dataset.interpretation.kind,
            "classes": {label: asdict(scores) for label, scores in result.classes.items()},
            "cases": {name: asdict(scores) for name, scores in result.cases.items()},
            "unpaired": result.dataset.unpaired,
            "problems": result.dataset.problems,
        }
        print(json.dumps(mean | details, indent=2))
    else:
        print(f"Means over {len(result.cases)} images:")
        for name in ("Dice", "IoU", "Accuracy", "AUC", "Precision", "Recall"):
            score = mean[name.lower()]
            print(f"  {name:<10}", "undefined" if score is None else f"{score:.4f}")
    finish_with(result.dataset)


@app.command()
def measure(
    images: Annotated[Path, Option(help="An image, or a folder of images.")],
    out: Annotated[Path, Option(help="The folder for the two tables and the report.")],
    masks: Annotated[
        Path | None, Option(help="A folder of masks. By default, those made in the panel.")
    ] = None,
    classes: ClassNames = "",
    labels: LabelKind = None,
    value: Values = None,
    edges: Edges = None,
    pixel_mm: PixelMm = None,
    anonymous: Annotated[
        bool, Option("--anonymous", help="Number the cases in place of their names.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Measure each class and each object."""
    with working("Measuring") as on_progress:
        study = pmrseg.measure_files(
            images, out, masks=masks, classes=classes.split(",") if classes else (),
            labels=mask_options(labels, value, edges),
            pixel_mm=pixel_mm, anonymous=anonymous, overwrite=overwrite, on_progress=on_progress,
        )  # fmt: skip
    print(f"Cases measured into {out}: {len(study.sheets)}")
    finish(study.remarks, study.problems)


@app.command()
def compare(
    images: Annotated[Path, Option(help="An image, or a folder of images.")],
    masks: Annotated[list[Path], Option(help="A folder of masks. Give this option twice.")],
    as_json: Annotated[bool, Option("--json", help="Print every case's figures as JSON.")] = False,
    tolerance: Annotated[float, Option(help="For the surface Dice, in mm.")] = 1.0,
    classes: ClassNames = "",
    labels: LabelKind = None,
    value: Values = None,
    edges: Edges = None,
    pixel_mm: PixelMm = None,
) -> None:
    """Find how well two sets of masks agree, such as two readers'."""
    if len(masks) != 2:
        raise typer.BadParameter("give it twice, once for each folder.", param_hint="--masks")
    with working("Comparing") as on_progress:
        found = pmrseg.compare(
            images, masks[0], masks[1], tolerance=tolerance, pixel_mm=pixel_mm,
            labels=mask_options(labels, value, edges),
            classes=classes.split(",") if classes else (), on_progress=on_progress,
        )  # fmt: skip
    print(comparison_as_json(found, tolerance) if as_json else comparison_as_text(found, tolerance))
    finish(found.remarks, found.problems)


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
    labels: LabelKind = None,
    value: Values = None,
    edges: Edges = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Train a model further on your own images and masks, and say whether it got better."""
    with working("Training") as on_progress, stopped_by_ctrl_c(on_progress) as watch:
        trained = pmrseg.finetune(
            model, images, masks, out, seconds=seconds, object_size=object_size,
            labels=mask_options(labels, value, edges),
            classes=classes.split(",") if classes else (), regions=regions,
            device=device, overwrite=overwrite, on_progress=watch,
        )  # fmt: skip
    report(trained)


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
    field_px: FieldPx = None,
    intensity: Intensity = "standard",
    framing: Framing = "whole",
    checkpoint: Annotated[Path | None, Option(help="Save here, and resume from here.")] = None,
    labels: LabelKind = None,
    value: Values = None,
    edges: Edges = None,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Train a new model from nothing."""
    from pmrseg.models.card import Preprocessing
    from pmrseg.training.options import PRESETS

    with working("Training") as on_progress:
        trained = pmrseg.train(
            net, images, masks, out, seconds=seconds, options=PRESETS[preset],
            layers=layers, branches=branches, width=width, patch=patch,
            preprocessing=Preprocessing(field_px=field_px, intensity=intensity, framing=framing),
            checkpoint=checkpoint,
            labels=mask_options(labels, value, edges),
            device=device, overwrite=overwrite, on_progress=on_progress,
        )  # fmt: skip
    report(trained)


@app.command()
def export(
    model: Model,
    out: Annotated[Path, Option(help="A file: .onnx, .zip for bioimage.io, or .safetensors.")],
    object_size: ObjectSize = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model for other tools to run."""
    with plain_errors():
        pmrseg.export(model, out, object_size=object_size, overwrite=overwrite)
    print(f"Wrote {out}.")


@app.command("import")
def import_weights(
    weights: Annotated[Path, typer.Argument(help="A state dict of PMRNet or PolyResNet.")],
    out: ModelOut,
    classes: ClassNames = "",
    field_px: FieldPx = None,
    intensity: Intensity = "standard",
    framing: Framing = "whole",
    overwrite: Overwrite = False,
) -> None:
    """Make a model of plain PyTorch weights. Say how their training images were prepared."""
    from pmrseg.models.card import Preprocessing

    with plain_errors():
        pmrseg.import_weights(
            weights, out, classes=classes.split(",") if classes else (), overwrite=overwrite,
            preprocessing=Preprocessing(field_px=field_px, intensity=intensity, framing=framing),
        )  # fmt: skip
    print(f"Wrote {out}.")


@app.command()
def doctor() -> None:
    """Print the versions and devices, and what is wrong."""
    from pmrseg.cli.doctor import examine

    wrong = 0
    for finding in examine():
        text = f"WRONG: {finding.text}" if finding.wrong else finding.text
        print(f"{finding.subject + ':':<15}{text}", flush=True)
        wrong += finding.wrong
    print(f"Problems: {wrong}." if wrong else "Nothing is wrong.")
    raise typer.Exit(bool(wrong))
