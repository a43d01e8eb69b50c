"""Step 1: what to work on."""

from functools import partial

from qtpy.QtCore import QModelIndex, QSize, Qt
from qtpy.QtGui import QResizeEvent
from qtpy.QtWidgets import QListView

from napari_pmrseg.dialogs import prompts
from napari_pmrseg.dialogs.mask_reading import TITLE, Importing
from napari_pmrseg.panel.case_list import CaseList
from napari_pmrseg.panel.reading import ReadingOptions
from napari_pmrseg.widgets import JobBar, Section, label, row, show_text
from napari_pmrseg.workspace import Workspace
from pmrseg.jobs.job import JobKind
from pmrseg.session.navigation import order
from pmrseg.session.notice import Notice
from pmrseg.session.worklist import ALL_CASES, FILTERS

_ICON_PX = 28


class _ShrinkingList(QListView):
    def sizeHint(self) -> QSize:
        """Ask for little, so that the list gives up its rows before the panel has to scroll."""
        return self.minimumSizeHint()

    def minimumSizeHint(self) -> QSize:
        return QSize(100, 3 * self.fontMetrics().height())

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self.scrollTo(self.currentIndex())


class ImagesStep(Section):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Images")
        self._importing = Importing.of(workspace)
        self.open_folder = self.button("Open folder…", self._open_folder)
        self.open_files = self.button("Open files…", self._open_files)
        more, self.menu = self.more_button(self._fill_menu)
        self._showing, self.show_menu = self.more_button(self._fill_show_menu)
        self.beside_heading(self._showing)

        self._cases = CaseList(self, workspace.thumbnails)
        self.list = _ShrinkingList()
        self.list.setModel(self._cases)
        self.list.setIconSize(QSize(_ICON_PX, _ICON_PX))
        self.list.setUniformItemSizes(True)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.clicked.connect(self._pick)
        selection = self.list.selectionModel()
        assert selection
        selection.currentChanged.connect(self._pick)
        self._marking = False

        self.about = label()
        self.reading = ReadingOptions(workspace)
        self.progress = JobBar(workspace, JobKind.OPEN, JobKind.IMPORT)
        self.add(row(self.open_folder, self.open_files, more))
        self.column.addWidget(self.list, stretch=1)
        self.add(self.progress, self.about, self.reading)

    def refresh(self) -> None:
        review, worklist, project = self.review, self.review.worklist, self.review.project
        self._marking = True
        self._cases.show(worklist, review.index)
        if project.cases and not review.jobs.is_running(JobKind.OPEN):
            self.list.setCurrentIndex(self._cases.index(self._cases.rows.index(review.index)))
        self._marking = False
        approved = sum(record.status == "approved" for record in project.records)
        self.heading.setText(
            f"Images: {approved} of {len(project.cases)} approved" if project.cases else "Images"
        )
        self._showing.setText(
            "Unsure"
            if worklist.least_sure_first and worklist.filter == ALL_CASES
            else worklist.filter
        )
        self._showing.setVisible(len(project.cases) > 1)
        if not review.project.cases:
            show_text(self.about, "Open images, or drop them on the window.")
        else:
            show_text(self.about, review.source.scan.description if review.source else "")

    def _pick(self, index: QModelIndex) -> None:
        review = self.review
        if self._marking or not index.isValid():
            return
        picked = self._cases.rows[index.row()]
        with review.reporting():
            if review.open and picked == review.index:
                review.jobs.cancel(JobKind.OPEN)
            else:
                review.go_to(picked)
                review.tell(Notice())

    def _fill_show_menu(self) -> None:
        review, worklist = self.review, self.review.worklist
        for name in FILTERS:
            self.offer(
                self.show_menu,
                name,
                partial(review.arrange, filter=name),
                name == worklist.filter,
            )
        self.show_menu.addSeparator()
        reorder = partial(order, review, not worklist.least_sure_first)
        self.offer(self.show_menu, "Least sure first", reorder, worklist.least_sure_first)

    def _fill_menu(self) -> None:
        layers = self.workspace.layers
        for image in layers.other_images():
            self.offer(self.menu, f"Use the layer “{image.name}”", partial(layers.adopt, image))
        if not layers.other_images():
            self.offer(self.menu, "Use a layer (none is open)", None)
        self.menu.addSeparator()
        self.offer(self.menu, "Choose a colour channel", self.reading.unfold)
        listed = bool(self.review.project.cases)
        self.offer(self.menu, "Import masks…", self._import_masks if listed else None)
        self.offer(self.menu, "Import mask files…", self._import_mask_files if listed else None)
        importing = self._importing
        self.offer(self.menu, f"{TITLE}…", importing.show_reading if importing.last else None)
        choose = self.choose_work_folder if listed else None
        self.offer(self.menu, "Keep my work in another folder…", choose)

    def _open_folder(self) -> None:
        if folder := prompts.ask_folder(self, "Open a folder of images"):
            self.review.open_paths([folder])

    def _open_files(self) -> None:
        if files := prompts.ask_images(self):
            self.review.open_paths(files)

    def _import_masks(self) -> None:
        if folder := prompts.ask_folder(self, "Import the masks in a folder"):
            self._importing.start([folder])

    def _import_mask_files(self) -> None:
        if files := prompts.ask_images(self, "Import masks"):
            self._importing.start(files)

    def choose_work_folder(self) -> None:
        if folder := prompts.ask_folder(self, "Choose a folder for your work"):
            self.review.keep_work_in(folder)
