import os
import subprocess
import sys

import pytest

from samples import cell_image, save

# Forked from a process that has already imported everything, so that 100 rounds take seconds.
KILLER = """
import itertools, os, random, signal, sys, time
from pathlib import Path
import numpy as np
from pmrseg.io.listing import list_cases
from pmrseg.session.open_case import OpenCase
from pmrseg.session.review import hold
from pmrseg.project.saved import Source

source = Source.read(list_cases([Path(sys.argv[1])]).cases[0])
masks = np.random.default_rng(0).integers(0, 2, (2, *source.scan.mask_shape))
random.seed(0)
seen = set()
for _ in range(100):
    ready, signal_ready = os.pipe()
    if (child := os.fork()) == 0:
        case = OpenCase(source, *hold(source.case))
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

    folder, files = hold(source.case)
    case = OpenCase(source, folder, files)
    folder.release()
    (which,) = [n for n in (0, 1) if np.array_equal(case.mask, masks[n])]
    assert not case.trouble and not (which == 1 and case.record.approved)
    seen.add(which)
print(sorted(seen), len(list(files.folder.rglob("*.partial"))))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_100_kills_during_saves_damage_no_mask_and_approve_no_edit(tmp_path):
    image = save(tmp_path / "a.png", cell_image(shape=(256, 256))[0])
    run = subprocess.run([sys.executable, "-c", KILLER, image], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.startswith("[0, 1] "), "kills came after either mask"
    assert int(run.stdout.split()[-1]) > 0, "and some in the middle of a write"
