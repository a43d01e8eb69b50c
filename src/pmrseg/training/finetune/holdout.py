"""Which cases are kept out of training, so that they can judge its result."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from pmrseg.masks.example import LabelledCase

FEW_CASES = 5  # up to this many, all are needed for training
_SHARE = 0.2
_ENOUGH = 10


def hold_back(
    lessons: Sequence[LabelledCase], learned: Collection[str], held: Collection[str]
) -> tuple[list[LabelledCase], list[LabelledCase]]:
    """Those to train on and those to judge by, with no patient among both.

    `learned` are the images that the model has been trained on, and `held` those that earlier
    rounds held back.
    """
    patients = unseen_patients(lessons, learned)
    chosen = {name for name, images in patients.items() if any(each in held for each in images)}
    count = sum(len(patients[name]) for name in chosen)
    wanted = min(_ENOUGH, round(_SHARE * len(lessons))) if len(lessons) > FEW_CASES else 0
    # Checksums give an order that is arbitrary, and the same wherever the files are.
    for name in sorted(patients, key=lambda p: (len(patients[p]) > wanted, min(patients[p]))):
        if (
            name not in chosen
            and count < wanted
            and count + len(patients[name]) <= len(lessons) / 2
        ):
            chosen.add(name)
            count += len(patients[name])
    judges = [lesson for lesson in lessons if lesson.identity.patient in chosen]
    images = {lesson.identity.image for lesson in judges}  # a copy may lie with another patient
    return [lesson for lesson in lessons if lesson.identity.image not in images], judges


def unseen_patients(
    lessons: Sequence[LabelledCase], learned: Collection[str]
) -> dict[str, list[str]]:
    """The images of each patient of whom the model has learned nothing."""
    patients, seen = defaultdict(list), set(learned)
    for lesson in lessons:
        patients[lesson.identity.patient].append(lesson.identity.image)
    return {name: images for name, images in patients.items() if seen.isdisjoint(images)}
