"""What the user is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pmrseg.core.errors import InternalError, for_user


@dataclass(frozen=True)
class Notice:
    """One message. The panel shows only the latest."""

    text: str = ""
    level: Literal["info", "warning", "error"] = "info"
    details: tuple[str, ...] = ()  # one line for each file concerned
    is_bug: bool = False  # its traceback is in the log

    @classmethod
    def of_error(cls, error: Exception) -> Self:
        """Put any exception into a sentence. A bug is logged too."""
        told = for_user(error)
        return cls(str(told), "error", is_bug=isinstance(told, InternalError))

    @classmethod
    def of_batch(cls, text: str, problems: Sequence[str]) -> Self:
        """Report on a batch, with a sentence for each item that failed."""
        if not problems:
            return cls(text)
        text = f"{text} Failed: {len(problems)}. {problems[0]}"
        return cls(text, "warning", tuple(problems), any(map(InternalError.is_in, problems)))
