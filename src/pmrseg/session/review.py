"""Going through the cases: which one is open, and moving on without losing a stroke."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from psygnal import Signal

from pmrseg.core.case import Case
from pmrseg.core.classes import Classes
from pmrseg.core.errors import ImageError, PmrsegError, ReadOnlyError, StorageError, sentence
from pmrseg.core.progress import OnProgress
from pmrseg.core.words import counted
from pmrseg.imaging.scan import Scan
from pmrseg.jobs.job import Jobs
from pmrseg.project.case_files import CaseFiles
from pmrseg.project.project_classes import write_classes
from pmrseg.project.saved import Source
from pmrseg.project.snapshots import case_for
from pmrseg.project.work_folder import Places, WorkFolder, move_work
from pmrseg.session.autosave import Autosave
from pmrseg.session.notice import Notice
from pmrseg.session.open_case import OpenCase
from pmrseg.session.prefetch import Prefetched
from pmrseg.session.worklist import EVERY, Worklist


class Review:
    """Lives on one thread, which calls `tick` often. Slow work goes to `jobs`."""

    changed = Signal()
    shown = Signal()  # `source` or `open` is another object now
    approvals_changed = Signal()

    def __init__(self) -> None:
        self.jobs = Jobs()
        self.worklist = Worklist()
        self.index = 0
        self.source: Source | None = None  # the image on screen
        self.open: OpenCase | None = None  # its mask, unless that cannot be changed here
        self.notice = Notice()
        self.save_error = ""
        self.needs_work_folder = False
        self.ahead: Prefetched | None = None
        self._autosave: Autosave | None = None
        self._revision = 0
        self._turn = threading.Lock()  # to open or close a case, or to write one that is not open
        self.jobs.failed.connect(self._report)
        self.jobs.changed.connect(self.changed)

    def tick(self) -> None:
        self.jobs.deliver()
        before = self.save_error
        self.save_error = self._autosave.error if self._autosave else ""
        if before and not self.save_error:
            self.notice = Notice("Your corrections are saved now.")
        revision, self._revision = self._revision, self.open.revision if self.open else 0
        if self._copy_record() or (self.save_error, self._revision) != (before, revision):
            self.changed.emit()

    def tell(self, notice: Notice) -> None:
        self.notice = notice
        self.changed.emit()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """For whatever the user asks for: a failure becomes one sentence, and work goes on."""
        try:
            yield
        except Exception as error:
            self._report(error)
        self._copy_record()
        self.changed.emit()

    def open_paths(self, paths: Sequence[Path]) -> None:
        def show(worklist: Worklist) -> None:
            self._take(worklist, worklist.next_to_do(after=-1) or 0)

        self._refuse_while_importing()
        self.jobs.start("open", "Looking for images", lambda on: Worklist.of_paths(paths, on), show)

    def open_pixels(
        self, scan: Scan, name: str, origin: Sequence[Path], on_case: Callable[[Case], None]
    ) -> None:
        """Work on an image that is already in the viewer."""

        def show(case: Case) -> None:
            self._take(*self.worklist.with_layer(case))
            on_case(case)

        self._refuse_while_importing()
        self.jobs.start("open", "Opening", lambda _: case_for(scan, name, origin), show)

    def go_to(self, index: int, then: Callable[[], None] = lambda: None) -> None:
        self._refuse_while_importing()
        self.save()
        case = self.worklist.cases[index]

        def read(on_progress: OnProgress) -> Source | ImageError:
            try:
                if (ahead := self.ahead) and ahead.is_of(case):
                    return ahead.source
                return Source.read(case, on_progress)
            except ImageError as error:
                return error

        def show(result: Source | ImageError) -> None:
            self.close_case()
            self.index = index
            self._show(result if isinstance(result, Source) else None)
            if isinstance(result, ImageError):
                raise result
            then()

        self.jobs.start("open", "Opening", read, show)

    def go_on(self) -> None:
        """To the next case that is neither approved nor skipped."""
        self._copy_record()
        if (index := self.worklist.next_to_do(self.index)) is None:
            among = " among those shown" * (self.worklist.filter != EVERY)
            self.tell(Notice(f"There is no other image left to do{among}."))
        else:
            self.tell(Notice())
            self.go_to(index)

    def step(self, by: int) -> None:
        """Up or down the list as it is shown."""
        rows = self.worklist.shown(self.index)
        if 0 <= (place := rows.index(self.index) + by) < len(rows):
            self.tell(Notice())
            self.go_to(rows[place])

    def skip(self) -> None:
        if self.open:
            self.jobs.cancel("predict")
            self.save()
            self.open.skip()
        self.go_on()

    def order(self, least_sure_first: bool) -> None:
        worklist = self.worklist
        worklist.least_sure_first = least_sure_first
        if least_sure_first and (first := worklist.next_to_do(after=-1)) is not None:
            unknown = sum(record.status == "new" for record in worklist.records)
            self.tell(
                Notice(f"{unknown} without a mask come last: use Predict all." * bool(unknown))
            )
            if first != self.index:
                self.go_to(first)

    def unopened(self) -> str:
        """Why there is no mask to work on just now, if that is so."""
        opening = "The next image is opening." * ("open" in self.jobs.running)
        return opening or "Open an image first." * (self.open is None)

    def unsettled(self) -> str:
        """Why the mask cannot be corrected or approved just now, if that is so."""
        predicting = "Wait for the prediction, or stop it." * ("predict" in self.jobs.running)
        return self.unopened() or predicting

    def require_settled(self) -> None:
        if why_not := self.unsettled():
            raise PmrsegError(why_not)

    def require_open(self) -> OpenCase:
        if self.open is None:
            raise ImageError("Open an image first.")
        return self.open

    @contextmanager
    def aside(self, case: Case) -> Iterator[tuple[WorkFolder, CaseFiles] | None]:
        """From any thread, the files of a case that stays closed meanwhile. None if it is open."""
        with self._turn:
            if (shown := self.open) and shown.source.case.folder == case.folder:
                files = CaseFiles(Places().case_folder(case))  # whose lock is held already
                yield None if files == shown.files else (shown.folder, files)
                return
            folder, files = hold(case)
            try:
                yield folder, files
            finally:
                folder.release()

    def save(self) -> None:
        """With what a tool is still doing."""
        self.jobs.finish("edit")
        if self.open:
            self.open.save()
            self._copy_record()

    def close_case(self, discard: bool = False) -> None:
        """Raises, and leaves the case open, if its edits cannot be saved."""
        if self.open and self._autosave:
            self._autosave.abandon() if discard else self._autosave.finish()
            self.jobs.cancel("predict", "edit")
            self._copy_record()
            with self._turn:
                self.open.folder.release()
                self.open = self._autosave = None

    def put_away(self) -> None:
        """Close the case, and take it off the screen."""
        self.jobs.cancel("open", "all", "ahead")
        self.ahead = None
        self.close_case()
        self._show(None)

    def read_axes_as(self, axes: str) -> None:
        if self.open:
            self.open.start_over(axes)
            self.close_case()
            self._show(self.source)

    def name_classes(self, classes: Classes) -> None:
        if self.open:
            write_classes(self.open.folder, classes)
            self.worklist.classes = classes

    def keep_work_in(self, home: Path) -> None:
        """For images that are read-only, or on a disk that is full."""
        self._refuse_while_importing()
        self.jobs.cancel("all")
        move_work(self.worklist.root, {case.folder for case in self.worklist.cases}, home)
        self.worklist.read_records()
        self.tell(Notice(f"Your work on these images is now kept in {home}."))
        if not self.open:
            self.go_to(self.index)
        elif Places().work_folder(self.open.source.case.folder) != self.open.folder.path:
            old = self.open.folder
            self.open.rehome(*hold(self.open.source.case))
            old.release()
            self.save()

    def _take(self, worklist: Worklist, index: int) -> None:
        self.put_away()
        self.worklist, self.index = worklist, index
        self.tell(_listing_notice(worklist))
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
        with self._turn:
            folder, files = hold(source.case)
            try:
                self.open = OpenCase(source, folder, files)
            except Exception:
                folder.release()
                raise
        self._autosave = Autosave(self.open)
        if warnings := [*filter(None, [self.open.trouble]), *source.scan.warnings]:
            self.tell(Notice(" ".join(warnings), "warning", self.notice.details))

    def _copy_record(self) -> bool:
        if not self.open or (old := self.worklist.records[self.index]) == self.open.record:
            return False
        self.worklist.records[self.index] = new = self.open.record
        if (old.approved, old.parts) != (new.approved, new.parts):
            self.approvals_changed.emit()
        return True

    def _report(self, error: Exception) -> None:
        self.tell(Notice(sentence(error), "error"))

    def _refuse_while_importing(self) -> None:
        if "import" in self.jobs.running:
            raise StorageError("Masks are being imported: wait for that, or stop it.")


def hold(case: Case) -> tuple[WorkFolder, CaseFiles]:
    """Lock a case's work folder. The caller releases it."""
    places = Places()
    return WorkFolder(places.work_folder(case.folder)), CaseFiles(places.case_folder(case))


def _listing_notice(worklist: Worklist) -> Notice:
    parts = []
    if len(worklist.problems) == 1:
        parts.append(worklist.problems[0])
    elif worklist.problems:
        parts.append(f"{len(worklist.problems)} files were left out.")
    if worklist.mask_files:
        masks = counted(worklist.mask_files, "mask file")
        parts.append(f"Found {masks} among the images: use More → Import masks.")
    details = tuple(worklist.problems) if len(worklist.problems) > 1 else ()
    return Notice(" ".join(parts), "warning" if worklist.problems else "info", details)
