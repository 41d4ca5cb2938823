"""The exception classes. Each message names the cause, and is suitable for display to a user."""


class SammiError(Exception):
    """The base class of SAMMI's exceptions."""


class FrameError(SammiError, ValueError):
    """A frame cannot be processed. The scene model is unchanged."""


class SourceError(SammiError):
    """A file, directory or camera cannot be read."""


class LimitExceededError(SammiError):
    """An input exceeds a documented size limit. The API responds with 413."""


class FrameLimitError(FrameError, LimitExceededError):
    """A JPEG has too many bytes, pixels or segments."""


class SourceLimitError(SourceError, LimitExceededError):
    """A stream contains a frame or part headers that are too large."""


class ConfigError(SammiError, ValueError):
    """A setting is invalid."""


class CheckpointError(SammiError, ValueError):
    """Stored state is corrupt, has a missing or unknown key, or has another record type."""


class NewerFormatError(CheckpointError):
    """Stored state has the format of a later release. It is valid, so it must not be overwritten."""
