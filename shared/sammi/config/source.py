"""Settings of the connection to a camera."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from sammi.config.base import Settings
from sammi.config.urls import check_url


class SourceSettings(Settings):
    model_config = ConfigDict(hide_input_in_errors=True)  # an input may contain a password

    url: Annotated[str, AfterValidator(check_url)] | None = Field(
        None, repr=False, description="An http, https, rtsp or rtsps URL. A camera without one pushes its frames."
    )
    max_fps: float | None = Field(
        None,
        ge=0.01,
        le=1000,
        description="Frames per second to keep, evenly spaced. Unset: all of a stream, 5 snapshots per second, or "
        "6.25 frames per second of H.264 or H.265 that is larger than `analysis_width` allows.",
    )
    frame_timeout: float = Field(
        10, gt=0, le=3600, description="Seconds to wait for a complete frame before the connection times out."
    )
    verify_tls: bool = Field(True, description="Whether the camera's certificate must be signed by a known authority.")
    tls_fingerprint: str | None = Field(
        None,
        pattern=r"^([0-9A-Fa-f]{2}:?){32}$",
        description="The SHA-256 of the one certificate to trust, for a self-signed camera. `sammi probe` prints it.",
    )
    hardware_decoder: str | None = Field(
        None,
        pattern=r"^[a-z0-9]{1,16}$",
        description="The FFmpeg device type that decodes compressed video, such as cuda, qsv or videotoolbox. "
        "Unset: the CPU.",
    )

    @property
    def effective_frame_timeout(self) -> float:
        """Seconds without a frame after which the camera is offline: `frame_timeout` plus one `max_fps` interval."""
        return self.frame_timeout + (1 / self.max_fps if self.max_fps else 0)
