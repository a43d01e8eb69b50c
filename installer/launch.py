"""Open the panel. This is what the installed icon runs."""

import ctypes
import os
import sys
from pathlib import Path

# Keep the packages of the computer's other Pythons out of the background processes.
os.environ.pop("PYTHONPATH", None)
os.environ.pop("PYTHONHOME", None)
os.environ["PYTHONNOUSERSITE"] = "1"
os.environ["QT_API"] = "pyside6"

if sys.platform == "linux":
    # Qt looks for these only among the system's libraries, unless they are loaded already.
    for name in ("libxcb-cursor.so.0", "libxcb-icccm.so.4", "libxcb-keysyms.so.1"):
        ctypes.CDLL(Path(sys.prefix, "lib", name))

from napari_pmrseg.contributions.launcher import app

app()
