"""Jobs of different kinds leave each other alone, and a bug is called a bug."""

import threading

import pytest

from pmrseg import PmrsegError
from pmrseg.jobs.job import JobKind
from pmrseg.session.measuring import calibrate
from work import settle


def test_calibrating_all_spares_an_export_and_a_calibration_by_hand(opened, cells):
    calibrate(opened(cells / "images", 1), (0.3, 0.3), everywhere=False)
    review, release, ended = opened(cells / "images"), threading.Event(), []
    review.jobs.start(JobKind.EXPORT, "Exporting", lambda _: release.wait(), ended.append)
    for size in (0.1, 0.2):
        calibrate(review, (size, size), everywhere=True)
        review.jobs.wait_for(JobKind.CALIBRATE)
    with pytest.raises(PmrsegError, match="Exporting is under way"):
        review.jobs.start(JobKind.EXPORT, "Exporting", lambda _: None, ended.append)
    release.set()
    settle(review)
    assert ended == [True]
    records = opened(cells / "images").project.records
    assert [record.spacing_mm[0] for record in records] == [0.2, 0.3, 0.2]


def test_a_bug_in_a_job_goes_to_the_log(opened, cells, expected_bugs):
    review = opened(cells / "images")
    review.jobs.start(JobKind.EDIT, "Correcting", lambda _: {}[3], print)
    settle(review)
    assert review.notice.is_bug and "a fault of its own (KeyError)" in review.notice.text
    assert expected_bugs() == ["KeyError"]
