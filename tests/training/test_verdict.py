from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmrseg.core.case import Case
from pmrseg.masks.example import Example, Identity, LabelledCase
from pmrseg.models.card import ModelCard, PMRNetSpec
from pmrseg.training.finetune.holdout import Lineage, hold_out
from pmrseg.training.finetune.verdict import CaseScore, Verdict

CASE = Case((Path("a"),), "a", "a", "a")
CARD = ModelCard(network=PMRNetSpec(), classes=["a"])
EXAMPLE = Example(np.zeros((4, 4)), np.zeros((4, 4), np.uint8))


def cases_of(patients, folder=""):
    cases = []
    for number, patient in enumerate(patients):
        identity = Identity(f"{folder}{number * 7919 % 1000:03}", str(patient))
        name = f"{folder}{number}"
        cases.append(LabelledCase(Case((), name, name, name), identity, lambda _: [EXAMPLE]))
    return cases


def play_round(cases, card):
    split = hold_out(cases, Lineage.of(card))
    for case in split.training:
        case.examples()
    return split, split.noted_on(card)


def patients_of(cases):
    return {case.identity.patient for case in cases}


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(1, 15))
def test_no_round_is_judged_on_a_patient_that_any_round_learned(patients, step):
    cases, card, learned, held = cases_of(patients), CARD, set(), set()
    for count in range(1, len(cases) + 1, step):
        split, card = play_round(cases[:count], card)
        assert split.training and len(split.training) + len(split.validation) == count
        assert held <= patients_of(split.validation), "once held back, always held back"
        learned, held = learned | patients_of(split.training), patients_of(split.validation)
        assert learned.isdisjoint(held)


@given(st.lists(st.lists(st.integers(0, 20), min_size=1, max_size=25), min_size=2, max_size=4))
def test_nor_when_each_round_has_new_images_of_the_same_patients(folders):
    card, learned = CARD, set()
    for number, patients in enumerate(folders):
        split, card = play_round(cases_of(patients, f"visit{number}-"), card)
        learned |= patients_of(split.training)
        assert learned.isdisjoint(patients_of(split.validation))


@pytest.mark.parametrize(("cases", "held"), [(1, 0), (5, 0), (6, 1), (10, 2), (400, 10)])
def test_how_many_are_held_back(cases, held):
    assert len(hold_out(cases_of(range(cases)), Lineage()).validation) == held


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ([(0.6, 0.8, True), (0.7, 0.69, True)], "Better"),
        ([], "Unchecked"),
        ([(0.8, 0.7, True)], "no clear gain"),
        ([(0.05, 0.2, True)], "misses most"),
        ([(0, 1, False)], "every mask there is empty"),
        ([(0, 1, False), (0.9, 0.6, True)], "worse where there is something"),
        ([(0.1, 0.9, True), (0.9, 0.8, True), (0.9, 0.8, True)], "most of them got worse"),
    ],
)
def test_only_a_clear_gain_is_recommended(scores, words):
    cases = [CaseScore(case=CASE, old=old, new=new, has_objects=has) for old, new, has in scores]
    verdict = Verdict(trained_on=5, scores=cases)
    assert words in verdict.describe() and verdict.better == (words == "Better")
