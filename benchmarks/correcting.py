"""Separating nuclei, the worklist's order and click to fix, on the test splits.

python benchmarks/correcting.py [nuclei] [order] [clicks]

The clicks are simulated: each is in the middle of the largest error.
"""

import statistics
import sys
import time

import numpy as np
from data import dataset
from timing import machine

import pmrseg
from pmrseg.core.probabilities import labels_at, uncertainty_of
from pmrseg.interactive.clicks import simulated_click

MOST_CLICKS, GOAL = 10, 0.9
NETWORKS = ("pmrnet", "polyresnet")
CLICKED_SETS = {"kvasir_seg": "polyps", "cvc_clinicdb": "polyps", "isic2017": "skin"}


def dice(found: np.ndarray, wanted: np.ndarray) -> float:
    return 2 * (found & wanted).sum() / (found.sum() + wanted.sum())


def score_clicks(name: str, model_name: str | None) -> None:
    """Click on a model's masks, or on empty ones, at least three times and until the goal."""
    model = pmrseg.load_model(model_name) if model_name else None
    before, after_three, needed, seconds = [], [], [], []
    for _, scan, truth in dataset(name, "test"):
        wanted, clicks = truth > 0, []
        mask = model.segment(scan) if model else np.zeros(truth.shape, np.uint8)
        scores = [dice(mask > 0, wanted)]
        while len(clicks) < (3 if max(scores) >= GOAL else MOST_CLICKS):
            click = simulated_click(mask > 0, wanted)
            if click is None:
                break
            clicks.append(click)
            start = time.perf_counter()
            mask = pmrseg.refine(scan, mask, clicks)
            seconds.append(time.perf_counter() - start)
            scores.append(dice(mask > 0, wanted))
        before.append(scores[0])
        after_three.append(scores[:4][-1])
        needed.append(next((n for n, score in enumerate(scores) if score >= GOAL), np.inf))
    print(
        f"{name} from {model_name or 'an empty mask'}: Dice {np.mean(before):.3f}, after three "
        f"clicks {np.mean(after_three):.3f}; {np.minimum(needed, MOST_CLICKS).mean():.2f} clicks "
        f"to {GOAL}, not reached in {MOST_CLICKS} for {np.isinf(needed).mean():.1%}; "
        f"{1000 * statistics.median(seconds):.0f} ms a click"
    )


def matches(found: np.ndarray, wanted: np.ndarray) -> tuple[int, int]:
    """Count the pairs of objects whose IoU is over 0.5, and all the objects in both masks."""
    one, other = (np.unique(each, return_inverse=True)[1].ravel() for each in (found, wanted))
    shared = np.zeros((one.max() + 1, other.max() + 1))
    np.add.at(shared, (one, other), 1)
    iou = (shared / (shared.sum(0) + shared.sum(1)[:, None] - shared))[1:, 1:]
    return int((iou > 0.5).sum()), sum(iou.shape)


def score_nuclei(model_name: str) -> None:
    model, counts = pmrseg.load_model(model_name), []
    for _, scan, truth in dataset("dsb2018", "test"):
        counts.append(matches(model.segment(scan, instances=True), truth))
    paired, objects = np.transpose(counts)
    print(
        f"dsb2018 with {model_name}: object F1 {np.mean(2 * paired / objects):.4f} as a mean over "
        f"images, {2 * paired.sum() / objects.sum():.4f} over all objects"
    )


def score_order(model_name: str) -> None:
    """Find how many of the 20% worst masks are among the 20% that the model is least sure of."""
    model, uncertainties, scores = pmrseg.load_model(model_name), [], []
    for _, scan, truth in dataset("isic2017", "test"):
        probabilities = model.probabilities(scan)
        uncertainties.append(uncertainty_of(probabilities))
        scores.append(dice(labels_at(probabilities) > 0, truth > 0))
    count = round(len(scores) / 5)
    found = np.intersect1d(np.argsort(uncertainties)[-count:], np.argsort(scores)[:count])
    print(f"isic2017 with {model_name}: {len(found) / count:.0%} of the worst masks come first")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["nuclei", "order", "clicks"]
    print(machine())
    for network in NETWORKS:
        if "nuclei" in parts:
            score_nuclei(f"{network}-nuclei")
        if "order" in parts:
            score_order(f"{network}-skin")
        if "clicks" in parts:
            for name, task in CLICKED_SETS.items():
                score_clicks(name, f"{network}-{task}")
    if "clicks" in parts:
        score_clicks("drishti_gs", None)
