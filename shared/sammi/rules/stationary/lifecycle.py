"""Decides which event a candidate would raise, confirms it, and records why it is not yet reported."""

from sammi.config.rules import DEFAULT_MIN_OBJECT_SIZE, RuleSettings
from sammi.event_types import STATIONARY_OBJECT_TYPES
from sammi.rules.blob_filter import get_min_area
from sammi.rules.stationary.candidate import Candidate, Lifecycle, Ownership, Presence
from sammi.rules.stationary.context import RuleContext, Zones
from sammi.rules.stationary.decision import evaluate_features, load_default_model
from sammi.rules.stationary.features import get_features, get_owner_area
from sammi.rules.stationary.zone_settings import get_setting, is_confident, is_disabled_by_zone
from sammi.tracking.frame_context import FrameContext

CONFIRMATION_SECONDS = 2.0  # for which the confidence must hold, or half the event's delay if that is less
MIN_CARRIED_AREA_RATIO = 0.02  # to a departed owner; from this, the default `min_object_size` does not apply
# Raising any of these three gives fewer `vehicle.stopped` and `person.down` events.
MIN_STOPPED_EDGE_SCORE = 0.5
MIN_STOPPED_AREA_RATIO = 0.3  # to the track that was there; anything smaller was carried
MIN_UNTRACKED_SCORE = 0.8  # the class score that is needed if no track was there
# A person is down if they are apart from other foreground, and are wide, or are compact and either much lower than they
# were or diagonal, as from an overhead camera.
MAX_WIDE_ASPECT, MAX_COMPACT_ASPECT = 0.75, 1.4  # height over width
MAX_DOWN_HEIGHT_RATIO = 0.6  # to the height of the track that stopped there
MAX_DIAGONAL_FILL = 0.45  # fraction of its box; someone upright, and a group, fill more
MIN_DOWN_BLOCK_COUNT = 6  # A smaller region has no measurable shape.
MAX_DOWN_CONTACT = 0.5  # fraction of the time in contact with other foreground, as the legs of someone standing are

DELAY_SETTINGS = {
    "object.abandoned": "abandoned_after",
    "object.removed": "removed_after",
    "vehicle.stopped": "vehicle_stopped_after",
    "person.down": "person_down_after",
}


def classify_candidate(candidate: Candidate, settings: RuleSettings, context: RuleContext) -> None:
    """Set the event type and the confidence of `candidate`, and the reason that would reject it."""
    features, label = get_features(candidate, context.frame), candidate.label
    model = settings.alarm_model or load_default_model()
    model_name = f"{candidate.kind}_unclassified" if label == "unknown" else candidate.kind
    candidate.event_type = "object.abandoned" if candidate.kind == "left" else "object.removed"
    candidate.confidence, candidate.reason = evaluate_features(getattr(model, model_name), features)
    candidate.setting = "min_confidence"
    if size_setting := _find_violated_size_limit(candidate, settings, context.zones, context.frame):
        candidate.confidence, candidate.reason, candidate.setting = 0.0, "size", size_setting
    if candidate.kind == "removed" or is_confident(candidate, settings, context.zones, context.frame):
        return
    if (label == "vehicle" or (label == "person" and _is_lying(features))) and _has_stopped(features, label):
        candidate.event_type, candidate.reason = "vehicle.stopped" if label == "vehicle" else "person.down", label
        if get_delay(candidate, settings, context.zones, context.frame)[0] is None:
            candidate.event_type, candidate.setting = "object.abandoned", DELAY_SETTINGS[candidate.event_type]
        else:
            candidate.confidence, candidate.setting = features[label], "min_confidence"


def is_excluded_by_settings(candidate: Candidate, settings: RuleSettings, zones: Zones, frame: FrameContext) -> bool:
    """Return whether `settings` no longer allow the event of a reported `candidate`."""
    is_disabled = candidate.event_type in settings.disabled or get_delay(candidate, settings, zones, frame)[0] is None
    is_disabled = is_disabled or is_disabled_by_zone(candidate, zones, frame)
    return is_disabled or _find_violated_size_limit(candidate, settings, zones, frame) is not None


