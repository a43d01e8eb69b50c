"""What an OME-TIFF's XML says: which files hold an image, and how large its pixels are."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import tifffile


@dataclass(frozen=True)
class OmeImage:
    """One of the images that an OME-TIFF describes."""

    index: int  # among them all
    files: tuple[str, ...]  # the names of the files that hold it, in the order of its planes
    pixels: dict[str, str]  # the attributes of its Pixels element
    description: str
    others_here: bool  # whether the file that was asked holds other images too


def own_image(xml: str, file_name: str) -> OmeImage | None:
    """Find the first image that has planes in a file. Each file of a set describes them all."""
    root = ElementTree.fromstring(xml)
    here = []
    for index, image in enumerate(root.iterfind("{*}Image")):
        names = []
        for part in image.iterfind("{*}Pixels/{*}TiffData/{*}UUID"):
            is_this_file = part.text == root.get("UUID")  # even if it has been renamed
            names.append(file_name if is_this_file else part.get("FileName", file_name))
        if file_name in names or not names:
            here.append((index, image, tuple(dict.fromkeys(names or [file_name]))))
    if not here:
        return None
    index, image, files = here[0]
    pixels = image.find("{*}Pixels")
    attributes = {} if pixels is None else pixels.attrib
    return OmeImage(index, files, attributes, image.findtext("{*}Description", ""), len(here) > 1)


def files_of_image(path: Path) -> tuple[Path, ...]:
    """List the files in the same folder that share one image with this one, itself included."""
    with tifffile.TiffFile(path) as file:
        image = own_image(file.ome_metadata, path.name) if file.ome_metadata else None
    if image is None:
        return (path,)
    files = (path.parent / name for name in image.files)
    return tuple(file for file in files if file.parent == path.parent and file.is_file())
