"""The checks of `pmrseg doctor`, which say what is installed and what is wrong with it."""

import os
import platform
import subprocess
import sys
import warnings
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

from pmrseg.cli.nvidia import nvidia_advice
from pmrseg.core.errors import GpuFull, sentence
from pmrseg.core.home import home
from pmrseg.core.log import log_path

_PACKAGES = ("napari-pmrseg", "numpy", "napari")
# Each Qt binding, and the package that holds its widgets.
_BINDINGS = {"PyQt6": "PyQt6", "PyQt5": "PyQt5", "PySide6": "PySide6-Essentials"}
# Each extra, and a package that only it installs.
_EXTRAS = {"export": "onnxscript", "bioimageio": "bioimageio.spec", "cluster": "distributed"}
_START_QT = """
from qtpy.QtWidgets import QApplication
QApplication([])
import napari_pmrseg.contributions.dock
"""
_QT_SECONDS = 120


class Finding(NamedTuple):
    subject: str
    text: str
    wrong: bool = False


def examine() -> Iterator[Finding]:
    """Run each check in turn. One that fails becomes a finding, so that the rest still run."""
    yield Finding("System", f"{platform.platform()}, {os.cpu_count()} cores")
    yield Finding("Python", platform.python_version())
    for name in _PACKAGES:
        version = _version(name)
        yield Finding(name, version or "not installed", wrong=not version)
    extras = [extra for extra, package in _EXTRAS.items() if _version(package)]
    yield Finding("Extras", ", ".join(extras) or "none")
    checks = {"torch": _torch, "Devices": _devices, "Models": _models, "Viewer": _viewer}
    for subject, check in checks.items():
        try:
            text, wrong = check()
        except Exception as error:
            text, wrong = sentence(error), True
        yield Finding(subject, text, wrong)
    if log_path().exists():
        yield Finding("Log", f"{log_path()} lists unexpected errors: send it with a bug report.")
    else:
        yield Finding("Log", f"No unexpected error has been logged in {log_path()}.")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _torch() -> tuple[str, bool]:
    import torch

    return torch.__version__, False  # unlike the package's version, this names the build


def _devices() -> tuple[str, bool]:
    import torch

    from pmrseg.inference.acceleration import device

    with warnings.catch_warnings(action="ignore", category=GpuFull):  # the reason is given below
        best = device.pick_device()
    names = []
    for each in dict.fromkeys([best, device.CPU]):
        precision = str(device.fastest_dtype(each)).removeprefix("torch.")
        names.append(f"{device.device_name(each)} ({precision})")
    text = ", ".join(names)
    if best == device.CPU:
        reasons = f"{device.why_gpu_is_unused()} {nvidia_advice(torch.version.cuda)}".strip()
        if reasons:
            text += f". {reasons}"
    return text, False


def _models() -> tuple[str, bool]:
    import numpy as np

    from pmrseg.core.files import require_writable
    from pmrseg.core.progress import ignore_progress
    from pmrseg.imaging.scan import Scan
    from pmrseg.jobs.networks import PredictionClient
    from pmrseg.models.library import find_model, model_files
    from pmrseg.models.weights import load_network

    models, predictor = [find_model(path) for path in model_files()], PredictionClient()
    for model in models:
        load_network(model)
    try:
        predictor.predict(Scan.from_array(np.eye(64)), models[0], "auto", ignore_progress)
    finally:
        predictor.close()
    require_writable(next(folder for folder in (home(), *home().parents) if folder.exists()))
    return f"{len(models)} load, and a child process predicts. Yours are kept in {home()}.", False


def _viewer() -> tuple[str, bool]:
    versions = {name: _version(package) for name, package in _BINDINGS.items()}
    bindings = [f"{name} {version}" for name, version in versions.items() if version]
    if not bindings:
        return "There is no Qt binding, so only the commands work: add the 'pyqt6' extra.", True
    if len(bindings) > 1:
        return f"{' and '.join(bindings)} clash: uninstall all but one.", True
    release = tuple(int(number) for number in _version("napari").split(".")[:2])
    if versions["PyQt5"] and release >= (0, 10):
        return "This napari refuses PyQt5: replace that with PyQt6, or install 'napari<0.10'.", True
    (binding,) = bindings
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        return f"{binding}. There is no display here to try it on.", False
    command = [sys.executable, "-P", "-c", _START_QT]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=_QT_SECONDS)
    if done.returncode:
        return f"{binding} does not start: {' '.join(done.stderr.split())[-400:]}", True
    return f"{binding} starts.", False
