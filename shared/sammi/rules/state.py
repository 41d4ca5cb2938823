"""The state of the rules, and its checkpoint encoding."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sammi.config.base import format_validation_error
from sammi.config.rules import RuleSettings
from sammi.errors import CheckpointError
from sammi.rules.emitter import EmitterState
from sammi.rules.health import HealthRule
from sammi.rules.lines import LineRule
from sammi.rules.migrations import CHECKPOINT_VERSION, MIGRATIONS
from sammi.rules.motion import MotionRule
from sammi.rules.stationary.rule import StationaryRule
from sammi.rules.zones import ZoneRule
from sammi.serialization import check_keys, deserialize_state, serialize_state
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.history import TrackHistory
from sammi.tracking.tracker import Tracker

# A frame interval above both limits is a gap, which counts toward no delay.
MIN_GAP_SECONDS = 5.0
MIN_GAP_INTERVAL_RATIO = 4  # to the previous interval, so that a camera with a very low frame rate has no gaps


@dataclass(slots=True)
class RulesState:
    """Its field names, and those of the nested dataclasses, are checkpoint keys: a change needs a migration."""

    context: FrameContext = field(default_factory=FrameContext)
    emitter: EmitterState = field(default_factory=EmitterState)
    tracker: Tracker = field(default_factory=Tracker)
    history: TrackHistory = field(default_factory=TrackHistory)
    stationary: StationaryRule = field(default_factory=StationaryRule)
    motion: MotionRule = field(default_factory=MotionRule)
    health: HealthRule = field(default_factory=HealthRule)
    zones: dict[str, ZoneRule] = field(default_factory=dict)  # by name
    lines: dict[str, LineRule] = field(default_factory=dict)
    is_interrupted: bool = True  # frames are missing before the next frame
    is_obstructed: bool = False  # the view was obstructed in the last frame
    frame_interval: float = MIN_GAP_SECONDS  # seconds between the last two frames
    evaluated_at: float = 0.0  # `FrameContext.clock` at the last evaluation of the periodic rules

    def measure_elapsed(self, timestamp: float) -> float:
        """Return the seconds that a frame at `timestamp` adds to every delay, which is 0 after a gap.

        Updates `is_interrupted` and `frame_interval`.
        """
        interval = timestamp - self.context.timestamp
        if interval < 0 or (interval > MIN_GAP_SECONDS and interval > MIN_GAP_INTERVAL_RATIO * self.frame_interval):
            self.is_interrupted = True
        if self.context.frame and interval > 0:
            self.frame_interval = interval
        return 0.0 if self.is_interrupted else interval


def encode_checkpoint(camera: str, settings: RuleSettings, state: RulesState) -> bytes:
    """Return a checkpoint of the current version."""
    checkpoint = {
        "camera": camera,
        "settings": settings.model_dump(mode="json", exclude_defaults=True),
        "state": _get_state_adapter().dump_python(state),
    }
    return serialize_state("rules", CHECKPOINT_VERSION, checkpoint)


def decode_checkpoint(data: bytes) -> tuple[str, RuleSettings, RulesState]:
    """Return the camera ID, the settings and the state in a checkpoint of this or an earlier version.

    Raises CheckpointError if `data` is corrupt or has a missing or unknown key, and NewerFormatError if its version
    is later.
    """
    checkpoint = deserialize_state("rules", CHECKPOINT_VERSION, data, MIGRATIONS)
    check_keys(checkpoint, ("camera", "settings", "state"), "top level")
    try:
        settings = RuleSettings.model_validate(checkpoint["settings"])
        state = _get_state_adapter().validate_python(checkpoint["state"])
    except ValidationError as error:
        raise CheckpointError(f"the checkpoint is invalid: {format_validation_error(error)}") from None
    # Validation fills a missing key with its default and drops an unknown key. The round trip exposes both.
    _check_nested_keys(checkpoint["state"], _get_state_adapter().dump_python(state), "state")
    return checkpoint["camera"], settings, state


@cache
def _get_state_adapter() -> TypeAdapter[RulesState]:
    return TypeAdapter(RulesState)


def _check_nested_keys(stored: Any, expected: Any, path: str) -> None:
    if isinstance(expected, dict):
        check_keys(stored, expected, path)
        for key, value in expected.items():
            _check_nested_keys(stored[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, value in enumerate(expected):
            _check_nested_keys(stored[index], value, f"{path}[{index}]")
