"""Every timing, beside the peers, in one run: xvfb-run python benchmarks/run.py"""

import os
import subprocess
import sys
from pathlib import Path

from timing import machine

WITHOUT_BFLOAT16 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}

print(machine())
for title, script, environment in (
    ("The networks", ["forward.py"], {}),
    ("The networks, held to AVX2", ["forward.py", "cpu", "--ours-only"], WITHOUT_BFLOAT16),
    ("The command line and the API", ["interfaces.py"], {}),
    ("The panel", ["panel.py"], {}),
):
    print(f"\n# {title}", flush=True)
    command = [sys.executable, "-W", "ignore", *script]
    subprocess.run(command, cwd=Path(__file__).parent, env=os.environ | environment, check=True)
