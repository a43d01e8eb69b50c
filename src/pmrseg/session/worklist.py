"""A project's cases as the user goes through them: filtered, and in some order."""

from collections.abc import Callable
from dataclasses import dataclass

from pmrseg.project.project import Project
from pmrseg.project.record import CaseRecord, Effort


def _is_to_do(record: CaseRecord) -> bool:
    return record.status not in ("approved", "skipped")


ALL_CASES = "All"
FILTERS: dict[str, Callable[[CaseRecord], bool]] = {
    ALL_CASES: lambda record: True,
    "To do": _is_to_do,
    "Edited": lambda record: record.status == "edited",
    "Approved": lambda record: record.has_approval,
    "Skipped": lambda record: record.status == "skipped",
    "Flagged": lambda record: record.flagged,
}


@dataclass(frozen=True)
class Worklist:
    """A view of a project. Its rows are the project's."""

    project: Project
    of_layers: bool = False  # its images were in the viewer already
    filter: str = ALL_CASES
    least_sure_first: bool = False

    def shown(self, current: int | None = None) -> list[int]:
        """Return the rows that pass the filter, and the current one, in the chosen order."""
        passes, records = FILTERS[self.filter], self.project.records
        rows = [row for row, record in enumerate(records) if row == current or passes(record)]
        if self.least_sure_first:
            rows.sort(key=lambda row: _certainty(records[row]))
        return rows

    def next_to_do(self, after: int | None = None) -> int | None:
        """Return the first other row that is neither approved nor skipped, going round the list."""
        rows = self.shown(after)
        if after in rows:
            place = rows.index(after)
            rows = rows[place + 1 :] + rows[:place]
        return next((row for row in rows if _is_to_do(self.project.records[row])), None)

    def efforts(self) -> list[Effort]:
        """Return how much each approved mask was corrected, in the order of their approval."""
        approved = (record for record in self.project.records if record.approved)
        efforts = (record.effort for record in approved if record.effort)
        return sorted(efforts, key=lambda effort: effort.time)


def _certainty(record: CaseRecord) -> float:
    """A case with no prediction comes after all the others."""
    return 2 if record.uncertainty is None else 1 - record.uncertainty
