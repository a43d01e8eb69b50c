"""Sets up what the other scripts need. It uses the standard library alone."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = (ROOT / ".python-version").read_text().strip()
QT_PACKAGES = """
    libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libglib2.0-0 libfontconfig1 libdbus-1-3
    libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0
    libxcb-render-util0 libxcb-shape0 libxcb-xfixes0 libxcb-xinerama0 fonts-dejavu-core
""".split()  # noqa: SIM905


def run(*command: str | Path, **options) -> None:
    """Stop this script too if the command fails."""
    if status := subprocess.run(command, **options).returncode:
        sys.exit(status)


def has_display() -> bool:
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())


def install_system_packages(names: list[str]) -> None:
    """On Debian and Ubuntu. Other systems' desktops come with Qt's libraries."""
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n"]
    lines = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    present = {w.strip(",") for line in lines if line.startswith("installed") for w in line.split()}
    if missing := [name for name in names if name not in present]:
        print("Installing system packages:", *missing, flush=True)
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        if os.geteuid() != 0:
            apt.insert(0, "sudo")
        run(*apt, "update", "-qq")
        run(*apt, "install", "-y", "-qq", "--no-install-recommends", *missing)


def programs_in(folder: Path) -> Path:
    """Return the folder in which a virtual environment keeps its programs."""
    return folder / ("Scripts" if os.name == "nt" else "bin")


def find_uv() -> str:
    """Return a uv of this clone's own, which is installed with pip the first time."""
    folder = ROOT / ".venv-uv"
    if not shutil.which("uv", path=programs_in(folder)):
        if not importlib.util.find_spec("ensurepip"):  # Debian packages it apart from Python
            install_system_packages([f"python3.{sys.version_info.minor}-venv"])
        venv.create(folder, with_pip=True)
        pip = [programs_in(folder) / "python", "-m", "pip", "--disable-pip-version-check"]
        run(*pip, "install", "--quiet", "uv")
    return str(programs_in(folder) / "uv")


def current_commit() -> str:
    """Return the commit that is checked out, or nothing if this is not a clone."""
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return ""
    command = ["git", "rev-parse", "HEAD"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout


def environment(binding: str, *extras: str) -> Path:
    """Set up a virtual environment for one Qt binding, as two would clash, and return its programs.

    uv finds the Python that .python-version names, or downloads it. Nothing is installed, and no
    network is needed, unless the requirements or the commit, which gives the version, have changed.
    """
    folder = ROOT / f".venv-{binding}-{PYTHON}"
    wanted = f"{ROOT}[{','.join([binding, *extras])}]"
    state = (wanted + current_commit()).encode() + (ROOT / "pyproject.toml").read_bytes()
    digest = hashlib.sha256(state).hexdigest()
    stamp = folder / "-".join(["installed", *extras])
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Setting up {folder.name}. The first time, this takes a few minutes.", flush=True)
        uv = find_uv()
        # --seed adds pip, which the advice of `pmrseg doctor` uses.
        create = [uv, "venv", "--quiet", "--seed", "--allow-existing", "--python", PYTHON, folder]
        if subprocess.run(create, cwd=ROOT).returncode:
            sys.exit(f"Install Python {PYTHON} from python.org, and then run this command again.")
        run(uv, "pip", "install", "--quiet", "--python", folder, "--editable", wanted, cwd=ROOT)
        stamp.write_text(digest)
    return programs_in(folder)


def developer_environment() -> Path:
    """Set up the environment that tests, checks and builds the manual, and return its programs."""
    return environment("pyqt6", "test-all", "lint", "docs")
