"""Take the README's picture. In the test environment: xvfb-run python scripts/screenshot.py"""

import os
import sys
import tempfile

from environment import ROOT
from qtpy.QtTest import QTest

sys.path.insert(0, str(ROOT / "tests"))
from journeys.clinician import Clinician

with tempfile.TemporaryDirectory() as home:
    os.environ["PMRSEG_HOME"] = home
    user = Clinician()
    user.viewer.open_sample("napari-pmrseg", "retina")
    user.predict("pmrnet-vessels")
    QTest.qWait(500)
    user.window.grab().save(str(ROOT / "docs" / "panel.jpg"), quality=88)
    user.close()
