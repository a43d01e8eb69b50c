"""Models out of the library, and foreign weights into it."""

from functools import partial
from pathlib import Path

from pmrseg.jobs.job import JobKind
from pmrseg.jobs.messages import Convert, Done
from pmrseg.jobs.networks import in_fresh_child
from pmrseg.models.card import Preprocessing
from pmrseg.models.library import ModelEntry, unused_path
from pmrseg.models.library_editing import export_model
from pmrseg.models.model_file import SUFFIX
from pmrseg.session.models.choice import ModelPicker
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review


def share(review: Review, model: ModelEntry, path: Path) -> None:
    """Export a model in the format that the path's ending names."""

    def finish(_: Done | None) -> None:
        review.tell(Notice(f"Exported {model.name} to {path}."))

    if path.suffix == SUFFIX:
        export_model(model, path)
        finish(None)
    else:
        work = partial(in_fresh_child, Convert(source=model.path, out=path))
        review.jobs.start(JobKind.CONVERT, "Exporting", work, finish)


def import_state_dict(
    review: Review, picker: ModelPicker, path: Path, preprocessing: Preprocessing
) -> None:
    """Add a PyTorch state dict to the library as a model, and choose that."""
    request = Convert(source=path, out=unused_path(path.stem), preprocessing=preprocessing)

    def finish(_: Done) -> None:
        picker.read_library()
        picker.choose(request.out.stem)

    review.jobs.start(JobKind.CONVERT, "Importing", partial(in_fresh_child, request), finish)
