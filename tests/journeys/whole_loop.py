"""The main job from end to end. It is a script, as only a fresh process is free of torch."""

import sys
from pathlib import Path

import numpy as np
import psutil

from journeys.clinician import Clinician, wait_until
from samples import cell_image, dice


def refuse_network(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), arguments


sys.addaudithook(refuse_network)
folder = Path(sys.argv[1])
user = Clinician()
panel = user.panel
user.open(folder)
user.predict("pmrnet-nuclei")
assert dice(user.mask.data, cell_image(0)[1]) > 0.85

user.stroke()
approved = user.mask.data.copy()
user.click(panel.correct.approve)
assert user.review.index == 1
assert dice(user.mask.data, cell_image(1)[1]) > 0.85, "the next image needs no click"

user.learn_for(600)
user.click(panel.improve.improve)
wait_until(lambda: panel.workspace.finetuning.curves.loss and panel.improve.progress.isVisible())
stroke = user.stroke()
user.click(panel.improve.progress.stop)
wait_until(lambda: not user.review.jobs.running)
assert "Unchecked" in panel.improve.verdict.text(), user.message
assert panel.model.models.currentText() == "pmrnet-nuclei", "the user decides"

user.predict("pmrnet-nuclei-improved")
assert user.review.open.record.model.name == "pmrnet-nuclei-improved"
assert user.mask.data[stroke].all()
assert dice(user.mask.data, cell_image(1)[1]) > 0.7
user.stroke(offset=40)
edited = user.mask.data.copy()
user.close()
wait_until(lambda: not psutil.Process().children())

user = Clinician()
user.open(folder)
assert [record.status for record in user.review.project.records] == ["approved", "edited", "new"]
assert user.panel.model.models.currentText() == "pmrnet-nuclei-improved"
np.testing.assert_array_equal(user.mask.data, edited)
user.go_to(0)
np.testing.assert_array_equal(user.mask.data, approved)
user.close()

assert "torch" not in sys.modules
print("the whole loop ran")
