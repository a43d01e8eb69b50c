"""Click to fix, separate nuclei and the worklist's order, on test splits.

python benchmarks/correcting.py. Clicks are simulated: each in the middle of the largest error.
"""

import statistics
import time

import numpy as np
from data import dataset
from timing import machine

import pmrseg
from pmrseg.core.probabilities import labels_at, uncertainty_of
from pmrseg.interactive.clicks import simulated_click

MOST_CLICKS, GOAL = 10, 0.9
KINDS = ("pmrnet", "polyresnet")


def dice(found: np.ndarray, wanted: np.ndarray) -> float:
    return 2 * (found & wanted).sum() / (found.sum() + wanted.sum())


def clicking(name: str, model_name: str | None) -> None:
    model, after_three, starts, needed, seconds = (
        model_name and pmrseg.load_model(model_name),
        [],
        [],
        [],
        [],
    )
    for _, scan, truth in dataset(name, "test"):
        wanted, clicks = truth > 0, []
        mask = model.segment(scan) if model else np.zeros(truth.shape, np.uint8)
        scores = [dice(mask > 0, wanted)]
        while len(clicks) < (3 if max(scores) >= GOAL else MOST_CLICKS):
            if (click := simulated_click(mask > 0, wanted)) is None:
                break
            clicks.append(click)
            start = time.perf_counter()
            mask = pmrseg.refine(scan, mask, clicks)
            seconds.append(time.perf_counter() - start)
            scores.append(dice(mask > 0, wanted))
        starts.append(scores[0])
        after_three.append(scores[:4][-1])
        needed.append(next((n for n, score in enumerate(scores) if score >= GOAL), np.inf))
    print(
        f"{name} from {model_name or 'an empty mask'}: Dice {np.mean(starts):.3f}, after three "
        f"clicks {np.mean(after_three):.3f}; {np.minimum(needed, MOST_CLICKS).mean():.2f} clicks "
        f"to {GOAL}, not reached in {MOST_CLICKS} for {np.isinf(needed).mean():.1%}; "
        f"{1000 * statistics.median(seconds):.0f} ms a click"
    )


def matches(found: np.ndarray, wanted: np.ndarray) -> tuple[int, int]:
    """Objects that are paired at an IoU over 0.5, and all the objects in both masks."""
    one, other = (np.unique(each, return_inverse=True)[1].ravel() for each in (found, wanted))
    shared = np.zeros((one.max() + 1, other.max() + 1))
    np.add.at(shared, (one, other), 1)
    iou = (shared / (shared.sum(0) + shared.sum(1)[:, None] - shared))[1:, 1:]
    return int((iou > 0.5).sum()), sum(iou.shape)


def separating(model_name: str) -> None:
    model = pmrseg.load_model(model_name)
    rows = dataset("dsb2018", "test")
    paired, objects = np.transpose(
        [matches(model.segment(s, instances=True), m) for _, s, m in rows]
    )
    print(
        f"dsb2018 with {model_name}: object F1 {np.mean(2 * paired / objects):.3f} as a mean over "
        f"images, {2 * paired.sum() / objects.sum():.3f} over all objects"
    )


def ordering(model_name: str) -> None:
    model, doubts, scores = pmrseg.load_model(model_name), [], []
    for _, scan, truth in dataset("isic2017", "test"):
        doubts.append(uncertainty_of(probabilities := model.probabilities(scan)))
        scores.append(dice(labels_at(probabilities) > 0, truth > 0))
    fifth = round(len(scores) / 5)
    found = np.intersect1d(np.argsort(doubts)[-fifth:], np.argsort(scores)[:fifth])
    print(
        f"isic2017 with {model_name}: the first fifth holds {len(found) / fifth:.0%} of the worst"
    )


if __name__ == "__main__":
    print(machine())
    for kind in KINDS:
        separating(f"{kind}-nuclei")
        ordering(f"{kind}-skin")
    for name, task in (("kvasir_seg", "polyps"), ("cvc_clinicdb", "polyps"), ("isic2017", "skin")):
        for kind in KINDS:
            clicking(name, f"{kind}-{task}")
    clicking("drishti_gs", None)
