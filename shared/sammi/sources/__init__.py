"""Reads files, image directories and cameras as timestamped JPEG frames."""

import os
from collections.abc import Iterator

from sammi.config.source import SourceSettings
from sammi.sources.recording import Recording
lazy from sammi.sources.sync_reader import SyncCameraReader  # aiohttp is slow to import


def is_url(source: str | os.PathLike[str]) -> bool:
    """Returns whether `source` is a URL and not a path."""
    return isinstance(source, str) and "://" in source


def read_frames(source: str | os.PathLike[str], fps: float | None = None) -> Iterator[tuple[bytes, float]]:
    """Yields `(jpeg, timestamp)` from an MJPEG or video file, a directory of images or video files, or a camera's URL.

    Frames are upright and at full size. One that is corrupt, or depends on lost data, is empty in a recording and is
    left out for a camera. A recording's timestamps are seconds from its start: its own where they are usable, and
    otherwise those of its usual rate, or of 25 fps.
    A camera's are Unix times of arrival, and iteration ends when it closes the stream. `fps` overrides all of these.
    Raises SourceError if the source cannot be read or a camera times out, and ConfigError for an invalid argument.
    """
    if not is_url(source):
        return iter(Recording(source, fps))
    return iter(SyncCameraReader(SourceSettings.from_settings(url=source), fps))
