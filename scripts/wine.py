"""Run tests on Windows' Python, under Wine on Linux.

python3 scripts/wine.py            every test that needs no window
python3 scripts/wine.py --short    the quick tests of Windows itself, as CI does
python3 scripts/wine.py --panel    napari with the panel, on this screen
python3 scripts/wine.py -- ARGS    Windows' python.exe with these arguments
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from environment import PYTHON, ROOT, find_uv, install_system_packages, run

FOLDER = ROOT / f".venv-wine-{PYTHON}"
WINDOWS_PYTHON = FOLDER / "python"
SITE_PACKAGES = WINDOWS_PYTHON / "Lib" / "site-packages"
SYSTEM = FOLDER / "prefix" / "drive_c" / "windows" / "system32"
SHORT = ["tests/platforms/test_windows.py", "-m", "not slow"]
WITHOUT_WINDOWS = ["tests", "--ignore=tests/journeys", "--ignore=tests/stress"]
PANEL = ["-c", "from napari_pmrseg.contributions.launcher import app; app()"]
# These come with Windows' Python, and are more complete than Wine's own.
MICROSOFT_LIBRARIES = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,vcomp140"
# Wine would offer to download .NET and a browser, and its WMI crashes Python's `platform`.
DISABLED = "mscoree,mshtml,wbemprox,winemenubuilder.exe"
WINE_SETTINGS = {
    "WINEPREFIX": str(FOLDER / "prefix"),
    "WINEDEBUG": "-all",
    "WINEPATH": f"Z:{WINDOWS_PYTHON};Z:{WINDOWS_PYTHON}/Library/bin",
    "WINEDLLOVERRIDES": f"{MICROSOFT_LIBRARIES}=n,b;{DISABLED}=",
    "KMP_AFFINITY": "disabled",  # OpenMP asks about the cores in a way that Wine cannot answer
    "LC_ALL": "C.UTF-8",  # Wine stores file names in this encoding
}


def fetch_for_windows(package: str, folder: Path) -> None:
    """Unpack one of conda-forge's Windows packages, unless that has been done."""
    if list(folder.glob("conda-meta/*.json")):
        return
    source = ["--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--quiet", "--yes", "--prefix", folder, *source, package)


def add_system_library(name: str, forwards: dict[str, str]) -> None:
    """Make a library that Windows 10 has and Wine 8 lacks, from other libraries' functions."""
    exports = FOLDER / f"{name}.def"
    lines = [f"{function} = {target}\n" for function, target in forwards.items()]
    exports.write_text("EXPORTS\n" + "".join(lines))
    run("ld", "-m", "i386pep", "--shared", "--entry=0", "--output", SYSTEM / f"{name}.dll", exports)


def prepare_for_qt() -> None:
    """Give Qt the Unicode library that Windows has, and keep it from reading colour profiles."""
    # Qt would hand the screen's profile to a function that Wine lacks, and then find no screen.
    for profile in (SYSTEM / "spool" / "drivers" / "color").glob("*.icm"):
        profile.unlink()

    fetch_for_windows("icu", FOLDER / "icu")
    for library in (FOLDER / "icu" / "Library" / "bin").glob("icu*[0-9].dll"):
        shutil.copy(library, SYSTEM)
    common = max(SYSTEM.glob("icuuc[0-9]*.dll"))
    # Unlike Windows' library, this one has its version at the end of each function's name.
    listing = subprocess.check_output(["objdump", "--private-headers", common], text=True)
    names = re.findall(r"\b((ucnv_\w+|UCNV_\w+)_\d+)$", listing, re.MULTILINE)
    add_system_library("icuuc", {plain: f"{common.stem}.{name}" for name, plain in names})


def set_up(extras: str) -> None:
    """Install Wine, Windows' Python from conda-forge, and this project with Windows' wheels."""
    install_system_packages(["wine", "wine64", "binutils"])
    for program in ("wine", "ld", "micromamba"):
        if not shutil.which(program):
            sys.exit(f"Install {program}, and run this again.")
    fetch_for_windows(f"python={PYTHON}", WINDOWS_PYTHON)
    if not SYSTEM.exists():
        run("wine", "winecfg", "-v", "win10", env=os.environ | WINE_SETTINGS)
    # Wheels that are written in Rust take their random numbers from this.
    add_system_library("bcryptprimitives", {"ProcessPrng": "advapi32.SystemFunction036"})
    # Wine 8 ends a program that calls this. Without it, Python copies files by itself.
    (SITE_PACKAGES / "wine.pth").write_text("import _winapi; vars(_winapi).pop('CopyFile2', None)")
    install = [find_uv(), "pip", "install", "--quiet", "--no-compile-bytecode"]
    platform = ["--python", PYTHON, "--python-platform", "windows"]
    project = ["--reinstall-package", "napari-pmrseg", f".[{extras}]"]
    run(*install, *platform, "--target", SITE_PACKAGES, *project, cwd=ROOT)


def run_python(arguments: list[str]) -> int:
    """Run Windows' Python, print what it prints, and return its exit status."""
    settings = os.environ | WINE_SETTINGS
    settings.pop("PYTHONPATH", None)
    # Under Wine, Python starts only if its output is a pipe.
    with subprocess.Popen(
        ["wine", WINDOWS_PYTHON / "python.exe", "-u", *arguments],
        cwd=ROOT,
        env=settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as python:
        while output := python.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    return python.returncode


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--panel", action="store_true")
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    set_up("test" if options.short else "test-all,pyside6")
    if not options.short:
        prepare_for_qt()
    if options.panel:
        return run_python(PANEL)
    tests = SHORT if options.short else WITHOUT_WINDOWS
    return run_python(options.arguments or ["-m", "pytest", "-q", "-p", "no:pytest-qt", *tests])


if __name__ == "__main__":
    sys.exit(main())
