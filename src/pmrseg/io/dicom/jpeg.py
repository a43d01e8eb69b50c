"""A pydicom decoder for lossless JPEG, 12-bit JPEG and JPEG-LS.

The decoders that pydicom suggests are under the GPL, or need a compiler to install.
"""

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit)


def register() -> None:
    """Offer this module's `is_available` and `decode_frame` to pydicom."""
    for syntax in (*_JPEG, *uid.JPEGLSTransferSyntaxes):
        get_decoder(syntax).add_plugin("pmrseg", (__name__, "decode_frame"))


def is_available(syntax: str) -> bool:
    """Tell pydicom that this decoder needs nothing that might be missing."""
    return True


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    """Decode one compressed frame to little-endian samples."""
    if runner.transfer_syntax in _JPEG:
        # The same colour space in and out leaves the samples as they are, for pydicom to convert.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        frame = imagecodecs.jpeg_decode(source, colorspace=space, outcolorspace=space)
    else:
        frame = imagecodecs.jpegls_decode(source)
    if runner.pixel_representation:
        # JPEG knows no sign, and its precision may be more than the bits that are stored.
        unused = 32 - runner.bits_stored
        frame = frame.astype("i4") << unused >> unused
    by_plane = frame.shape == (3, runner.rows, runner.columns) and runner.columns != 3
    runner.set_option("planar_configuration", int(by_plane))
    return bytes(frame.astype(f"<u{runner.bits_allocated // 8}").tobytes())
