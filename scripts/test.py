"""Set everything up, and run the tests: python3 scripts/test.py

Two runs go on at a time. The viewer's tests run on PyQt6, and the main ones again on PyQt5.
On Linux they open their windows on a virtual screen.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from environment import (
    QT_PACKAGES,
    ROOT,
    developer_environment,
    environment,
    install_system_packages,
)

SCREEN = ["xvfb-run", "-a", "-s", "-screen 0 1366x768x24"] if sys.platform == "linux" else []
ON_BOTH = [f"tests/journeys/test_{name}.py" for name in ("main_job", "correcting")]


def passes(programs, *tests: str, screen: bool = False) -> bool:
    command = [programs / "python", "-m", "pytest", "-q", *tests]
    if screen:
        command = [*SCREEN, *command]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # two runs share what may be two cores
    done = subprocess.run(command, cwd=ROOT, env=one_thread, capture_output=True, text=True)
    print(programs.parent.name, *tests, f"\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


install_system_packages([*QT_PACKAGES, "xvfb", "xauth"])
qt6, qt5 = developer_environment(), environment("pyqt5", "test")
with ThreadPoolExecutor(2) as pool:
    # The longest start first, so that both cores finish together.
    runs = [
        pool.submit(passes, qt6, "tests", "--ignore=tests/journeys", "--ignore=tests/stress"),
        pool.submit(passes, qt6, "tests/journeys", screen=True),
        pool.submit(passes, qt6, "tests/stress", screen=True),
        *(pool.submit(passes, qt5, path, screen=True) for path in ON_BOTH),
    ]
    results = [run.result() for run in runs]
sys.exit(not all(results))
