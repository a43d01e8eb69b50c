"""Models out of the library, and foreign weights into it."""

from pathlib import Path

from pmrseg.jobs.messages import Convert, Done
from pmrseg.jobs.networks import in_fresh_child
from pmrseg.models.card import Preprocessing
from pmrseg.models.library import ModelEntry, unused_path
from pmrseg.models.library_editing import export_model
from pmrseg.models.model_file import SUFFIX
from pmrseg.session.models.prediction import Modelling
from pmrseg.session.notice import Notice
from pmrseg.session.review import Review


def share(review: Review, model: ModelEntry, path: Path) -> None:
    def finish(_: Done | None) -> None:
        review.tell(Notice(f"Exported {model.name} to {path}."))

    if path.suffix == SUFFIX:
        export_model(model, path)
        finish(None)
    else:
        request = Convert(source=model.path, out=path)
        review.jobs.start("convert", "Exporting", lambda on: in_fresh_child(request, on), finish)


def import_state_dict(
    review: Review, modelling: Modelling, path: Path, preprocessing: Preprocessing
) -> None:
    request = Convert(source=path, out=unused_path(path.stem), preprocessing=preprocessing)

    def finish(_: Done) -> None:
        modelling.read_library()
        modelling.choose(request.out.stem)

    review.jobs.start("convert", "Importing", lambda on: in_fresh_child(request, on), finish)
