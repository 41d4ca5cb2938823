"""An incremental MJPEG parser for multipart streams, concatenated JPEGs and mixtures of the two.

Cameras send incorrect boundaries, lengths and line endings, so the end of a frame is found from the JPEG's own
structure. Part headers are used only to skip parts that are not images. The output depends on the bytes alone,
not on how they are divided into chunks.
"""

import re

import numpy as np

from sammi.errors import SourceError, SourceLimitError
from sammi.jpeg.markers import APP0, MAX_BYTES, SOS
from sammi.sources.frame import SourceFrame
from sammi.sources.jpeg_geometry import read_field_polarity

MAX_HEADER_BYTES = 16 * 2**10

JPEG_START = b"\xff\xd8\xff"
_MAX_SEARCH_BYTES = 2**18
_MAX_PADDING_BYTES = 64  # between two segments

_FRAME_OR_PART_START = re.compile(rb"\xff\xd8\xff|--|(?i:content-)")
_MAX_START_PATTERN_BYTES = len("content-")
_HEADERS_END = re.compile(rb"\n\r?\n|[\x00-\x08\xff]")  # a blank line, or a byte that is not text
_CONTENT_TYPE = re.compile(rb"content-type[ \t]*:[ \t]*([a-z]+/[a-z0-9.+-]+)")
_CONTENT_LENGTH = re.compile(rb"content-length[ \t]*:[ \t]*(\d{1,18})")
_X_TIMESTAMP = re.compile(rb"x-timestamp[ \t]*:[ \t]*(\d{1,12}\.\d{1,9})")
_PADDING = re.compile(rb"[^\xff]{1,%d}(?=\xff[\xc0-\xcf\xda-\xfe])" % _MAX_PADDING_BYTES)
_PART_HEADER = re.compile(rb"-(?i:type|length)[ \t]*:")
_TEXT_BYTES = bytes([*b"\t\r\n", *range(0x20, 0x7F)])


