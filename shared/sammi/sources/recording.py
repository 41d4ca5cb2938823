"""Reads a recording once, from start to end: MJPEG captures, video files or images, in one file or several."""

import os
import re
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from io import BufferedReader
from pathlib import Path

lazy import av  # slow to import, and not needed for MJPEG

from sammi.errors import SourceError
from sammi.sources.frame import SourceFrame
from sammi.sources.frame_clock import FrameClock
from sammi.sources.image_directory import CONVERTED_SUFFIXES, list_images, list_videos, read_image
from sammi.sources.jpeg_geometry import GeometryCorrector, needs_correction
from sammi.sources.rate_limiter import FrameRateLimiter, check_fps
from sammi.sources.splitter import Splitter
from sammi.sources.video_options import VideoOptions
lazy from sammi.sources.jpeg_encoder import JpegEncoder
lazy from sammi.sources.video import FrameRotator, open_video
lazy from sammi.sources.video_file import TimedImage, VideoFile

type FilePath = str | os.PathLike[str]
type NumberedFrame = tuple[int, bytes | av.VideoFrame, float]  # 1-based number in the source, image, seconds

MIN_FILE_GAP_SECONDS = 2.0  # start times are whole seconds, so a shorter gap between two files is rounding
_READ_BYTES = 2**18  # small enough to stay in the CPU cache while it is read, split and copied
_MJPEG_SIGNATURE = re.compile(rb"\s*(\xff\xd8|--|content-|http/)", re.IGNORECASE)
_CONTAINER_SIGNATURE = re.compile(rb"....ftyp|RIFF|\x1aE\xdf\xa3", re.DOTALL)


