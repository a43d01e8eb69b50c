"""Adding a model file to the library."""

from napari_pmrseg import dialogs
from napari_pmrseg.widgets import Part
from pmrseg.core.card import Preprocessing
from pmrseg.session.sharing import import_state_dict
from pmrseg.store.model_file import STATE_DICTS

_SCALINGS = {
    "Each channel to mean 0 and deviation 1": Preprocessing(intensity="standard"),
    "From darkest to brightest as 0 to 1": Preprocessing(intensity="range"),
}


def add_model_file(owner: Part) -> None:
    if (path := dialogs.ask_model_file(owner)) is None:
        return
    if path.suffix.lower() not in STATE_DICTS:
        owner.modelling.choose_file(path)
    elif how := dialogs.ask_choice(owner, "How were its training images scaled?", [*_SCALINGS]):
        import_state_dict(owner.review, owner.modelling, path, _SCALINGS[how])
