"""Step 4: learn from the approved masks, in the background."""

from napari_pmrseg.widgets import JobBar, Part, allow, label, row
from napari_pmrseg.workspace import Workspace
from pmrseg.session.notice import Notice


class ImproveStep(Part):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Improve")
        self.count = label()
        self.improve = self.button("Improve model", self._improve, main=True)
        self.progress = JobBar(workspace, "improve")
        self.use_new = self.button(
            "Use the new model", lambda: self.modelling.choose(self.modelling.improved)
        )
        self.add(self.count, row(self.improve, self.use_new, self.progress))

    def refresh(self) -> None:
        worklist, modelling = self.review.worklist, self.modelling
        approved = len(worklist.approved())
        self.count.setText(f"Images to learn from: {approved} of {len(worklist.cases)}")
        self.count.setVisible(bool(worklist.cases))
        unless = "" if approved else "Approve at least one mask first."
        if learning := "improve" in self.review.jobs.running:
            unless = "The model is learning. You can go on correcting."
        allow(self.improve, unless, "Train a copy of the model on the approved masks.")
        self.use_new.setVisible(not learning and modelling.improved not in ("", modelling.chosen))

    def _improve(self) -> None:
        self.review.tell(Notice())
        self.modelling.improve()
