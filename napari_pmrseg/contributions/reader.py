"""DICOM, NIfTI and NRRD through napari's own File → Open."""

from collections.abc import Callable
from pathlib import Path

from napari_pmrseg.layers.layer_data import LayerData, image_layers
from pmrseg.core.errors import ImageError
from pmrseg.io.listing import list_cases
from pmrseg.io.reading import read_case


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]]:
    """Return the function that reads such files as layers."""
    return _read


def _read(path: str | list[str]) -> list[LayerData]:
    listing = list_cases(map(Path, [path] if isinstance(path, str) else path))
    if listing.problems:
        raise ImageError(listing.problems[0])
    return [layer for case in listing.cases for layer in image_layers(read_case(case), case.name)]
