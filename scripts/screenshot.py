"""Follow the tutorial, and take its pictures. In the test environment:

xvfb-run -s "-screen 0 1366x768x24" python scripts/screenshot.py [FOLDER]
"""

import os
import sys
import tempfile
from pathlib import Path

from environment import ROOT
from qtpy.QtTest import QTest

sys.path.insert(0, str(ROOT / "tests"))
from journeys.clinician import Clinician, wait_until
from napari_pmrseg.dialogs.measurements import MeasurementTable
from pmrseg.core.classes import Classes


def take(name, widget):
    QTest.qWait(500)
    assert widget.grab().save(str(Path(*sys.argv[1:] or [ROOT, "docs"], f"{name}.jpg")), quality=85)


with tempfile.TemporaryDirectory() as home:
    os.environ["PMRSEG_HOME"] = home
    user = Clinician()
    user.viewer.open_sample("napari-pmrseg", "retina")
    user.predict("pmrnet-vessels")
    take("panel", user.window)

    user.press("U")
    take("unsure", user.window)
    user.press("Shift+U", ",", "Shift+D")
    user.viewer.reset_view()

    with user.review.reporting():
        user.review.name_classes(user.review.classes, Classes(names=("vessel", "disc")))
    user.choose(user.panel.correct.painting.class_choice, "disc")
    user.click(user.panel.correct.tools.fix)
    user.click_pixel(
        *(round(n * share) for n, share in zip(user.mask.data.shape, (0.47, 0.19), strict=True))
    )
    assert 0.005 < (user.mask.data == 2).mean() < 0.04
    take("click", user.window)

    user.press("N")
    user.click(user.panel.export.measure)
    table = user.window.findChild(MeasurementTable)
    wait_until(lambda: table.rows.found.classes)
    table.window().resize(760, 300)
    take("measure", table.window())
    user.close()
