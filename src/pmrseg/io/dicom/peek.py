"""A quick look at a few tags, as raw bytes. It is five times as fast as building a Dataset."""

import io
import struct
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydicom import uid
from pydicom.datadict import keyword_dict
from pydicom.filereader import data_element_generator

_USUAL_BYTES, _MOST_BYTES = 2**14, 2**26
_META = {0x00020002: "MediaStorageSOPClassUID", 0x00020010: "TransferSyntaxUID"}


def tags_named(*keywords: str) -> dict[int, str]:
    """Look up the tags that `peek` should find."""
    return {keyword_dict[keyword]: keyword for keyword in keywords}


def peek(path: Path, wanted: Mapping[int, str]) -> dict[str, bytes]:
    """Read a file as far as the last of the wanted tags, and give their values by name."""
    with path.open("rb") as file:
        head = file.read(_USUAL_BYTES)
        with suppress(EOFError, OSError, struct.error):  # cut off inside a sequence
            tags, complete = _parse(head, wanted)
            if complete or len(head) < _USUAL_BYTES:
                return tags
        return _parse(head + file.read(_MOST_BYTES), wanted)[0]


def text(value: bytes | None) -> str:
    return (value or b"").decode("latin-1").strip(" \0")


def _parse(head: bytes, wanted: Mapping[int, str]) -> tuple[dict[str, bytes], bool]:
    """Give the values, and say whether the bytes reached past the last wanted tag."""
    stream, tags = io.BytesIO(head), {}
    stream.seek(132 if head[128:132] == b"DICM" else 0)
    for element in data_element_generator(stream, False, True, lambda tag, *_: tag >> 16 != 2):
        if name := _META.get(int(element.tag)):
            tags[name] = element.value or b""
    syntax, body = text(tags.get("TransferSyntaxUID")), stream.read()
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        body = zlib.decompressobj(-zlib.MAX_WBITS).decompress(body, _MOST_BYTES)
    explicit = body[4:6].isalpha()  # some files state one encoding and use the other
    last, complete = max(wanted), False

    def is_past(tag: int, *_: object) -> bool:
        nonlocal complete
        complete = int(tag) > last
        return complete

    little_endian = syntax != uid.ExplicitVRBigEndian
    for element in data_element_generator(
        io.BytesIO(body), not explicit, little_endian, is_past, specific_tags=list(wanted)
    ):
        if name := wanted.get(int(element.tag)):
            tags[name] = element.value or b""
    return tags, complete
