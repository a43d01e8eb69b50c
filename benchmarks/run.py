"""Every timing, beside the peers, in one run: xvfb-run python benchmarks/run.py"""

import subprocess
import sys
from pathlib import Path

from timing import machine

print(machine())
for title, script in (
    ("The networks", "forward.py"),
    ("The command line and the API", "interfaces.py"),
    ("The panel", "panel.py"),
):
    print(f"\n# {title}", flush=True)
    subprocess.run([sys.executable, "-W", "ignore", script], cwd=Path(__file__).parent, check=True)
