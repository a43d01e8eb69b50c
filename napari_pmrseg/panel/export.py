"""Step 5: masks out, on their images' own grids, and their measurements."""

from napari_pmrseg.dialogs import prompts
from napari_pmrseg.dialogs.measurements import MeasurementTable
from napari_pmrseg.widgets import JobBar, Section, allow, fill, row
from napari_pmrseg.workspace import Workspace
from pmrseg.core.words import counted
from pmrseg.io.masks.formats import FORMATS
from pmrseg.jobs.job import JobKind
from pmrseg.session.exchange import export_masks
from pmrseg.session.measuring import export_measurements

_REPORT, _ANONYMOUS = "report", "anonymous"
_FORMATS = [
    ("Automatic", None),
    *((format.title, name) for name, format in FORMATS.items()),
    ("Tables and report", _REPORT),
    ("Tables and report, without names", _ANONYMOUS),
]


class ExportStep(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Measure and export")
        self.format = self.choice(lambda _: None)
        self.format.setToolTip(
            "Automatic is PNG for a picture, NRRD for an NRRD, and otherwise NIfTI"
        )
        fill(self.format, _FORMATS, None)
        self.this = self.button("This one…", self._export_this)
        self.every = self.button("All…", self._export_all)
        self.progress = JobBar(workspace, JobKind.EXPORT)
        self.measure = self.button("Measure…", self._show_measurements)
        self.add(row(self.measure, self.format, self.this, self.every), self.progress)

    def refresh(self) -> None:
        review = self.review
        busy = "An export is running." if review.jobs.is_running(JobKind.EXPORT) else ""
        statuses = [record.status for record in review.project.records]
        has_mask = bool(statuses) and statuses[review.index] != "new"
        allow(self.this, busy if has_mask else "This image has no mask yet.")
        unless = "No image has a mask yet." if {*statuses} <= {"new", "skipped"} else busy
        allow(self.every, unless, "Every mask, except those of skipped images.")

    def _show_measurements(self) -> None:
        prompts.show_beside(self, "Measurements", (440, 420), MeasurementTable(self.workspace))

    def _export_this(self) -> None:
        self._export([self.review.index])

    def _export_all(self) -> None:
        records = self.review.project.records
        self._export([row for row, record in enumerate(records) if record.status != "skipped"])

    def _export(self, rows: list[int]) -> None:
        kind, folder = self.format.currentData(), prompts.ask_folder(self, "Export to a folder")
        if folder and kind in (_REPORT, _ANONYMOUS):
            export_measurements(self.review, rows, folder, kind == _ANONYMOUS, self._may_replace)
        elif folder:
            export_masks(self.review, rows, folder, kind, self._may_replace)

    def _may_replace(self, count: int) -> bool:
        question = f"That folder already has {counted(count, 'file')} of the same name."
        return prompts.confirm(self, question, "Replace")
