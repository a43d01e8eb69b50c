"""The few tags that listing needs, as raw bytes. Five times as fast as building a Dataset."""

import io
import struct
import zlib
from contextlib import suppress
from pathlib import Path

from pydicom import uid
from pydicom.datadict import keyword_dict
from pydicom.filereader import data_element_generator

_KEYWORDS = {
    keyword_dict[keyword]: keyword
    for keyword in (
        *("MediaStorageSOPClassUID", "TransferSyntaxUID", "SOPClassUID", "EchoNumbers"),
        *("SeriesInstanceUID", "SeriesNumber", "AcquisitionNumber", "InstanceNumber"),
        *("ImagePositionPatient", "ImageOrientationPatient", "TemporalPositionIdentifier"),
        *("NumberOfFrames", "Rows", "Columns"),
    )
}
_USUAL_BYTES, _MOST_BYTES = 2**14, 2**26


def peek(path: Path) -> dict[str, bytes]:
    """Reads up to Columns, which every image has."""
    with path.open("rb") as file:
        head = file.read(_USUAL_BYTES)
        with suppress(EOFError, OSError, struct.error):  # cut off inside a sequence
            if len((tags := _parse(head)).get("Columns", b"")) == 2:
                return tags
        return _parse(head + file.read(_MOST_BYTES))


def text(value: bytes | None) -> str:
    return (value or b"").decode("latin-1").strip(" \0")


def _parse(head: bytes) -> dict[str, bytes]:
    stream = io.BytesIO(head)
    stream.seek(132 if head[128:132] == b"DICM" else 0)
    meta = data_element_generator(stream, False, True, lambda tag, vr, length: tag >> 16 != 2)
    tags = {_KEYWORDS.get(int(element.tag), ""): element.value or b"" for element in meta}
    syntax, body = text(tags.get("TransferSyntaxUID")), stream.read()
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        body = zlib.decompressobj(-zlib.MAX_WBITS).decompress(body, _MOST_BYTES)
    explicit = body[4:6].isalpha()  # some files state one encoding and use the other
    for element in data_element_generator(
        io.BytesIO(body),
        not explicit,
        syntax != uid.ExplicitVRBigEndian,
        specific_tags=[*_KEYWORDS],
    ):
        keyword = _KEYWORDS.get(int(element.tag), "")
        tags[keyword] = element.value or b""
        if keyword == "Columns":
            break
    return tags
