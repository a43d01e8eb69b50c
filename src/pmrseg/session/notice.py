"""What the user is told."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Notice:
    text: str = ""
    level: Literal["info", "warning", "error"] = "info"
    details: tuple[str, ...] = ()  # one line for each file concerned


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
