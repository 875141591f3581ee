"""PNG, JPEG, TIFF, BMP and the zstd transport. Each header's size is checked before decoding."""

import io
import struct
import sys
import zlib
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dctnet_ros.camera.arrays import PAST_THE_LIMIT, check_size
from dctnet_ros.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_ZSTD_HEADER = struct.Struct("<IIBII")
_ZSTD_SIGNATURE = b"\x28\xb5\x2f\xfd"
_ZLIB_OR_GZIP = zlib.MAX_WBITS + 32
_LONGEST_ENCODING = 64
_MOST_BYTES_A_PIXEL, _MOST_PADDING_BYTES = 8, 4096
_JPEG_SIGNATURE = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"


class RawImage(NamedTuple):
    """The fields of a `sensor_msgs/Image`."""

    height: int
    width: int
    is_bigendian: int
    step: int
    encoding: str
    data: Any


def zstd_header(payload: NDArray[np.uint8]) -> RawImage:
    """The image in a message of the `zstd` transport, with its data still compressed."""
    if payload.size < _ZSTD_HEADER.size:
        raise InputError("the zstd image is truncated")
    height, width, is_bigendian, step, length = _ZSTD_HEADER.unpack_from(payload.data)
    encoding, data = np.split(payload[_ZSTD_HEADER.size :], [min(length, _LONGEST_ENCODING)])
    name = encoding.tobytes().decode(errors="replace")
    return RawImage(height, width, is_bigendian, step, name, data)


def unpack_zstd(payload: NDArray[np.uint8]) -> RawImage:
    """Despite its name, the transport has used gzip. Either is read."""
    image = zstd_header(payload)
    check_size(image.width, image.height, "the zstd image")
    most_bytes = image.height * (image.width * _MOST_BYTES_A_PIXEL + _MOST_PADDING_BYTES)
    is_zstd = image.data[: len(_ZSTD_SIGNATURE)].tobytes() == _ZSTD_SIGNATURE
    decompressor = zstd.ZstdDecompressor() if is_zstd else zlib.decompressobj(_ZLIB_OR_GZIP)
    try:
        return image._replace(data=decompressor.decompress(image.data, most_bytes))
    except (zlib.error, zstd.ZstdError):
        raise InputError("the zstd image is damaged") from None


def decompress(payload: NDArray[np.uint8]) -> NDArray[Any]:
    """The image as stored, with colour in OpenCV's order: BGR or BGRA."""
    # A node that is sent raw images never needs these.
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.Image import DecompressionBombError
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile
    from PIL.TiffImagePlugin import TiffImageFile

    header_readers: dict[bytes, Any] = {
        b"\x89P": PngImageFile,
        _JPEG_SIGNATURE: JpegImageFile,
        b"II": TiffImageFile,
        b"MM": TiffImageFile,
        b"BM": BmpImageFile,
    }
    read_header = header_readers.get(payload[:2].tobytes())
    if read_header is None:
        raise InputError(f"its {payload.size} bytes are not a PNG, JPEG, TIFF or BMP image")
    damaged = InputError(f"the {read_header.format} image is truncated or damaged")
    file = io.BytesIO(payload.data)
    try:
        width, height = read_header(file).size
    except DecompressionBombError:
        raise InputError(f"the {read_header.format} image is {PAST_THE_LIMIT}") from None
    except (OSError, SyntaxError, ValueError):
        raise damaged from None
    check_size(width, height, f"the {read_header.format} image")
    if read_header is JpegImageFile and _JPEG_END not in file.read():
        raise damaged  # OpenCV 4 would make up the missing rows.
    return decode_checked(payload, damaged)


def decode_checked(payload: NDArray[np.uint8], damaged: InputError) -> NDArray[Any]:
    """The pixels of a payload whose size is known to be within the limit."""
    try:
        image = cv2.imdecode(payload, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        raise damaged from None
    if image is None:
        raise damaged
    return image


def decompress_depth(payload: NDArray[np.uint8]) -> NDArray[Any]:
    """h×w uint16 or float depth."""
    if payload[:2].tobytes() == _JPEG_SIGNATURE:
        raise InputError(
            "depth as JPEG is lossy and cut to 8 bits: use compressedDepth, PNG or raw images"
        )
    image = decompress(payload)
    if image.ndim != 2 or not (image.dtype == np.uint16 or image.dtype.kind == "f"):
        channels = 1 if image.ndim == 2 else image.shape[2]
        raise InputError(
            f"depth needs one channel of uint16 or float32, not {channels} of {image.dtype}"
        )
    return image
