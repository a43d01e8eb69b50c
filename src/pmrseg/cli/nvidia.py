"""Work out which torch and which driver an unused NVIDIA card needs."""

import shutil
import subprocess
import sys
from typing import NamedTuple

_QUERY = ["--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
_QUERY_SECONDS = 30


class Card(NamedTuple):
    name: str
    capability: float  # NVIDIA's "compute capability", which numbers the generations of cards
    driver: int  # the driver's major version


class Build(NamedTuple):
    cuda: str
    oldest_card: float
    newest_card: float
    oldest_driver: int

    def supports(self, card: Card) -> bool:
        return self.oldest_card <= card.capability <= self.newest_card


# torch's builds for each major version of CUDA, the best first.
_BUILDS = (
    Build(cuda="13.2", oldest_card=7.5, newest_card=float("inf"), oldest_driver=580),
    Build(cuda="12.6", oldest_card=5.0, newest_card=9.0, oldest_driver=528),
)


def nvidia_advice(installed_cuda: str | None) -> str:
    """Say what to install so that torch can use this computer's NVIDIA card.

    `installed_cuda` is `torch.version.cuda`, which is None for a CPU build. The advice is empty if
    there is no NVIDIA driver, or if the card, the driver and the build suit each other.
    """
    program = shutil.which("nvidia-smi")  # it comes with the driver
    if not program:
        return ""
    try:
        card = _newest_card(program)
    except OSError, ValueError, subprocess.SubprocessError:
        return (
            "NVIDIA's driver does not describe any card. If you have one, install driver "
            f"{_BUILDS[0].oldest_driver} or newer, and restart the computer."
        )
    return _advice(card, installed_cuda)


def _newest_card(program: str) -> Card:
    answer = subprocess.check_output([program, *_QUERY], text=True, timeout=_QUERY_SECONDS)
    cards = []
    for line in answer.strip().splitlines():
        name, capability, driver = line.rsplit(",", 2)
        cards.append(Card(name, float(capability), int(_major(driver))))
    return max(cards, key=lambda card: card.capability)


def _advice(card: Card, installed_cuda: str | None) -> str:
    suitable = [build for build in _BUILDS if build.supports(card)]
    if not suitable:
        return f"The {card.name} is too old for every build of torch, so the CPU does the work."
    installed = [build for build in suitable if _major(build.cuda) == _major(installed_cuda or "")]
    build = (installed or suitable)[0]

    steps = []
    if card.driver < build.oldest_driver:
        steps.append(
            f"The {card.name} has driver {card.driver}, which is too old: "
            f"install driver {build.oldest_driver} or newer from NVIDIA."
        )
    if not installed:
        fault = f"is for CUDA {installed_cuda}" if installed_cuda else "is for the CPU alone"
        python = subprocess.list2cmdline([sys.executable])  # in quotes only if it has a space
        backend = f"cu{build.cuda.replace('.', '')}"
        steps.append(
            f"This torch {fault}, and the {card.name} needs the build for CUDA {build.cuda}. "
            f"To install it, run `{python} -m pip install uv`, and then "
            f"`{python} -m uv pip install --reinstall-package torch --torch-backend {backend} "
            '"torch>=2.16"`.'
        )
    return " ".join(steps)


def _major(version: str) -> str:
    return version.partition(".")[0]
