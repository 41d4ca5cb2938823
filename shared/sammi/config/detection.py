"""Settings of the detector."""

from typing import Literal

from pydantic import Field

from sammi.config.methods import MethodSettings
from sammi.scale import DEFAULT_ANALYSIS_WIDTH, MAX_ANALYSIS_WIDTH

MethodName = Literal["refined", "sammi", "zhu"]


class DetectorSettings(MethodSettings):
    method: MethodName = Field("refined", description="The background subtraction method.")
    classifier: str = Field(
        "default",
        pattern=r"^[A-Za-z0-9_-]{1,64}$",
        description="The classifier that tells stationary objects from people, vehicles and changes of light: "
        "default, none, or the name of an installed plug-in or weights file.",
    )
    analysis_width: int = Field(
        DEFAULT_ANALYSIS_WIDTH,
        ge=160,
        le=MAX_ANALYSIS_WIDTH,
        description="A frame with more pixels than a 4:3 frame of this width is analysed at a half, a third or less "
        "of its size. Raise it to detect smaller objects, at a higher cost. A change of scale relearns the scene.",
    )
    idle_fps: float | None = Field(
        None,
        ge=0.5,
        le=30,
        description="Frames per second to analyse while nothing is in view, to save CPU time. Once one differs, "
        "the frames before it are analysed too, so only what comes and goes between two samples can be missed. "
        "Empty analyses every frame.",
    )
    absorb_after: float = Field(
        3600,
        gt=0,
        le=30 * 86400,
        description="Seconds after which a stationary object is absorbed into the background.",
    )
    survival: float = Field(
        2,
        gt=0,
        le=86400,
        description="Minimum seconds for which an occluded object is retained, regardless of its age.",
    )
    visibility: float = Field(
        0.1,
        ge=0.001,
        le=1,
        description="The fraction of time for which an object must be visible to keep its age. "
        "Lower it where crowds cause long occlusions.",
    )
    median_step: float = Field(
        37.5,
        gt=0,
        le=10_000,
        description="The model's adaptation rate, in DCT units per second; 8 units are one grey level.",
    )
    iterations: int = Field(
        3, ge=0, le=3, description="Method sammi: spatial smoothing passes. More give fewer, more solid blobs."
    )
    active_bonus: float = Field(
        20,
        ge=0,
        le=10_000,
        description="Method sammi: the cost reduction for a mode that a block matched recently. "
        "Raise it to stabilise stationary objects; lower it to detect more motion.",
    )
