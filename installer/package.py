"""Pack PMR Segment and the wheels that it needs as one conda package, which constructor installs.

The wheels are those that the tests run on. conda-forge's own napari and torch are older.
"""

import json
import os
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from conda_index.api import update_index
from conda_package_handling import api as conda_packages
from PIL import Image

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PYTHON = (ROOT / ".python-version").read_text().strip()
NAME = "pmr-segment"
# conda's name for each system, and uv's. The oldest versions are also in construct.yaml.
PLATFORMS = {
    "linux-64": "x86_64-manylinux_2_34",
    "osx-arm64": "aarch64-apple-darwin",
    "win-64": "x86_64-pc-windows-msvc",
}
OLDEST_MACOS = "14.0"
# Qt's tools and several of its QML modules are under the GPL alone. napari uses none of them.
UNUSED_QT = """
    assistant* *compositor* *designer* *labs* libexec linguist* *lottie* lrelease* lupdate* *qml*
    *quick* rcc* uic* *virtualkeyboard*
""".split()  # noqa: SIM905


def install_wheels(site_packages: Path, platform: str, *, cuda: bool) -> None:
    """Unpack the wheels for a system. pyproject.toml leaves out pyjpegls, which has none."""
    command = ["uv", "pip", "install", "--target", site_packages, ".[pyside6,bioimageio]"]
    command += ["--python-version", PYTHON, "--python-platform", PLATFORMS[platform]]
    command += ["--no-compile-bytecode", "--reinstall-package", "napari-pmrseg"]
    if platform == "linux-64" and not cuda:  # elsewhere, the default torch has no CUDA
        command += ["--torch-backend", "cpu"]
    settings = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    subprocess.run(command, cwd=ROOT, env=settings, check=True)


def remove_unused(site_packages: Path) -> None:
    """Delete Qt's GPL parts, torch's compiler, and commands that name the builder's Python."""
    unused = [site_packages / "bin", site_packages / "torch" / "include"]
    unused += site_packages.glob("triton*")
    for pattern in UNUSED_QT:
        unused += (site_packages / "PySide6").rglob(pattern, case_sensitive=False)
    for path in unused:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def add_icon(menu: Path) -> None:
    """Add the files from which conda makes the icon, in the way of each system."""
    menu.mkdir()
    shutil.copy(HERE / "menu.json", menu / f"{NAME}.json")
    shutil.copy(HERE / "launch.py", menu)
    with Image.open(HERE / "icon.png") as icon:
        for suffix in ("png", "ico", "icns"):
            icon.save(menu / f"{NAME}.{suffix}")


def describe(folder: Path, project: metadata.Distribution, version: str, platform: str) -> None:
    """Write the package's metadata.

    As the package is marked "noarch: python", conda puts site-packages where the system has it,
    compiles the bytecode and writes the commands.
    """
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    paths = [
        {
            "_path": path.relative_to(folder).as_posix(),
            "path_type": "hardlink",
            "size_in_bytes": path.stat().st_size,
        }
        for path in files
    ]
    scripts = project.entry_points.select(group="console_scripts")
    commands = [f"{script.name} = {script.value}" for script in scripts]
    documents = {
        "index": {
            "name": NAME,
            "version": version,
            "build": "0",
            "build_number": 0,
            "subdir": platform,
            "noarch": "python",
            "depends": [
                f"python {PYTHON}.*",
                f"python_abi {PYTHON}.* *_cp{PYTHON.replace('.', '')}",
            ],
        },
        "link": {
            "noarch": {"type": "python", "entry_points": commands},
            "package_metadata_version": 1,
        },
        "paths": {"paths": paths, "paths_version": 1},
    }
    (folder / "info").mkdir()
    for name, document in documents.items():
        (folder / "info" / f"{name}.json").write_text(json.dumps(document))


def build_channel(work: Path, platform: str, *, cuda: bool, compression: int) -> str:
    """Make `work`/channel, a conda channel that holds the package, and return its version."""
    folder = work / "package"
    site_packages = folder / "site-packages"
    install_wheels(site_packages, platform, cuda=cuda)
    remove_unused(site_packages)
    add_icon(folder / "Menu")
    (project,) = metadata.distributions(name="napari-pmrseg", path=[str(site_packages)])
    # The package is unpacked into a folder of its name, and Windows limits a path's length.
    short_version = project.version.partition("+")[0]
    describe(folder, project, short_version, platform)

    subdir = work / "channel" / platform
    subdir.mkdir(parents=True)
    conda_packages.create(
        str(folder),
        None,
        f"{NAME}-{short_version}-0.conda",
        str(subdir),
        compression_level=compression,
        compression_threads=os.cpu_count(),
    )
    update_index(str(subdir.parent))
    return project.version
