"""What the user is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pmrseg.core.errors import InternalError, for_user
from pmrseg.core.words import counted
from pmrseg.project.project import Project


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

    @classmethod
    def of_project(cls, project: Project) -> Self:
        """Report what was damaged or left out when a project was opened."""
        sentences, problems = project.damage[:1], project.problems
        if len(problems) == 1:
            sentences.append(problems[0])
        elif problems:
            sentences.append(f"{len(problems)} files were left out.")
        if project.mask_files:
            masks = counted(project.mask_files, "mask file")
            sentences.append(f"Found {masks} among the images: use More → Import masks.")
        lines = (*project.damage, *problems)
        details = lines if len(lines) > 1 else ()
        return cls(" ".join(sentences), "warning" if lines else "info", details)
