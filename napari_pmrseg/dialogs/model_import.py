"""Adding a model file to the library."""

from napari_pmrseg.dialogs import prompts
from napari_pmrseg.widgets import Section
from pmrseg.models.card import Preprocessing
from pmrseg.models.model_file import STATE_DICTS
from pmrseg.session.models.sharing import import_state_dict

_SCALINGS = {
    "Each channel to mean 0 and deviation 1": Preprocessing(intensity="standard"),
    "From darkest to brightest as 0 to 1": Preprocessing(intensity="range"),
}


def add_model_file(owner: Section) -> None:
    if (path := prompts.ask_model_file(owner)) is None:
        return
    if path.suffix.lower() not in STATE_DICTS:
        owner.picker.choose_file(path)
    elif how := prompts.ask_choice(owner, "How were its training images scaled?", [*_SCALINGS]):
        import_state_dict(owner.review, owner.picker, path, _SCALINGS[how])
