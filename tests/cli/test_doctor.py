"""`pmrseg doctor` on simulated computers: a script stands in for NVIDIA's nvidia-smi."""

import importlib
import os
import sys

import pytest
import torch
from typer.testing import CliRunner

from pmrseg.cli import app
from pmrseg.cli.nvidia import nvidia_advice
from pmrseg.core.log import log_path
from pmrseg.inference.acceleration import device


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Returns a function that installs an nvidia-smi which prints the given lines."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(*lines, status=0):
        if os.name == "nt":
            program, start = tmp_path / "nvidia-smi.bat", "@echo off"
        else:
            program, start = tmp_path / "nvidia-smi", "#!/bin/sh"
        program.write_text("\n".join([start, *(f"echo {x}" for x in lines), f"exit {status}\n"]))
        program.chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("card", "installed_cuda", "backend", "driver"),
    [
        ("RTX 4060, 8.9, 591.44", None, "cu132", None),
        ("RTX 4060, 8.9, 551.86", None, "cu132", 580),
        ("RTX 4060, 8.9, 550.54.14", "13.2", None, 580),
        ("GTX 1650, 7.5, 580.65.06", None, "cu132", None),
        ("GTX 1080, 6.1, 580.65.06", "13.2", "cu126", None),
        ("Tesla V100, 7.0, 535.104.05", None, "cu126", None),
        ("GTX 1080, 6.1, 516.94", "12.6", None, 528),
        ("RTX 5090, 12.0, 591.44", "12.6", "cu132", None),
    ],
)
def test_an_unused_card_is_told_its_torch_and_driver(
    nvidia_smi, card, installed_cuda, backend, driver
):
    nvidia_smi(card)
    advice = nvidia_advice(installed_cuda)
    assert card.partition(",")[0] in advice
    if backend:
        assert f"--torch-backend {backend} " in advice and sys.executable in advice
    else:
        assert "uv pip" not in advice
    if driver:
        assert f"install driver {driver} " in advice
    else:
        assert "install driver" not in advice


@pytest.mark.parametrize(
    ("card", "installed_cuda"), [("RTX 4060, 8.9, 591.44", "13.0"), ("T4, 7.5, 535.10", "12.6")]
)
def test_a_torch_that_suits_the_card_is_left_alone(nvidia_smi, card, installed_cuda):
    nvidia_smi(card)
    assert nvidia_advice(installed_cuda) == ""


def test_no_driver_needs_no_advice(nvidia_smi):
    assert nvidia_advice(None) == ""


def test_the_newest_of_two_cards_decides(nvidia_smi):
    nvidia_smi("GTX 1080, 6.1, 591.44", "RTX 5090, 12.0, 591.44")
    assert "RTX 5090 needs the build for CUDA 13.2" in nvidia_advice(None)


def test_a_card_that_no_torch_supports_is_not_sent_to_install_one(nvidia_smi):
    nvidia_smi("GTX 780, 3.5, 512.15")
    assert "too old for every build" in nvidia_advice("13.2")


@pytest.mark.parametrize(("lines", "status"), [(["No devices were found"], 6), (["?"], 0), ([], 0)])
def test_a_driver_that_describes_no_card_is_named(nvidia_smi, lines, status):
    nvidia_smi(*lines, status=status)
    assert "does not describe any card" in nvidia_advice("13.2")


@pytest.mark.skipif(torch.accelerator.is_available(), reason="the GPU is in use here")
def test_the_doctor_gives_the_advice_knows_pyside6_and_names_the_log(nvidia_smi, monkeypatch):
    nvidia_smi("RTX 4060, 8.9, 591.44")
    monkeypatch.setattr(torch.version, "cuda", None)
    doctor = importlib.import_module("pmrseg.cli.doctor")  # the command has the same name
    installed = {"napari": "0.10.1", "PySide6-Essentials": "6.12.1"}
    monkeypatch.setattr(doctor, "_version", lambda name: installed.get(name, ""))
    monkeypatch.setattr(doctor, "_START_QT", "pass")
    monkeypatch.setattr(device, "why_gpu_is_unused", lambda: "Its results are wrong.")
    output = CliRunner().invoke(app, ["doctor"]).output
    assert "Its results are wrong. This torch is for the CPU alone" in output
    assert "Viewer:        PySide6 6.12.1" in output
    assert str(log_path()) in output
