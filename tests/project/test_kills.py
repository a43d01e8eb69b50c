import os
import subprocess
import sys
from pathlib import Path

import pytest

from samples import cell_image, save

# Forked from a process that has already imported everything, so that 100 rounds take seconds.
KILLER = """
import itertools, os, random, signal, sys, time
from pathlib import Path
import numpy as np
from pmrseg.project.project import Project
from pmrseg.project.saved import Source
from pmrseg.session.open_case import OpenCase

paths = [Path(sys.argv[1])]
source = Source.read(Project.open(paths).cases[0])
masks = np.random.default_rng(0).integers(0, 2, (2, *source.scan.mask_shape))
random.seed(0)
seen, torn = set(), 0
for _ in range(100):
    ready, signal_ready = os.pipe()
    if (child := os.fork()) == 0:
        case = OpenCase(Project.open(paths), 0, source)
        for turn in itertools.count():
            case.mask[:] = masks[turn % 2]
            case.save() if turn % 2 else case.approve([0])
            if turn == 1:
                os.write(signal_ready, b"!")
    os.close(signal_ready)
    assert os.read(ready, 1)
    time.sleep(random.uniform(0, 0.06))
    os.kill(child, signal.SIGKILL)
    os.wait()

    def leftovers():
        return [p for p in paths[0].parent.rglob("*") if p.suffix in (".partial", ".new")]

    torn += bool(leftovers())
    with OpenCase(Project.open(paths), 0, source) as case:
        (which,) = [n for n in (0, 1) if np.array_equal(case.mask, masks[n])]
        assert not case.warnings and not (which == 1 and case.record.approved)
    assert not leftovers()
    seen.add(which)
print(sorted(seen), torn)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_100_kills_during_saves_damage_no_mask_and_approve_no_edit(tmp_path):
    image = save(tmp_path / "a.png", cell_image(shape=(256, 256))[0])
    run = subprocess.run([sys.executable, "-c", KILLER, image], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.startswith("[0, 1] "), "kills came after either mask"
    assert int(run.stdout.split()[-1]) > 0, "and some in the middle of a write"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_random_walk_with_a_kill_or_a_full_disk_at_each_write(tmp_path):
    command = [sys.executable, "-m", "project.random_walk", tmp_path, "0"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0 and "Traceback" not in run.stderr, run.stdout + run.stderr
    assert all(int(count) > 50 for count in run.stdout.split()[-2:])
