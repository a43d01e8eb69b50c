import time

import pytest

from pmrseg.session.review import Review


@pytest.fixture
def settle():
    def run_jobs(review):
        while review.jobs.running:
            review.tick()
            time.sleep(0.002)

    return run_jobs


@pytest.fixture
def opened(settle):
    """Opens a folder as the panel does, after closing what it opened before."""
    reviews = [Review()]

    def open_folder(folder, index=0):
        reviews[-1].close_case()
        reviews.append(review := Review())
        review.open_paths([folder])
        settle(review)
        if review.index != index:
            review.go_to(index)
            settle(review)
        return review

    yield open_folder
    reviews[-1].close_case(discard=True)
