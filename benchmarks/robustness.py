"""The bundled models on changed images: python benchmarks/robustness.py [TASK...] [--split S]

It reports on the test splits. Make any choice with `--split train`.
"""

import sys
from pathlib import Path

import numpy as np
import typer
from data import SHARED, dataset
from variations import CT, PHOTOGRAPHS, resized

import pmrseg
from pmrseg.imaging.intensity import is_bright_field, lit_field
from pmrseg.models.library import caution_for

sys.path.append(str(Path(__file__).parents[1] / "recipes"))
from close_ups import lesion_free

SETS = {
    "vessels": "drive",
    "nuclei": "dsb2018",
    "skin": "isic2017",
    "lungs": "lung_ct",
    "polyps": "kvasir_seg",
}
MOST_IMAGES = 120


def pairs_of(task, split):
    examples = list(dataset(SETS[task], split).examples())
    return [(each.picture, each.labels) for each in examples[:: -(-len(examples) // MOST_IMAGES)]]


def found(model, picture):
    return model.segment(pmrseg.Scan.from_array(picture)) > 0


def dice(model, pairs):
    masks = ((found(model, picture), mask > 0) for picture, mask in pairs)
    return f"{np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in masks]):.3f}"


def marked(model, pictures):
    shares = [found(model, picture).mean() for picture in pictures]
    return f"{np.mean(shares):.2%} marked; over 1% in {np.mean(np.array(shares) > 0.01):.0%}"


def kind_of(picture):
    values = np.atleast_3d(picture).reshape(picture.shape[0] * picture.shape[1], -1).T
    if not is_bright_field(values):
        return "fluorescence"
    return "stained" if np.ptp(values, axis=0).any() else "grey bright field"


def rows(task, name, pairs):
    model = pmrseg.load_model(name)
    yield "as published", dice(model, pairs)
    for title, change in {"nuclei": {}, "lungs": CT}.get(task, PHOTOGRAPHS).items():
        yield title, dice(model, (change(*pair) for pair in pairs))
    if task == "vessels":
        outside = [found(model, p)[~lit_field(p.max(2))].mean() for p, _ in pairs]
        yield "outside the field", f"{np.mean(outside):.3%} marked"
    if task == "nuclei":
        for kind in ("fluorescence", "stained", "grey bright field"):
            chosen = [pair for pair in pairs if kind_of(pair[0]) == kind]
            yield f"{kind}, {len(chosen)} images", dice(model, chosen)
        larger = [resized(4)(*pair) for pair in pairs[::6]]
        told = pmrseg.load_model(name, object_size=4 * model.card.object_px)
        yield "every sixth image", dice(model, pairs[::6])
        yield "those at 4x", dice(model, larger)
        yield "those at 4x, with the object size", dice(told, larger)
    if task == "lungs":
        head = pmrseg.read_image(SHARED / "formats/dicom/ct_jpeg2000.dcm")
        yield "a head CT", marked(model, [head.picture()])
    if task in ("skin", "polyps"):
        rng = np.random.default_rng(0)
        crops = []
        for picture, mask in pairs:
            box = lesion_free(mask > 0, rng)
            if box:
                crops.append(picture[box])
        yield f"{len(crops)} crops with no lesion", marked(model, crops)


def main(tasks: list[str] = typer.Argument(None), split: str = "test") -> None:  # noqa: B008
    images = {task: pairs_of(task, split) for task in SETS}
    for task in tasks or SETS:
        names = [f"{kind}-{task}" for kind in ("pmrnet", "polyresnet")]
        print(f"\n{task}, {len(images[task])} images | {' | '.join(names)}")
        for one, other in zip(*(rows(task, name, images[task]) for name in names), strict=True):
            print(*one, other[1], sep=" | ", flush=True)
        card = pmrseg.load_model(names[0]).card
        for kind, pairs in images.items():
            cautions = [bool(caution_for(pmrseg.Scan.from_array(p), card)) for p, _ in pairs]
            print(f"caution on {kind} images | {np.mean(cautions):.0%}")


typer.run(main)
