"""A quick look at a few tags, as raw bytes. Building a Dataset takes ten times as long."""

import struct
import zlib
from collections.abc import Mapping
from pathlib import Path

from pydicom import uid
from pydicom.datadict import keyword_dict
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

_USUAL_BYTES, _MOST_BYTES = 2**14, 2**26
_META = {0x00020002: "MediaStorageSOPClassUID", 0x00020010: "TransferSyntaxUID"}
_META_TAGS = range(0x00020000, 0x00030000)
_DELIMITERS = 0xFFFE  # the group of the tags that begin and end a sequence's items
_END_OF_SEQUENCE = 0xFFFEE0DD
_UNDEFINED_LENGTH = 0xFFFFFFFF
_VRS = {vr.encode() for vr in STANDARD_VR}
_LONG_VRS = {vr.encode() for vr in EXPLICIT_VR_LENGTH_32}


def tags_named(*keywords: str) -> dict[int, str]:
    """Look up the tags that `peek` should find."""
    return {keyword_dict[keyword]: keyword for keyword in keywords}


def peek(path: Path, wanted: Mapping[int, str]) -> dict[str, bytes]:
    """Read a file as far as the last of the wanted tags, and give their values by name."""
    with path.open("rb") as file:
        head = file.read(_USUAL_BYTES)
        tags, complete = _parse(head, wanted)
        if complete or len(head) < _USUAL_BYTES:
            return tags
        return _parse(head + file.read(_MOST_BYTES), wanted)[0]


def text(value: bytes | None) -> str:
    """Decode a value, without its padding."""
    return (value or b"").decode("latin-1").strip(" \0")


def _parse(head: bytes, wanted: Mapping[int, str]) -> tuple[dict[str, bytes], bool]:
    """Give the values, and say whether the bytes reached past the last wanted tag."""
    body = head[132:] if head[128:132] == b"DICM" else head
    meta, end = _walk(body, _META, _META_TAGS, "<")
    if end is None:
        return meta, False
    syntax, body = text(meta.get("TransferSyntaxUID")), body[end:]
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        body = zlib.decompressobj(-zlib.MAX_WBITS).decompress(body, _MOST_BYTES)
    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    tags, end = _walk(body, wanted, range(max(wanted) + 1), order)
    return meta | tags, end is not None


def _walk(
    content: bytes, wanted: Mapping[int, str], tag_range: range, order: str
) -> tuple[dict[str, bytes], int | None]:
    """Step over the elements, and give the wanted values and where the range of tags ends."""
    read_header = struct.Struct(f"{order}HH2sH").unpack_from
    read_length = struct.Struct(f"{order}I").unpack_from
    is_explicit = content[4:6].isalpha()  # some files state one encoding and use the other
    values: dict[str, bytes] = {}
    place = depth = 0
    while place + 8 <= len(content):
        group, element, vr, length = read_header(content, place)
        tag = group << 16 | element
        if not depth and tag not in tag_range:
            return values, place
        place += 8
        if not is_explicit or group == _DELIMITERS or vr not in _VRS:
            (length,) = read_length(content, place - 4)
        elif vr in _LONG_VRS:
            if place + 4 > len(content):
                break
            (length,) = read_length(content, place)
            place += 4
        if tag == _END_OF_SEQUENCE:
            depth -= 1
        elif length == _UNDEFINED_LENGTH:  # its content follows, up to a delimiter
            if group != _DELIMITERS:
                depth += 1
        else:
            if not depth and tag in wanted:
                values[wanted[tag]] = content[place : place + length]
            place += length
    return values, None
