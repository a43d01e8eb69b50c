from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pmrseg.core.case import Case
from pmrseg.masks.example import Identity, LabelledCase
from pmrseg.training.finetune.holdout import hold_back
from pmrseg.training.finetune.verdict import CaseScore, Verdict

CASE = Case((Path("a"),), "a", "a", "a")


def lessons_of(patients):
    return [
        LabelledCase(CASE, Identity(f"{number * 7919 % 1000:03}", str(patient)), list)
        for number, patient in enumerate(patients)
    ]


def images(lessons):
    return {lesson.identity.image for lesson in lessons}


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(1, 15))
def test_no_round_is_judged_on_a_patient_that_any_round_learned(patients, step):
    lessons, learned, held = lessons_of(patients), set(), set()
    for count in range(1, len(lessons) + 1, step):
        taught, judges = hold_back(lessons[:count], learned, held)
        assert taught and len(taught) + len(judges) == count
        assert held <= images(judges), "once held back, always held back"
        learned, held = learned | images(taught), images(judges)
        seen = {each.identity.patient for each in lessons if each.identity.image in learned}
        assert seen.isdisjoint(each.identity.patient for each in judges)


@pytest.mark.parametrize(("cases", "held"), [(1, 0), (5, 0), (6, 1), (10, 2), (400, 10)])
def test_how_many_are_held_back(cases, held):
    assert len(hold_back(lessons_of(range(cases)), (), ())[1]) == held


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
