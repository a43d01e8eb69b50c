"""Run tests on Windows' Python, under Wine on Linux.

python3 scripts/wine.py            every test that needs no window
python3 scripts/wine.py --short    the tests in tests/platforms, as CI does
python3 scripts/wine.py --panel    napari with the panel, on this screen
python3 scripts/wine.py -- ARGS    Windows' python.exe with these arguments
"""

import argparse
import os
import shutil
import subprocess
import sys

from environment import PYTHON, ROOT, find_uv, install_system_packages, run

FOLDER = ROOT / f".venv-wine-{PYTHON}"
WINDOWS_PYTHON = FOLDER / "python"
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


def link_random_number_library() -> None:
    """Make a library that Windows 10 has and Wine 8 lacks. Wheels written in Rust need it."""
    exports = FOLDER / "bcryptprimitives.def"
    exports.write_text("EXPORTS ProcessPrng = advapi32.SystemFunction036")
    library = WINDOWS_PYTHON / "bcryptprimitives.dll"
    if not library.exists():
        run("ld", "-m", "i386pep", "--shared", "--entry=0", "--output", library, exports)


def set_up(extras: str) -> None:
    """Install Wine, Windows' Python from conda-forge, and this project with Windows' wheels."""
    install_system_packages(["wine", "wine64", "binutils"])
    if not (WINDOWS_PYTHON / "python.exe").exists():
        if not shutil.which("micromamba"):
            sys.exit("Install micromamba, which fetches Windows' Python, and run this again.")
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", WINDOWS_PYTHON]
        source = ["--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
        run(*create, *source, f"python={PYTHON}")
    link_random_number_library()
    if not (FOLDER / "prefix").exists():
        run("wine", "winecfg", "-v", "win10", env=os.environ | WINE_SETTINGS)
    install = [find_uv(), "pip", "install", "--quiet", "--no-compile-bytecode"]
    platform = ["--python", PYTHON, "--python-platform", "windows"]
    target = ["--target", WINDOWS_PYTHON / "Lib" / "site-packages"]
    project = ["--reinstall-package", "napari-pmrseg", f".[{extras}]"]
    run(*install, *platform, *target, *project, cwd=ROOT)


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
    if options.panel:
        return run_python(PANEL)
    tests = SHORT if options.short else WITHOUT_WINDOWS
    return run_python(options.arguments or ["-m", "pytest", "-q", "-p", "no:pytest-qt", *tests])


if __name__ == "__main__":
    sys.exit(main())
