"""A pydicom decoder for lossless and 12-bit JPEG. The one that pydicom suggests is under GPL."""

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner


def register() -> None:
    for syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit):
        get_decoder(syntax).add_plugin("pmrseg", (__name__, "decode_frame"))


def is_available(syntax: str) -> bool:
    return True


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    # The same colour space in and out leaves the samples as they are, for pydicom to convert.
    space = "RGB" if runner.samples_per_pixel == 3 else None
    frame = imagecodecs.jpeg_decode(source, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    return bytes(frame.astype(f"<u{runner.bits_allocated // 8}").tobytes())
