import io
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

import pmrseg
from pmrseg.core.case import Case
from pmrseg.core.probabilities import labels_at
from pmrseg.core.progress import ignore_progress
from pmrseg.jobs.job import JobKind, Jobs
from pmrseg.jobs.messages import Done, Finetune, receive, send
from pmrseg.jobs.networks import PredictionClient
from pmrseg.models.library import find_model
from pmrseg.project.training_set import ApprovedCase
from pmrseg.training.options import FINETUNE
from samples import cell_image

NUMBERS = arrays.integer_dtypes() | arrays.floating_dtypes()


@given(arrays.arrays(NUMBERS, arrays.array_shapes(min_dims=2, max_dims=4)))
def test_an_array_crosses_the_pipe_whole_or_not_at_all(array):
    stream = io.BytesIO()
    send(stream, Done(left_out=["a"]), array.T)
    message, received = receive(io.BytesIO(stream.getvalue()))
    assert message == Done(left_out=["a"])
    np.testing.assert_array_equal(received, array.T, strict=True)
    with pytest.raises(EOFError):
        receive(io.BytesIO(stream.getvalue()[:-1]))


def test_any_file_name_crosses_the_pipe():
    name, stream = "caf\udce9\n眼底.png", io.BytesIO()
    case = Case((Path(name),), name, name, name)
    request = Finetune(
        model=Path("m"),
        device="cpu",
        options=FINETUNE,
        classes={},
        cases=[ApprovedCase(case=case, work=Path(name))],
    )
    send(stream, request)
    assert receive(io.BytesIO(stream.getvalue())) == (request, None)


def test_each_job_ends_in_one_way_and_a_replaced_one_never_lands():
    jobs, ended, release = Jobs(), [], threading.Event()
    jobs.failed.connect(lambda error: ended.append(type(error)))
    jobs.start(JobKind.OPEN, "", lambda _: release.wait() and "late", ended.append)
    late = jobs.running[JobKind.OPEN]
    jobs.start(JobKind.OPEN, "", lambda _: "newest", ended.append)
    jobs.start(JobKind.EDIT, "", lambda _: 1 / 0, ended.append)
    release.set()
    for job in (late, *jobs.running.values()):
        job.outcome.exception()
    jobs.deliver()
    assert ended == ["newest", ZeroDivisionError] and not jobs.running


def test_the_child_gives_the_apis_mask_even_after_a_cancel():
    def cancel_once_running(progress):
        if progress.fraction:
            raise pmrseg.Cancelled

    predictor, model = PredictionClient(), find_model("pmrnet-nuclei")
    volume, picture = (pmrseg.Scan.from_array(a) for a in (np.zeros((5, 32, 32)), cell_image()[0]))
    try:
        with pytest.raises(pmrseg.Cancelled):
            predictor.predict(volume, model, "cpu", cancel_once_running)
        mask = predictor.predict(picture, model, "cpu", ignore_progress)
    finally:
        predictor.close()
    np.testing.assert_array_equal(
        labels_at(mask), pmrseg.load_model(model.name, "cpu").predict(picture)
    )


def test_a_child_exits_when_its_parent_is_killed():
    script = "from pmrseg.jobs.child import Child; child = Child(); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        parent.stdout.readline()
        (child,) = psutil.Process(parent.pid).children()
        parent.kill()
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.1)
