"""Transcoding to baseline JPEG, and thumbnails, through libjpeg-turbo's C API. This module does not import Numba."""

import contextlib
import ctypes
import ctypes.util
import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from sammi.errors import FrameError, FrameLimitError
from sammi.jpeg.markers import SOS, iterate_segments, read_frame_size

MAX_SCANS = 100  # Encoders write about ten. Each scan costs a pass over the whole image, regardless of its length.
_YCBCR_QUALITY = 95  # JPEG quality of a frame that is re-encoded as YCbCr
_ERROR_CAUSES = {"premature end": "is truncated", "subsampling": "has unsupported sampling factors"}
# Homebrew's and the official installer's directories, which the dynamic loader does not search.
_VENDOR_DIRECTORIES = (Path("/opt/homebrew/lib"), Path("/opt/libjpeg-turbo/lib64"))
_LINUX_LIBRARY_NAME = "libturbojpeg.so.0"  # for a system without ldconfig, which `find_library` needs

# From turbojpeg.h
_TJPF_RGB = 0
_TJSAMP_444, _TJSAMP_420 = 0, 2
_TJFLAG_ACCURATEDCT = 4096
_TJXOPT_COPYNONE = 64


class _Transform(ctypes.Structure):
    """`tjtransform` of turbojpeg.h."""

    _fields_ = (
        ("region", ctypes.c_int * 4),
        ("operation", ctypes.c_int),
        ("options", ctypes.c_int),
        ("data", ctypes.c_void_p),
        ("custom_filter", ctypes.c_void_p),
    )


def thumbnail(jpeg: bytes, width: int, quality: int = 75) -> bytes:
    """Return `jpeg` scaled down by 2, 4 or 8, to the smallest size that is at least `width` pixels wide.

    A frame narrower than twice `width` is returned unchanged. Raises FrameError if `jpeg` is invalid or libturbojpeg
    is not installed.
    """
    full_width, full_height = read_frame_size(jpeg)
    divisor = next((divisor for divisor in (8, 4, 2) if full_width >= width * divisor), 1)
    if divisor == 1:
        return jpeg
    size = -(-full_width // divisor), -(-full_height // divisor)
    with _open_library(jpeg, "making a thumbnail") as library:
        pixels = _decode_pixels(library, jpeg, *size, ignored_warning="extraneous bytes")
        return _encode_pixels(library, pixels, *size, _TJSAMP_420, quality, 0)


def convert_to_ycbcr(jpeg: bytes) -> bytes:
    """Return `jpeg`, which has no full-resolution luma component, re-encoded as 4:4:4 YCbCr.

    Raises FrameError if `jpeg` is invalid or libturbojpeg is not installed.
    """
    size = read_frame_size(jpeg)
    with _open_library(jpeg, "an RGB JPEG") as library:
        pixels = _decode_pixels(library, jpeg, *size)
        return _encode_pixels(library, pixels, *size, _TJSAMP_444, _YCBCR_QUALITY, _TJFLAG_ACCURATEDCT)


def transcode_to_baseline(jpeg: bytes) -> bytes:
    """Return a progressive or arithmetic-coded `jpeg` as a baseline JPEG with identical coefficients.

    Raises FrameError if `jpeg` is invalid or libturbojpeg is not installed.
    """
    with _open_library(jpeg, "a progressive or arithmetic JPEG") as library, _manage_output(library) as (output, size):
        # The header is not read first, because libjpeg-turbo 3 would then reproduce the input's entropy coding.
        pointers = map(ctypes.byref, (output, size, _Transform(options=_TJXOPT_COPYNONE)))
        _call_with_handle(
            library, library.tjInitTransform, library.tjTransform, jpeg, ctypes.c_ulong(len(jpeg)), 1, *pointers, 0
        )
        return ctypes.string_at(output, size.value)


@functools.cache
def load_library() -> ctypes.CDLL:
    """Return libturbojpeg, from the Python environment or else the system. Raises OSError if it is not installed."""
    path = _find_in_directories(Path(sys.prefix, "lib")) or ctypes.util.find_library("turbojpeg")
    library = ctypes.CDLL(path or _find_in_directories(*_VENDOR_DIRECTORIES) or _LINUX_LIBRARY_NAME)
    for create_handle in (library.tjInitCompress, library.tjInitDecompress, library.tjInitTransform):
        create_handle.restype = ctypes.c_void_p
    library.tjGetErrorStr2.restype = ctypes.c_char_p
    return library


def _find_in_directories(*directories: Path) -> str | None:
    return next((str(path) for directory in directories for path in directory.glob("libturbojpeg*.[sd]*")), None)


def _decode_pixels(library: ctypes.CDLL, jpeg: bytes, width: int, height: int, ignored_warning: str = "") -> Any:
    """Return the RGB pixels of `jpeg`, scaled to `width` × `height`, in a ctypes buffer."""
    pixels = ctypes.create_string_buffer(3 * width * height)
    arguments = jpeg, ctypes.c_ulong(len(jpeg)), pixels, width, 3 * width, height, _TJPF_RGB, 0
    _call_with_handle(
        library, library.tjInitDecompress, library.tjDecompress2, *arguments, ignored_warning=ignored_warning
    )
    return pixels


def _encode_pixels(
    library: ctypes.CDLL, pixels: Any, width: int, height: int, subsampling: int, quality: int, flags: int
) -> bytes:
    with _manage_output(library) as (output, size):
        source = pixels, width, 3 * width, height, _TJPF_RGB
        target = ctypes.byref(output), ctypes.byref(size), subsampling, quality, flags
        _call_with_handle(library, library.tjInitCompress, library.tjCompress2, *source, *target)
        return ctypes.string_at(output, size.value)


def _call_with_handle(
    library: ctypes.CDLL, create_handle: Callable, function: Callable, *arguments: Any, ignored_warning: str = ""
) -> None:
    """Call `function` with a new handle. Raises OSError for an error, and for a warning such as truncation."""
    handle = ctypes.c_void_p(create_handle())
    try:
        if function(handle, *arguments):
            message = library.tjGetErrorStr2(handle).decode()
            if not ignored_warning or ignored_warning not in message:
                raise OSError(message)
    finally:
        library.tjDestroy(handle)


@contextlib.contextmanager
def _manage_output(library: ctypes.CDLL) -> Iterator[tuple[ctypes.c_void_p, ctypes.c_ulong]]:
    """Yield a null pointer and a size for libturbojpeg to fill, and free the buffer that it allocates."""
    output = ctypes.c_void_p()
    try:
        yield output, ctypes.c_ulong()
    finally:
        library.tjFree(output)


@contextlib.contextmanager
def _open_library(jpeg: bytes, purpose: str) -> Iterator[ctypes.CDLL]:
    """Check `jpeg` against `MAX_SCANS`, yield libturbojpeg, and convert its errors to FrameError."""
    if sum(marker == SOS for marker, _, _ in iterate_segments(jpeg)) > MAX_SCANS:
        raise FrameLimitError(f"the frame is over the limit of {MAX_SCANS} scans")
    try:
        library = load_library()
    except OSError:
        raise FrameError(
            f"{purpose} needs libturbojpeg: install libturbojpeg0 (Debian), libturbojpeg (Ubuntu), "
            "turbojpeg (Fedora), jpeg-turbo (Homebrew) or libjpeg-turbo (conda-forge)"
        ) from None
    try:
        yield library
    except OSError as error:
        cause = next((cause for text, cause in _ERROR_CAUSES.items() if text in str(error).lower()), "is corrupt")
        raise FrameError(f"the frame {cause} (libjpeg-turbo: {error})") from None