class Splitter:
    """Accepts a stream in chunks of any size, and returns its frames."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._offset = 0  # the next byte to examine
        self._closed = False
        self._expected_frame_size = 0
        # Between frames:
        self._skipped_bytes = 0  # bytes since the last frame
        self._content_length: int | None = None
        self._timestamp: float | None = None
        self._remaining_part_bytes = 0  # the last part's Content-Length minus its frame's size
        # Within a frame, which starts the buffer:
        self.in_frame = False
        self._segment_offset = 0  # the start of the last header segment
        self._scan_offset = 0  # where the search for the frame's end began; 0 while in the header

    def feed(self, data: bytes) -> list[SourceFrame]:
        """Returns the frames that `data` completes.

        Raises SourceLimitError for an oversized frame or part headers, and SourceError if the stream is not MJPEG.
        """
        self._buffer += data
        frames = []
        try:
            while (self.in_frame or self._find_frame_start()) and (self._scan_offset or self._find_scan()):
                if not (end := self._find_frame_end()):
                    break
                if frame := self._extract_frame(end):
                    frames.append(frame)
            if len(self._buffer) > MAX_BYTES + len(JPEG_START) and self.in_frame:
                raise _build_frame_size_error()
        except SourceError:
            if not frames or self._closed:  # otherwise the next call raises the same error
                raise
        return frames

    def close(self) -> list[SourceFrame]:
        """Ends the stream. Returns the last frame if it lacks its EOI marker. Raises as `feed` does."""
        self._closed = True
        return self.feed(b"")

    def _find_frame_start(self) -> bool:
        """Discards the bytes before the next JPEG. Returns whether one was found."""
        buffer = self._buffer
        while match := _FRAME_OR_PART_START.search(buffer, self._offset):
            self._offset = match.start()
            if match[0] == JPEG_START:
                self.in_frame = True
                break
            self._remaining_part_bytes = 0
            if not self._read_headers():
                break
        else:
            self._offset = max(self._offset, len(buffer) - _MAX_START_PATTERN_BYTES)
        discarded_bytes = min(self._offset, len(buffer))
        del buffer[:discarded_bytes]
        self._offset -= discarded_bytes
        self._skipped_bytes += discarded_bytes
        if self._skipped_bytes > MAX_BYTES:
            raise SourceError(f"no JPEG image starts within {MAX_BYTES >> 20} MiB; this is not MJPEG")
        if self.in_frame:
            self._offset = self._segment_offset = 2
        return self.in_frame

    def _read_headers(self) -> bool:
        """Skips a delimiter, its headers and any body that is not an image. Returns false if more data is needed."""
        buffer, limit = self._buffer, self._offset + MAX_HEADER_BYTES
        match = _HEADERS_END.search(buffer, self._offset, limit)
        if not match and len(buffer) >= limit:
            raise SourceLimitError(f"a part's headers exceed the limit of {MAX_HEADER_BYTES >> 10} KiB")
        if not match or len(buffer) < match.end() + len(JPEG_START):
            return False
        body_offset = match.start() if len(match[0]) == 1 else match.end()
        headers = buffer[self._offset : body_offset].lower()
        self._offset = body_offset
        self._content_length = int(length[1]) if (length := _CONTENT_LENGTH.search(headers)) else None
        self._timestamp = float(timestamp[1]) if (timestamp := _X_TIMESTAMP.search(headers)) else None
        if self._content_length and b"image/jpeg" not in headers and (content_type := _CONTENT_TYPE.search(headers)):
            is_image_type = content_type[1].startswith((b"image/", b"multipart/")) or b"jpeg" in content_type[1]
            is_audio = content_type[1].startswith(b"audio/")
            is_mislabelled_jpeg = buffer.startswith(JPEG_START, body_offset) and not is_audio
            if not is_image_type and not is_mislabelled_jpeg:
                self._offset += self._content_length
                self._content_length = None
        return True

    def _find_scan(self) -> bool:
        """Skips the header segments, including any thumbnail. Returns whether the start of the scan was found."""
        buffer, offset, size = self._buffer, self._offset, len(self._buffer)
        while offset + 4 <= size:
            marker = buffer[offset + 1]
            if buffer[offset] != 0xFF:
                is_app_segment = APP0 <= buffer[self._segment_offset + 1] <= APP0 + 15
                is_truncated = not is_app_segment and buffer.find(JPEG_START, self._segment_offset, offset + 2) >= 0
                if not is_truncated and (padding := _PADDING.match(buffer, offset)):
                    offset = padding.end()
                    continue
                if size < offset + _MAX_PADDING_BYTES + 2:
                    break
                return self._start_scan(self._segment_offset)  # that segment is truncated
            if marker == 0xFF:
                offset += 1
            elif marker == SOS or 0xD8 <= marker <= 0xD9:
                return self._start_scan(offset)
            elif marker < 0xC0 or 0xD0 <= marker <= 0xD7:
                return self._start_scan(self._segment_offset)
            else:
                self._segment_offset = offset
                offset += 2 + (buffer[offset + 2] << 8 | buffer[offset + 3])
        self._offset = offset
        return self._closed and self._start_scan(self._segment_offset)

    def _start_scan(self, offset: int) -> bool:
        self._offset = self._scan_offset = offset
        return True

    def _find_frame_end(self) -> int:
        """Returns the frame's end offset (after EOI, at the next SOI or at the end of the stream), or 0 if unknown."""
        buffer, size = self._buffer, len(self._buffer)
        while self._offset + 1 < size:
            # One search usually covers this frame and little of the following ones.
            search_bytes = max(
                (self._content_length or self._expected_frame_size) - self._offset, self._offset // 4, 4096
            )
            stop = min(size, self._offset + min(search_bytes, _MAX_SEARCH_BYTES))
            offset = _find_marker(buffer, self._offset, stop)
            if offset < 0:
                self._offset = stop - 1
            elif buffer[offset + 1] == 0xD9:
                return offset + 2
            elif offset + 2 == size:
                self._offset = offset
                break
            elif buffer[offset + 2] == 0xFF:
                return offset
            else:
                self._offset = offset + 2
        return size if self._closed else 0

    def _extract_frame(self, end: int) -> SourceFrame | None:
        buffer = self._buffer
        has_eoi = buffer.endswith(b"\xff\xd9", 0, end)
        if not has_eoi or self._content_length not in (None, end):
            end = self._trim_to_delimiter(end, has_eoi)
        if end > MAX_BYTES:
            raise _build_frame_size_error()
        # A second image in one part is a preview or a depth map, unless it is an interlaced frame's other field.
        is_secondary_image = self._skipped_bytes + end <= self._remaining_part_bytes
        is_dropped = is_secondary_image and not read_field_polarity(buffer)
        frame = None if is_dropped else SourceFrame(bytes(memoryview(buffer)[:end]), self._timestamp)
        del buffer[:end]
        self._remaining_part_bytes = (
            self._remaining_part_bytes - self._skipped_bytes - end
            if is_secondary_image
            else (self._content_length or 0) - end
            if has_eoi
            else 0
        )
        self._expected_frame_size = end + end // 8
        self._offset = self._skipped_bytes = self._scan_offset = 0
        self.in_frame, self._content_length, self._timestamp = False, None, None
        return frame

    def _trim_to_delimiter(self, end: int, has_eoi: bool) -> int:
        """Returns `end`, reduced to exclude the next part's delimiter and headers if the frame is truncated."""
        buffer = self._buffer
        header = _PART_HEADER.search(buffer, self._scan_offset, end)
        if has_eoi and not header:
            return end
        stop = header.start() if header else end
        start = max(self._scan_offset, stop - MAX_HEADER_BYTES)
        text_offset = start + len(buffer[start:stop].rstrip(_TEXT_BYTES))
        delimiter_offset = buffer.find(b"--", text_offset, stop)
        if delimiter_offset < 0:
            return end
        if self._content_length and text_offset <= self._content_length <= delimiter_offset:
            return self._content_length
        return text_offset + len(buffer[text_offset:delimiter_offset].removesuffix(b"\n").removesuffix(b"\r"))


def _find_marker(buffer: bytearray, start: int, stop: int) -> int:
    """Returns the offset of the first SOI or EOI marker, or -1. NumPy is several times faster here than `find`."""
    data = np.frombuffer(buffer, np.uint8, stop - start, start)
    is_marker = data[1:] | 1 == 0xD9
    is_marker &= data[:-1] == 0xFF
    first_index = int(is_marker.argmax())
    return start + first_index if is_marker[first_index] else -1


def _build_frame_size_error() -> SourceError:
    return SourceLimitError(f"a frame exceeds the limit of {MAX_BYTES >> 20} MiB; lower the camera's size or quality")
