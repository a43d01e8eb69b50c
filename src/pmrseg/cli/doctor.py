"""What is installed, and what is wrong with it."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

from pmrseg.core.errors import sentence

_PACKAGES = ("napari-pmrseg", "numpy", "napari")
_BINDINGS = ("PyQt6", "PyQt5", "PySide6")
_EXTRAS = {"export": "onnxscript", "cluster": "distributed"}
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
    yield Finding("System", f"{platform.platform()}, {os.cpu_count()} cores")
    yield Finding("Python", platform.python_version())
    for name in _PACKAGES:
        yield Finding(name, _version(name) or "not installed", not _version(name))
    extras = [extra for extra, package in _EXTRAS.items() if _version(package)]
    yield Finding("Extras", ", ".join(extras) or "none")
    checks = {"torch": _torch, "Devices": _devices, "Models": _models, "Viewer": _viewer}
    for subject, check in checks.items():
        try:
            yield Finding(subject, *check())
        except Exception as error:
            yield Finding(subject, sentence(error), wrong=True)


def _version(package: str) -> str:
    return next((each.version for each in metadata.distributions(name=package)), "")


def _torch() -> tuple[str, bool]:
    import torch

    return torch.__version__, False  # unlike the package's version, this names the build


def _devices() -> tuple[str, bool]:
    from pmrseg.inference.acceleration.device import CPU, device_name, fastest_dtype, pick_device

    devices = dict.fromkeys([best := pick_device(), CPU])
    text = ", ".join(
        f"{device_name(d)} ({str(fastest_dtype(d)).partition('.')[2]})" for d in devices
    )
    if best == CPU and shutil.which("nvidia-smi"):
        text += ". NVIDIA's driver is here, but this torch does not use it: see the README."
    return text, False


def _models() -> tuple[str, bool]:
    import numpy as np

    from pmrseg.core.files import require_writable
    from pmrseg.core.progress import ignore_progress
    from pmrseg.core.settings import home
    from pmrseg.imaging.scan import Scan
    from pmrseg.jobs.networks import Predictor
    from pmrseg.models.library import find_model, model_files
    from pmrseg.models.weights import load_network

    models, predictor = [find_model(path) for path in model_files()], Predictor()
    for model in models:
        load_network(model)
    try:
        predictor.predict(Scan.from_array(np.eye(64)), models[0], "auto", ignore_progress)
    finally:
        predictor.close()
    require_writable(next(folder for folder in (home(), *home().parents) if folder.exists()))
    return f"{len(models)} load, and a child process predicts. Yours are kept in {home()}.", False


def _viewer() -> tuple[str, bool]:
    found = ", ".join(f"{name} {_version(name)}" for name in _BINDINGS if _version(name))
    if not found:
        return "There is no Qt binding, so only the commands work: add the 'pyqt6' extra.", True
    if "," in found:
        return f"{found} clash: uninstall all but one.", True
    release = tuple(map(int, _version("napari").split(".")[:2]))
    if found.startswith("PyQt5") and release >= (0, 10):
        return "This napari refuses PyQt5: replace that with PyQt6, or install 'napari<0.10'.", True
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        return f"{found}. There is no display here to try it on.", False
    command = [sys.executable, "-P", "-c", _START_QT]
    done = subprocess.run(command, capture_output=True, text=True, timeout=_QT_SECONDS)
    if done.returncode:
        return f"{found} does not start: {' '.join(done.stderr.split())[-400:]}", True
    return f"{found} starts.", False
