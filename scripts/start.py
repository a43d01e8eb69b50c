"""Set everything up, and open napari with the panel: python3 scripts/start.py [PATH]"""

import sys

from environment import QT_PACKAGES, environment, has_display, install_system_packages, run

install_system_packages(QT_PACKAGES)
programs = environment("pyqt6")
if not has_display():
    sys.exit(f"There is no screen to open napari on. The command line is {programs / 'pmrseg'}.")
run(programs / "pmr-segment", *sys.argv[1:])
