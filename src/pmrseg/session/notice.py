"""What the user is told."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Notice:
    text: str = ""
    level: Literal["info", "warning", "error"] = "info"
    details: tuple[str, ...] = ()  # one line for each file concerned
