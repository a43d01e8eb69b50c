"""Build the installer for the system that this runs on, into dist/. See docs/installing.md."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from conda.base.context import context
from package import HERE, PLATFORMS, ROOT, build_channel
from terms import installer_terms


def construct(work: Path, version: str) -> None:
    """Have constructor join Python and the package in `work`/channel into an installer."""
    for name in ("construct.yaml", "icon.png", "qt-licence.txt"):
        shutil.copy(HERE / name, work)
    (work / "terms.txt").write_text(installer_terms(ROOT), encoding="utf-8")
    settings = os.environ | {
        "PMRSEG_VERSION": version.replace("+", "-"),  # constructor allows no plus sign
        "PMRSEG_CHANNEL": (work / "channel").as_uri(),
    }
    folders = ["--cache-dir", work / "cache", "--output-dir", ROOT / "dist"]
    subprocess.run([sys.executable, "-m", "constructor", *folders, work], env=settings, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cuda", action="store_true", help="on Linux, carry torch's CUDA build, of several GB"
    )
    parser.add_argument(
        "--quick", action="store_true", help="compress lightly, to try the installer sooner"
    )
    options = parser.parse_args()
    if context.subdir not in PLATFORMS:
        sys.exit(f"The installer is built on {', '.join(PLATFORMS)}, not on {context.subdir}.")
    compression = 1 if options.quick else 16
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        version = build_channel(work, context.subdir, cuda=options.cuda, compression=compression)
        construct(work, version)


if __name__ == "__main__":
    main()
