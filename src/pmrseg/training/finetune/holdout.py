"""The hold-out rule: which cases are kept out of training, so that they can judge its result."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Self

import numpy as np

from pmrseg.imaging.reslicing import Orientation
from pmrseg.masks.example import Example, Identity, LabelledCase, evenly_spread, patient_code
from pmrseg.models.card import ModelCard

FEW_CASES = 5  # up to this many, all are needed for training
VALIDATION_PLANES = 48  # are scored, of all stacks together
_VALIDATION_SHARE = 0.2
_ENOUGH_CASES = 10


@dataclass
class Lineage:
    """The user's images and patients that a model has learned from, and the images held out."""

    training_images: set[str] = field(default_factory=set)
    training_patients: set[str] = field(default_factory=set)  # as codes
    validation_images: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, *cards: ModelCard) -> Self:
        """Join what the cards of one or more models list."""
        lineage = cls()
        for card in cards:
            lineage.training_images.update(card.training_images)
            lineage.training_patients.update(card.training_patients)
            lineage.validation_images.update(card.validation_images)
        return lineage

    def has_learned(self, identity: Identity) -> bool:
        """Say whether this image, or any other of its patient, was trained on."""
        if identity.image in self.training_images:
            return True
        return identity.patient != identity.image and (
            patient_code(identity.patient) in self.training_patients
        )

    def add_training_case(self, name: str, identity: Identity) -> None:
        """Note a case, by the name that it has below its folder, as trained on."""
        self.training_images.add(identity.image)
        if identity.patient != identity.image:
            self.training_patients.add(patient_code(identity.patient))
        else:
            # A folder that held every case this time may be one patient's among others next time.
            self.training_patients.update(map(patient_code, PurePosixPath(name).parent.parts))

    def noted_on(self, card: ModelCard) -> ModelCard:
        """Copy a card, with these lists in it."""
        lists = {
            "training_images": self.training_images,
            "training_patients": self.training_patients,
            "validation_images": self.validation_images - self.training_images,
        }
        return card.model_copy(update={key: tuple(sorted(own)) for key, own in lists.items()})


class Split:
    """Some cases parted into training and validation, with no patient on both sides.

    A case that had not been read is checked when training reads it, and gives no example if it
    belongs on the other side.
    """

    def __init__(
        self,
        training: Sequence[LabelledCase],
        validation: Sequence[LabelledCase] = (),
        held_out_before: Collection[str] = (),
    ) -> None:
        self.validation = list(validation)
        self.trained_on: dict[str, Identity] = {}  # by name, the cases that training has read
        identities = [case.identity for case in validation if case.identity]
        self._images = {identity.image for identity in identities}  # a copy may be another's
        self._patients = {identity.patient for identity in identities}
        self._held_out_before = held_out_before
        self.training = [
            replace(case, read=partial(self._read_for_training, case))
            for case in training
            if not (case.identity and self._is_held_out(case.identity))
        ]

    def noted_on(self, card: ModelCard) -> ModelCard:
        """Copy a card, adding the cases of both sides to its lists."""
        lineage = Lineage.of(card)
        lineage.validation_images |= self._images
        for name, identity in self.trained_on.items():
            lineage.add_training_case(name, identity)
        return lineage.noted_on(card)

    def _is_held_out(self, identity: Identity) -> bool:
        return identity.image in self._images or identity.patient in self._patients

    def _read_for_training(self, case: LabelledCase, plane: Orientation | None) -> list[Example]:
        identity, examples = replace(case, plane=plane).identified_examples()
        if not (identity and examples) or self._is_held_out(identity):
            return []
        if case.identity is None and identity.image in self._held_out_before:
            return []
        self.trained_on[case.case.name] = identity
        return examples


def hold_out(cases: Sequence[LabelledCase], lineage: Lineage) -> Split:
    """Keep whole patients for validation, of whom the model has learned nothing."""
    wanted = 0
    if len(cases) > FEW_CASES:
        wanted = min(_ENOUGH_CASES, round(_VALIDATION_SHARE * len(cases)))
    known = [case for case in cases if case.identity]
    patients = _choose_patients(known, lineage, wanted)
    validation, training = [], []
    for case in known:
        if case.identity and case.identity.patient in patients:
            validation.append(case)
        else:
            training.append(case)

    # In a large set, the cases that were read may be too few. Read others until there are enough.
    unread = [case for case in cases if case.identity is None]
    taken = [case.identity for case in training if case.identity]
    for attempt, index in enumerate(np.random.default_rng(0).permutation(len(unread))):
        case = unread[index]
        if len(validation) < wanted and attempt < 2 * wanted:
            sampled = _with_a_few_planes(case, VALIDATION_PLANES / wanted)
            if sampled.identity and _is_unseen(sampled.identity, lineage, taken):
                validation.append(sampled)
                continue
        training.append(case)
    return Split(training, validation, lineage.validation_images - lineage.training_images)


def unseen_patients(cases: Sequence[LabelledCase], lineage: Lineage) -> dict[str, list[str]]:
    """List the images of each patient of whom a model has learned nothing."""
    images, seen = defaultdict(list), set()
    for case in cases:
        if case.identity:
            images[case.identity.patient].append(case.identity.image)
            if lineage.has_learned(case.identity):
                seen.add(case.identity.patient)
    return {patient: own for patient, own in images.items() if patient not in seen}


def _choose_patients(cases: Sequence[LabelledCase], lineage: Lineage, wanted: int) -> set[str]:
    """Take those who were held out before, then others, up to `wanted` cases or half of all."""
    images = unseen_patients(cases, lineage)
    chosen = {name for name, own in images.items() if lineage.validation_images.intersection(own)}
    count = sum(len(images[name]) for name in chosen)
    # Checksums give an order that is arbitrary, and the same wherever the files are.
    for name in sorted(images, key=lambda name: (len(images[name]) > wanted, min(images[name]))):
        if name not in chosen and count < wanted and count + len(images[name]) <= len(cases) / 2:
            chosen.add(name)
            count += len(images[name])
    return chosen


def _is_unseen(identity: Identity, lineage: Lineage, training: Sequence[Identity]) -> bool:
    for other in training:
        if identity.patient == other.patient or identity.image == other.image:
            return False
    return not lineage.has_learned(identity)


def _with_a_few_planes(case: LabelledCase, planes: float) -> LabelledCase:
    """Read a case, and keep in memory what validation needs of it."""
    identity, examples = case.identified_examples()
    kept = [example.detached() for example in evenly_spread(examples, planes)]
    return replace(case, identity=identity, read=lambda _: kept)