class Recording:
    """One recording, from a path or from consecutive paths. The path `-` is standard input.

    `fps` overrides its timestamps. Raises SourceError, which names the path, if one does not exist. A file that has no
    frames or cannot be read raises it during iteration, after the frames of all the files.
    """

    def __init__(
        self, paths: FilePath | Sequence[FilePath], fps: float | None = None, options: VideoOptions | None = None
    ) -> None:
        self._paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        self._fps, self._options = check_fps(fps), options or VideoOptions()
        self._image_names: dict[int, str] = {}
        self._file_start_times: dict[int, float] = {}  # by the number of the file's first frame
        self._frame_count = 0  # read so far, which is ahead of those yielded
        self._file_index, self._file_count = 0, 1
        self._file_fraction: float | None = None
        self._errors: list[str] = []
        self.clock = FrameClock()
        self.max_fps = self._options.max_fps  # may be set by the first frame's size
        self.start_time: float | None = None  # Unix time, if the first file gives one; set by the first frame
        for path in self._paths:
            if path != "-" and not Path(path).exists():
                raise SourceError(f"{path}: no such file or directory")

    @property
    def progress(self) -> float | None:
        """The fraction that has been read, or None for a pipe."""
        return None if self._file_fraction is None else (self._file_index + self._file_fraction) / self._file_count

    def get_file_name(self, frame_number: int) -> str | None:
        """Returns the file name of frame `frame_number` (from 1) of an image directory, or None for other sources."""
        return self._image_names.get(frame_number)

    def __iter__(self) -> Generator[tuple[bytes, float]]:
        """Yields `(jpeg, seconds from the start)`."""
        encoder = None
        with closing(self.read_frames()) as frames:
            for _, image, seconds in frames:
                if isinstance(image, bytes):
                    yield image, seconds
                else:
                    encoder = encoder or JpegEncoder()
                    yield encoder.encode(image), seconds

    def read_frames(self) -> Generator[NumberedFrame]:
        """Yields the upright frames that `max_fps` keeps, as JPEGs or as decoded video frames."""
        rate_limiter, rotator, gap_seconds = None, None, 0.0
        with closing(self._read_files()) as source_frames:
            timed_frames = (
                ((image, index / self._fps) for index, (image, _) in enumerate(source_frames))
                if self._fps
                else self.clock.assign_timestamps(source_frames)
            )
            for number, (image, seconds) in enumerate(timed_frames, 1):
                if number in self._file_start_times and self.start_time is not None and not self._fps:
                    file_gap_seconds = self._file_start_times[number] - self.start_time - seconds - gap_seconds
                    gap_seconds += file_gap_seconds if file_gap_seconds > MIN_FILE_GAP_SECONDS else 0
                seconds += gap_seconds
                rate_limiter = rate_limiter or FrameRateLimiter(self.max_fps)
                if image is None or not rate_limiter.accept_frame(seconds):
                    continue
                if not isinstance(image, bytes):
                    rotator = rotator or FrameRotator()
                    image = rotator.rotate(image)
                yield number, image, seconds
        if self._errors:
            other_count = len(self._errors) - 1
            raise SourceError(self._errors[0] + (f" (and {other_count} more files failed)" if other_count else ""))

    def _read_files(self) -> Generator[TimedImage]:
        files = [file for path in self._paths for file in self._list_files(path)]
        self._file_count, corrector = max(len(files), 1), GeometryCorrector()
        for index, (path, is_image) in enumerate(files):
            self._file_index, previous_count = index, self._frame_count
            try:
                for image, timestamp in self._read_image(Path(path)) if is_image else self._read_file(path):
                    if isinstance(image, bytes) and needs_correction(image):
                        image = corrector.correct_frame(image)
                        if image is None:  # the first of two fields
                            continue
                    self._frame_count += 1
                    yield image, timestamp
                if self._frame_count == previous_count and not is_image:
                    raise _build_no_frames_error()
            except (SourceError, OSError) as error:
                location = f"{path}: after frame {self._frame_count}" if self._frame_count > previous_count else path
                self._errors.append(f"{location}: {getattr(error, 'strerror', None) or error}")

    def _list_files(self, path: FilePath) -> list[tuple[FilePath, bool]]:
        """Returns the files at `path`, each with whether it is a single image."""
        if path == "-" or not Path(path).is_dir():
            return [(path, Path(path).suffix.lower() in CONVERTED_SUFFIXES)]
        try:
            images, videos = list_images(Path(path)), list_videos(Path(path))
        except OSError as error:
            raise SourceError(f"{path}: {error.strerror}") from None
        if not images and not videos:
            self._errors.append(f"{path}: {_build_no_frames_error()}")
        # A recorder may store a thumbnail beside each file.
        return [(file, False) for file in videos] if len(videos) >= len(images) else [(file, True) for file in images]

    def _read_image(self, path: Path) -> list[SourceFrame]:
        self._image_names[self._frame_count + 1], self._file_fraction = path.name, 1.0
        return [SourceFrame(read_image(path))]

    def _read_file(self, path: FilePath) -> Iterator[TimedImage]:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            prefix = file.peek(64)
            if not prefix or _MJPEG_SIGNATURE.match(prefix):
                yield from self._split_mjpeg(file)
            else:
                yield from self._decode_video(file, bool(_CONTAINER_SIGNATURE.match(prefix)))

    def _split_mjpeg(self, file: BufferedReader) -> Iterator[SourceFrame]:
        splitter, file_size = Splitter(), _get_file_size(file)
        while data := file.read1(_READ_BYTES):
            self._file_fraction = file.tell() / file_size if file_size else None
            yield from splitter.feed(data)
        yield from splitter.close()

    def _decode_video(self, file: BufferedReader, is_container: bool) -> Iterator[TimedImage]:
        try:
            container = open_video(file, self._options.hardware_decoder)
        except av.FFmpegError as error:
            if is_container or not file.seekable():
                raise SourceError(
                    f"the video is corrupt, truncated or in an unknown format ({error.strerror})"
                ) from None
            file.seek(0)  # a capture may start in the middle of a frame
            yield from self._split_mjpeg(file)
            return
        with container:
            video, file_size = VideoFile(container, self._options), _get_file_size(file)
            if not self._frame_count:
                self.start_time = video.start_time
                self.clock.nominal_fps = video.nominal_fps or self.clock.nominal_fps
                self.max_fps = self.max_fps if video.is_mjpeg else self._options.get_max_fps(*video.size)
            elif (start_time := video.start_time) is not None:
                self._file_start_times[self._frame_count + 1] = start_time
            try:
                for frame in video.read_frames(None if self._fps else self.max_fps):
                    self._file_fraction = file.tell() / file_size if file_size else None
                    yield frame
            except av.FFmpegError as error:
                cause = "is corrupt" if file_size else "is corrupt, or is an MP4, which cannot be read from a pipe"
                raise SourceError(f"the video {cause} ({error.strerror})") from None


def _build_no_frames_error() -> SourceError:
    return SourceError("no frames found; expected MJPEG, a video file, or a directory of images or video files")


def _get_file_size(file: BufferedReader) -> int:
    return os.fstat(file.fileno()).st_size if file.seekable() else 0