def get_delay(
    candidate: Candidate, settings: RuleSettings, zones: Zones, frame: FrameContext
) -> tuple[float | None, str | None]:
    """Return the delay of the candidate's event type in seconds, or None if it is off, and the zone that sets it."""
    return get_setting(DELAY_SETTINGS[candidate.event_type], candidate.box, settings, zones, frame)


def update_lifecycle(candidate: Candidate, settings: RuleSettings, context: RuleContext) -> bool:
    """Advance the timers and the lifecycle of a pending `candidate`. Return whether its event is due."""
    presence, is_left = candidate.presence, candidate.kind == "left"
    candidate.stationary_seconds += context.elapsed
    if candidate.attended:
        candidate.unattended_seconds = 0.0
    elif is_left or presence is not Presence.OCCLUDED:
        candidate.unattended_seconds += context.elapsed
    delay = get_delay(candidate, settings, context.zones, context.frame)[0] or 0.0
    is_object = candidate.event_type in STATIONARY_OBJECT_TYPES
    counted_seconds = candidate.unattended_seconds if is_object else candidate.stationary_seconds
    candidate.remaining = max(delay - counted_seconds, 0.0)
    if not is_confident(candidate, settings, context.zones, context.frame):
        candidate.lifecycle, candidate.confident_seconds = Lifecycle.TENTATIVE, 0.0
        return False

    candidate.confident_seconds += context.elapsed if presence is Presence.VISIBLE else 0.0
    confirmation_seconds = min(CONFIRMATION_SECONDS, delay / 2)
    # With no owner seen to leave, a larger region around an object is more likely the rest of that owner.
    is_part = is_object and presence is Presence.MERGED and candidate.owners.state is Ownership.LOST
    is_confirmed = candidate.confident_seconds >= confirmation_seconds and not is_part
    candidate.lifecycle = Lifecycle.CONFIRMED if is_confirmed else Lifecycle.TENTATIVE
    if candidate.remaining:
        candidate.reason = "attended" if is_object and candidate.attended else "waiting"
        candidate.setting = DELAY_SETTINGS[candidate.event_type]
    elif presence is Presence.OCCLUDED or (is_left and presence is Presence.MISSING):
        candidate.reason, candidate.setting = presence.value, None
    elif not is_confirmed or (is_object and candidate.observed_seconds < confirmation_seconds):
        candidate.reason, candidate.setting = "unconfirmed", None
    else:
        return True
    return False


def _find_violated_size_limit(
    candidate: Candidate, settings: RuleSettings, zones: Zones, frame: FrameContext
) -> str | None:
    if candidate.event_type not in STATIONARY_OBJECT_TYPES:
        return None
    size, box = candidate.area / (frame.width * frame.height), candidate.box
    min_size, owners = get_setting("min_object_size", box, settings, zones, frame)[0], candidate.owners
    if owners.separation and min_size <= DEFAULT_MIN_OBJECT_SIZE:
        min_size = min(min_size, MIN_CARRIED_AREA_RATIO * get_owner_area(owners) / (frame.width * frame.height))
    if candidate.area < get_min_area(min_size, frame):
        return "min_object_size"
    return "max_object_size" if size > get_setting("max_object_size", box, settings, zones, frame)[0] else None


def _has_stopped(features: dict[str, float], label: str) -> bool:
    """Return whether a candidate is a person or vehicle that came to a stop, and neither a ghost nor luggage."""
    is_whole = (
        features["area_ratio"] >= MIN_STOPPED_AREA_RATIO
        if features["has_owner"]
        else features[label] >= MIN_UNTRACKED_SCORE
    )
    return is_whole and features["edge_score"] >= MIN_STOPPED_EDGE_SCORE


def _is_lying(features: dict[str, float]) -> bool:
    is_lowered = features["height_ratio"] <= MAX_DOWN_HEIGHT_RATIO or features["fill"] <= MAX_DIAGONAL_FILL
    is_low = features["aspect"] <= (MAX_COMPACT_ASPECT if is_lowered else MAX_WIDE_ASPECT)
    return is_low and features["contact"] <= MAX_DOWN_CONTACT and features["block_count"] >= MIN_DOWN_BLOCK_COUNT
