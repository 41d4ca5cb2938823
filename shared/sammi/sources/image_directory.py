"""Lists a directory's images or video files, and reads images as frames."""

import io
import re
from pathlib import Path

lazy from PIL import Image, ImageOps

from sammi.jpeg.markers import MAX_BYTES, MAX_PIXELS
from sammi.sources.frame import UnreadableFrame

CONVERTED_SUFFIXES = {".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", *CONVERTED_SUFFIXES}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".ps"),
    *(".asf", ".wmv", ".flv", ".dav", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
}
_CONVERTED_FORMATS = ("PNG", "BMP", "TIFF", "WEBP", "PPM")
_JPEG_QUALITY = 90


def list_images(directory: Path) -> list[Path]:
    """Returns the image files in natural order (2.jpg before 10.jpg), without hidden files such as macOS's ._2.jpg."""
    return _list_files(directory, IMAGE_SUFFIXES)


def list_videos(directory: Path) -> list[Path]:
    """Returns the video files, as `list_images` returns the images."""
    return _list_files(directory, VIDEO_SUFFIXES)


def _list_files(directory: Path, suffixes: set[str]) -> list[Path]:
    paths = (path for path in directory.iterdir() if path.suffix.lower() in suffixes and path.name[0] != ".")
    return sorted(paths, key=_get_natural_sort_key)


def _get_natural_sort_key(path: Path) -> tuple[list[int | str], str]:
    tokens = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)], path.name


def read_image(path: Path) -> bytes:
    """Returns a JPEG file unchanged, another image converted to JPEG, or an UnreadableFrame with the cause."""
    try:
        with path.open("rb") as file:
            if file.peek(2).startswith(b"\xff\xd8"):
                data = file.read(min(path.stat().st_size, MAX_BYTES + 1))
                return (
                    data
                    if len(data) <= MAX_BYTES
                    else UnreadableFrame(f"the image exceeds the limit of {MAX_BYTES >> 20} MiB")
                )
            return _convert_to_jpeg(file)
    except OSError as error:
        return UnreadableFrame(error.strerror or "the file is not an image, or is corrupt")


def _convert_to_jpeg(file: io.BufferedReader) -> bytes:
    oversized_frame = UnreadableFrame(f"the image exceeds the limit of {MAX_PIXELS // 10**6} megapixels")
    try:
        with Image.open(file, formats=_CONVERTED_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                return oversized_frame
            # convert() clips 16-bit samples to 255, so they are scaled first.
            scaled = image.point(lambda value: value / 257) if image.mode.startswith("I") else image
            jpeg = io.BytesIO()
            ImageOps.exif_transpose(scaled).convert("RGB").save(jpeg, "JPEG", quality=_JPEG_QUALITY)
            return jpeg.getvalue()
    except Image.DecompressionBombError:
        return oversized_frame
    except ValueError, SyntaxError:
        return UnreadableFrame("the image is corrupt")
