"""Set everything up, and run the tests: python3 scripts/test.py

All of them run on PyQt6, and those of the viewer again on PyQt5. On Linux they open their windows
on a virtual screen.
"""

import sys

from environment import QT_PACKAGES, ROOT, environment, install_system_packages, run

install_system_packages([*QT_PACKAGES, "xvfb", "xauth"])
screen = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24"] if sys.platform == "linux" else []
for binding, tests in (("pyqt6", "tests"), ("pyqt5", "tests/journeys")):
    run(*screen, environment(binding, "test") / "python", "-m", "pytest", "-q", tests, cwd=ROOT)
