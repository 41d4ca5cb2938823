"""Selects the media profile that costs least among those that are adequate for analysis."""

from collections.abc import Sequence
from dataclasses import dataclass

MIN_PIXELS = 640 * 360  # below this, a bag that fills 0.1% of the frame covers fewer than four blocks
MIN_FPS = 5  # below this, tracks break
MAX_RTP_JPEG_SIDE = 2040  # pixels; RFC 2435
ASSUMED_FPS = 25  # of a profile that states no rate
_CODEC_COSTS = {"MJPEG": 1, "MPEG-4": 2, "H.264": 3, "H.265": 4}  # approximate relative CPU time per pixel


@dataclass(frozen=True)
class Profile:
    """One stream of a device. The optional fields are None where the device does not state them."""

    token: str
    name: str
    codec: str | None
    width: int | None
    height: int | None
    fps: float | None
    url: str  # contains no password: see `insert_password`

    @property
    def pixel_count(self) -> int:
        return (self.width or 0) * (self.height or 0)

    def __str__(self) -> str:
        size = f"{self.width}×{self.height}" if self.pixel_count else None
        return (
            ", ".join(filter(None, [self.codec, size, f"{self.fps:g} fps" if self.fps else None]))
            or "format not stated"
        )


def select_profile(profiles: Sequence[Profile]) -> tuple[Profile, str]:
    """Return the best of `profiles`, which must not be empty, and a sentence that says why."""
    requirement = f"at least {MIN_FPS} fps and as many pixels as 640×360"
    usable = [profile for profile in profiles if not _exceeds_rtp_limit(profile)] or profiles
    if adequate := [profile for profile in usable if profile.pixel_count >= MIN_PIXELS and _has_min_fps(profile)]:
        return min(adequate, key=_estimate_cost), f"It is the cheapest stream with {requirement}."
    if unstated := [profile for profile in usable if not profile.pixel_count]:  # usually an H.265 main stream
        return unstated[0], f"No stream that states its format has {requirement}."
    closest = max(usable, key=lambda profile: (_has_min_fps(profile), profile.pixel_count))
    return closest, f"No stream has {requirement}, and this one comes closest. Raise its settings in the camera."


def _has_min_fps(profile: Profile) -> bool:
    return (profile.fps or ASSUMED_FPS) >= MIN_FPS


def _exceeds_rtp_limit(profile: Profile) -> bool:
    is_rtp_jpeg = profile.codec == "MJPEG" and profile.url.startswith("rtsp")
    return is_rtp_jpeg and max(profile.width or 0, profile.height or 0) > MAX_RTP_JPEG_SIDE


def _estimate_cost(profile: Profile) -> float:
    codec_cost = _CODEC_COSTS.get(profile.codec or "", max(_CODEC_COSTS.values()))
    return codec_cost * profile.pixel_count * (profile.fps or ASSUMED_FPS)
