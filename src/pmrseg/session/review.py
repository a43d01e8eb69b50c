"""Opening and closing a project's cases without losing a stroke, and announcing what changes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from psygnal import Signal

from pmrseg.core.case import Case
from pmrseg.core.classes import Classes
from pmrseg.core.errors import (
    Cancelled,
    ImageError,
    ModelError,
    PmrsegError,
    ReadOnlyError,
    StorageError,
)
from pmrseg.core.progress import OnProgress
from pmrseg.core.settings import repair_settings
from pmrseg.imaging.scan import Scan
from pmrseg.io.listing import Listing, with_unique_stems
from pmrseg.jobs.job import JobKind, Jobs
from pmrseg.project.project import Project, list_images
from pmrseg.project.record import CaseRecord
from pmrseg.project.saved import Source
from pmrseg.project.snapshots import case_for
from pmrseg.session.autosave import Autosave
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.prefetch import Prefetched
from pmrseg.session.worklist import Worklist


class Review:
    """The open project, and the case that is on screen.

    It lives on one thread, which calls `tick` often. Slow work goes to `jobs`.
    """

    project_changed = Signal()  # another project was opened
    worklist_changed = Signal()  # its filter or its order
    shown = Signal()  # `source` or `open` is another object now
    mask_changed = Signal()
    records_changed = Signal()
    approvals_changed = Signal()
    classes_changed = Signal()
    notice_changed = Signal()  # or `save_error`
    changed = Signal()  # follows any of those but `mask_changed`, and any change of `jobs`

    def __init__(self) -> None:
        self.jobs = Jobs()
        self.worklist = Worklist(Project.of_cases())
        self.index = 0  # the row of the case on screen
        self.source: Source | None = None  # the image on screen
        self.open: OpenCase | None = None  # its mask, unless that cannot be changed here
        self.classes = Classes()  # that can be painted
        self.model_classes = Classes()  # of the chosen model
        self.notice = Notice()
        self.save_error = ""
        self.needs_work_folder = False
        self.prefetched: Prefetched | None = None
        self._autosave: Autosave | None = None
        self._records: list[CaseRecord] = []
        self._project_revision = self._mask_revision = 0
        self._class_sources: tuple[Classes, ...] = ()
        self._case_lock = threading.Lock()  # to open or close a case, on screen or off it
        self.jobs.failed.connect(self._report)
        self.jobs.changed.connect(self.changed)
        with self.reporting():
            if damage := repair_settings():
                self.tell(Notice(damage, "warning"))

    @property
    def project(self) -> Project:
        """The open project, which has no cases at first."""
        return self.worklist.project

    def tick(self) -> None:
        """Deliver the jobs that have ended, and announce what other threads have changed."""
        self.jobs.deliver()
        if self._announce_changes():
            self.changed.emit()

    def tell(self, notice: Notice) -> None:
        """Replace the message that the user sees."""
        self.notice = notice
        self.notice_changed.emit()
        self.changed.emit()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Run what the user asked for. A failure becomes one sentence, and work goes on."""
        try:
            yield
        except Exception as error:
            self._report(error)
        self._announce_changes()
        self.changed.emit()

    def open_paths(self, paths: Sequence[Path], seeking: CaseRecord | None = None) -> None:
        """Open files and folders, at the case that has this record or else at the first to do."""

        def read_work(listing: Listing) -> None:
            # The open case is closed first, so that the new project sees all of its work.
            self.close_and_clear()

            def work(on_progress: OnProgress) -> Project:
                project = Project(paths, listing, on_progress)
                project.move_work_to_images(on_progress)
                return project

            self.jobs.start(JobKind.OPEN, "Reading your work", work, show)

        def show(project: Project) -> None:
            worklist = Worklist(project)
            if seeking and seeking.image and seeking in project.records:
                self._set_worklist(worklist, project.records.index(seeking))
            else:
                self._set_worklist(worklist, worklist.next_to_do() or 0)

        self._refuse_while_importing()
        self.jobs.start(
            JobKind.OPEN, "Looking for images", lambda on: list_images(paths, on), read_work
        )

    def open_pixels(
        self, scan: Scan, name: str, origin: Sequence[Path], on_case: Callable[[Case], None]
    ) -> None:
        """Open an image that is in the viewer. Such images gather in one project."""

        def show(case: Case) -> None:
            self.close_and_clear()
            cases = self.project.cases if self.worklist.of_layers else []
            files = [known.files for known in cases]
            if case.files in files:
                self._set_worklist(self.worklist, files.index(case.files))
            else:
                project = Project.of_cases(with_unique_stems([*cases, case]))
                self._set_worklist(Worklist(project, of_layers=True), len(cases))
            on_case(case)

        self._refuse_while_importing()
        self.jobs.start(JobKind.OPEN, "Opening", lambda _: case_for(scan, name, origin), show)

    def go_to(self, index: int, then: Callable[[], None] = lambda: None) -> None:
        """Save the open case, and open the one in another row."""
        self._refuse_while_importing()
        self.save()
        case = self.project.cases[index]
        is_gone = not all(path.exists() for path in (case.files[0], case.files[-1]))
        if is_gone and all(path.is_dir() for path in self.project.paths):
            self.open_paths(self.project.paths, seeking=self.project.records[index])
            return

        def read(on_progress: OnProgress) -> Source | ImageError:
            prefetched = self.prefetched
            try:
                if prefetched and prefetched.is_of(case):
                    return prefetched.source
                return Source.read(case, on_progress)
            except ImageError as error:
                return error

        def show(result: Source | ImageError) -> None:
            self.close_case()
            self.index = index
            if isinstance(result, ImageError):
                self._show(None)
                raise result
            self._show(result)
            then()

        self.jobs.start(JobKind.OPEN, "Opening", read, show)

    def arrange(self, **changes: Any) -> None:
        """Change the worklist's `filter`, or its order by `least_sure_first`."""
        self.worklist = replace(self.worklist, **changes)
        self.worklist_changed.emit()

    def why_no_open_case(self) -> str:
        """Return why there is no mask to work on just now, or nothing if there is one."""
        if self.jobs.is_running(JobKind.OPEN):
            return "The image is still opening."
        return "" if self.open else "Open an image first."

    def why_not_editable(self) -> str:
        """Return why the mask cannot be corrected or approved just now, or nothing if it can."""
        if self.jobs.is_running(JobKind.PREDICT):
            return self.why_no_open_case() or "Wait for the prediction, or stop it."
        return self.why_no_open_case()

    def require_editable(self) -> None:
        """Raise PmrsegError if the mask cannot be corrected just now."""
        if why_not := self.why_not_editable():
            raise PmrsegError(why_not)

    def require_open(self) -> OpenCase:
        """Return the open case, or raise ImageError."""
        if self.open is None:
            raise ImageError("Open an image first.")
        return self.open

    @contextmanager
    def open_offscreen(
        self, project: Project, row: int, source: Source
    ) -> Iterator[OpenCase | None]:
        """Open a case that is not on screen, from a job. For the one on screen, give None."""
        with self._case_lock:
            if project is not self.project:
                raise Cancelled
            if self.open and self.open.row == row:
                yield None
                return
            with OpenCase(project, row, source) as case:
                yield case
                case.save()

    def save(self) -> None:
        """Save the open case, with what a tool is still doing to it."""
        self.jobs.wait_for(JobKind.EDIT)
        if self.open:
            self.open.save()

    def close_case(self, discard: bool = False) -> None:
        """Close the open case. If its edits cannot be saved, raise and leave it open."""
        if self.open and self._autosave:
            if not discard:
                self.open.save()
            self._autosave.stop()
            self.jobs.cancel(JobKind.PREDICT, JobKind.EDIT)
            with self._case_lock:
                self.open.close()
                self.open = self._autosave = None

    def close_and_clear(self) -> None:
        """Close the case, take it off the screen, and stop the jobs that write to other cases."""
        if self.jobs.is_running(JobKind.CALIBRATE):
            raise StorageError("The images are being calibrated: wait for that, or stop it.")
        self.jobs.cancel(JobKind.OPEN, JobKind.PREDICT_ALL, JobKind.PREFETCH)
        self.prefetched = None
        self.close_case()
        with self._case_lock:  # a job may still be writing to a case off screen
            self._show(None)

    def read_axes_as(self, axes: str) -> None:
        """Give the open image's axes other meanings, and start a new mask."""
        if self.open:
            self.jobs.cancel(JobKind.PREDICT, JobKind.EDIT)
            self.open.start_over(axes)
            self.close_case(discard=True)
            self._show(self.source)

    def name_classes(self, before: Classes, after: Classes) -> None:
        """Rename, recolour or add classes, at a moment when no case is being saved."""
        with self._case_lock:
            self.require_open().name_classes(before, after)
        self._announce_changes()

    def keep_work_in(self, destination: Path) -> None:
        """Go on in another folder, as the images' own is read-only or its disk is full."""
        self._refuse_while_importing()
        self.jobs.cancel(JobKind.PREDICT_ALL)
        with self._case_lock:
            (self.open or self.project).keep_work_in(destination)
        self.tell(Notice(f"Your work on these images is now kept in {destination}."))
        if not self.open:
            self.go_to(self.index)

    def _set_worklist(self, worklist: Worklist, index: int) -> None:
        with self._case_lock:
            is_new = worklist.project is not self.project
            self.worklist = worklist
        self.index = index
        self.tell(Notice.of_project(worklist.project))
        if is_new:
            self._records = []
            self._project_revision = -1
            self.project_changed.emit()
        self.go_to(index)

    def _show(self, source: Source | None) -> None:
        self.source, self.needs_work_folder = source, False
        try:
            if source:
                self._open_for_editing(source)
        except ReadOnlyError:
            self.needs_work_folder = True
            raise
        finally:
            self.shown.emit()

    def _open_for_editing(self, source: Source) -> None:
        with self._case_lock:
            self.open = case = OpenCase(self.project, self.index, source)
        self._follow_classes()
        case.offer(self.classes)
        self._autosave = Autosave(case)
        if warnings := [*case.warnings, *source.scan.warnings]:
            self.tell(Notice(" ".join(warnings), "warning", self.notice.details))

    def _announce_changes(self) -> bool:
        """Emit a signal for each thing that has changed, and return whether any had."""
        changes = [self._follow_autosave(), self._follow_records(), self._follow_classes()]
        if self.open:
            self.source = self.open.source  # its folder may have moved
            if self.open.live.revision != self._mask_revision:
                self._mask_revision = self.open.live.revision
                self.mask_changed.emit()
        return any(changes)

    def _follow_autosave(self) -> bool:
        error = self._autosave.error if self._autosave else ""
        if error == self.save_error:
            return False
        if not error:
            self.notice = Notice("Your corrections are saved now.")
        self.save_error = error
        self.notice_changed.emit()
        return True

    def _follow_records(self) -> bool:
        if self.project.revision == self._project_revision:
            return False
        self._project_revision = self.project.revision
        old, self._records = self._records, list(self.project.records)
        self.records_changed.emit()
        if _approvals(old) != _approvals(self._records):
            self.approvals_changed.emit()
        return True

    def _follow_classes(self) -> bool:
        """Offer the project's classes, and the model's too unless they are another task's."""
        own, models = self.project.classes, self.model_classes
        if (own, models) == self._class_sources:
            return False
        self._class_sources, self.classes = (own, models), own
        with suppress(ModelError):  # too many
            self.classes = own.including_related(models)
        if self.open:
            self.open.offer(self.classes)
        self.classes_changed.emit()
        return True

    def _report(self, error: Exception) -> None:
        self.tell(Notice.of_error(error))

    def _refuse_while_importing(self) -> None:
        if self.jobs.is_running(JobKind.IMPORT):
            raise StorageError("Masks are being imported: wait for that, or stop it.")


def _approvals(records: list[CaseRecord]) -> list[object]:
    return [(record.approved, record.rois) for record in records]
