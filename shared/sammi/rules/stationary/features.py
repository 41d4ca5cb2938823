"""Measures a candidate over time, and derives the features that the alarm model reads."""

from sammi.classification import ClassScores
from sammi.result import Blob, Box
from sammi.rules.stationary.candidate import Candidate, Lifecycle, Owners, Presence
from sammi.rules.stationary.context import RuleContext
from sammi.rules.stationary.ownership import CLEAR_SEPARATION
from sammi.rules.stationary.regions import Region, get_retained_texture, is_illumination
from sammi.tracking.frame_context import FrameContext
from sammi.tracking.geometry import box_area, box_distance, intersection_area, intersection_over_area
from sammi.tracking.track import Track

AVERAGING_SECONDS = 6.0  # time constant of the measurements; longer is steadier and slower to correct
MAX_REMOVAL_OBSERVATION_SECONDS = 8.0  # A ghost can last for minutes, and its noisy measurements would pass by chance.
MIN_MEASURED_FRACTION = 0.5  # of a candidate's area; a smaller region is a remnant, and is not measured
MIN_CONTACT_RATIO = 0.3  # of a region's area; less adjacent foreground is noise at its own edge
MIN_MOTION_RATIO = 0.15  # likewise, for moving foreground inside its box
ISOLATED_SECONDS = 1.5  # of observation mostly without contact, after which contact is no evidence
PASSING_SECONDS = 1.0  # A track that was displaced this recently is passing by.
SIMULTANEOUS_SECONDS = 4.0  # Blobs whose ages differ by less may have one cause.
# Blobs that illumination causes are below this `outline`, and from this `still`.
DISTINCT_EDGE_SCORE, MIN_STABILITY = 0.6, 0.5
SCENE_CHANGE_SECONDS = 12.0  # age up to which simultaneous blobs are counted; the detector then stops listing them
SCENERY_AGE_MARGIN = 30.0  # seconds; a blob that is older than twice a region's age plus this is no part of it
MIN_PEDESTRIAN_AREA = 0.3  # in squared heights; a pedestrian's blob often lacks parts
# A candidate up to either size, in blocks or as a fraction of the frame, needs a clear class score.
MAX_SMALL_BLOCK_COUNT, MAX_SMALL_SIZE = 8, 0.002
MAX_CARRIED_AREA_RATIO, MAX_CARRIED_HEIGHT_RATIO = 0.6, 0.45  # of an object to the track that left it; either suffices
MIN_CARRIED_OBJECT_SCORE = 0.35  # limits the penalty of a carried object that the classifier does not recognise
DOUBTFUL_SCORE, CERTAIN_SCORE = 0.6, 0.9  # class scores between which the classifier overrules geometry
OVERLAY_MARGIN = 0.12  # fraction of the frame's height, at the top and the bottom, in which cameras draw text


def update_measurements(candidate: Candidate, region: Region | None, context: RuleContext) -> None:
    """Average the current frame into `candidate.measurements`, unless a passer-by distorts it."""
    if candidate.kind == "removed" and candidate.observed_seconds >= MAX_REMOVAL_OBSERVATION_SECONDS:
        return
    # Motion over an unconfirmed object may be the rest of a person. Over any other candidate, it is only in front.
    is_established = candidate.kind == "removed" or candidate.lifecycle is Lifecycle.CONFIRMED
    is_distorted = is_established and candidate.presence is Presence.OCCLUDED
    is_distorted = is_distorted or any(_is_passing(track, candidate.box, context) for track in context.tracks)
    if candidate.attended:
        candidate.observed_seconds = 0.0  # so that frames with the owner at it are replaced, and not averaged
    elif is_distorted and candidate.observed_seconds:
        return
    if region and region.area >= MIN_MEASURED_FRACTION * candidate.area:
        sample = _measure_region(region, context)
    elif candidate.kind == "left" and candidate.presence is not Presence.MISSING:
        sample = {}
    else:
        return
    was_isolated = candidate.observed_seconds >= ISOLATED_SECONDS and candidate.measurements["contact"] < 0.5
    if sample.get("contact") and was_isolated and candidate.owners.separation:
        # It was seen apart from everything else, so what touches it now is a neighbour, which can distort the sample.
        sample = sample | {"contact": 0.0} if sample.get("object", 0.0) >= CERTAIN_SCORE else {}
    moving_area = sum(blob.area * intersection_over_area(blob.box, candidate.box) for blob in context.moving)
    sample["motion"] = float(moving_area >= MIN_MOTION_RATIO * candidate.area)
    candidate.observed_seconds += 0.0 if is_distorted else context.elapsed
    weight = context.elapsed / max(min(candidate.observed_seconds, AVERAGING_SECONDS), context.elapsed)
    for name, value in sample.items():
        mean = candidate.measurements.get(name, value)
        candidate.measurements[name] = mean + weight * (value - mean)


def get_features(candidate: Candidate, frame: FrameContext) -> dict[str, float]:
    """Return the features of `candidate` by name. Class scores are absent until the classifier has scored it."""
    owners, (_, _, width, height) = candidate.owners, candidate.box
    owner_area, block_size = get_owner_area(owners), frame.block_size
    is_small = candidate.area <= max(MAX_SMALL_BLOCK_COUNT * block_size**2, MAX_SMALL_SIZE * frame.width * frame.height)
    features = candidate.measurements | {
        "block_count": candidate.area / block_size**2,
        "thickness": min(width, height) / block_size,
        "fill": candidate.area / box_area(candidate.box),
        "aspect": height / width,
        "height_ratio": height / owners.height if owners.is_upright else 0.0,
        "area_ratio": candidate.area / owner_area if owner_area else 0.0,
        "has_owner": bool(owners.track_ids),
        "pedestrian_stopped": owners.is_upright and not owners.separation,
        "track_originated": owners.has_originated and not owners.has_arrived,
    }
    if not owners.separation:
        features["unexplained_block_count"] = features["block_count"]
    if "background" in features:
        features |= {"removed_object": features["background"] - features["departed"], "scores_pending": 0.0}
    if is_small:
        name = "object" if candidate.kind == "left" else "removed_object"
        features["small_object_score"] = features.get(name, 1 - features.get("scores_pending", 0.0))
    if owners.track_ids:
        features |= {"separation": owners.separation, "overlay": 0.0}
    if candidate.kind == "removed" and len(owners.track_ids) == 1 and not features["track_originated"]:
        features["contact"] = features["motion"] = 0.0  # it is the person who took the object, and no crowd
    # These suggest a person, so they count less as the classifier becomes sure of an object.
    if candidate.kind == "left" and owners.separation >= CLEAR_SEPARATION:
        for name in features.keys() & {"contact", "motion"}:
            features[name] *= _get_doubt(features.get("object", 0.0))
    is_low = 0 < features["height_ratio"] <= MAX_CARRIED_HEIGHT_RATIO
    if owners.separation and (is_low or features["area_ratio"] <= MAX_CARRIED_AREA_RATIO):
        features["vehicle"] = 0.0  # a larger track carried it
        if "object" in features and not is_small:
            features["object"] = max(features["object"], MIN_CARRIED_OBJECT_SCORE)
    return features


def get_owner_area(owners: Owners) -> float:
    """Return the area in pixels of the largest owner, or 0 if there is none."""
    return max(owners.area, MIN_PEDESTRIAN_AREA * owners.height**2 * owners.is_upright)


def _get_doubt(class_score: float) -> float:
    return min(max((CERTAIN_SCORE - class_score) / (CERTAIN_SCORE - DOUBTFUL_SCORE), 0.0), 1.0)


def _measure_region(region: Region, context: RuleContext) -> dict[str, float]:
    edge_score = still = contrast = correlation = background_age = border_contact = 0.0
    for part in region.parts:
        weight = part.area / region.area
        edge_score += weight * part.outline
        still += weight * part.still
        contrast += weight * part.contrast
        correlation += weight * part.texture_correlation
        background_age += weight * part.background_age
        border_contact = max(border_contact, part.border_contact_count)
    top, bottom = region.box[1], region.box[1] + region.box[3]
    margin = OVERLAY_MARGIN * context.frame.height + 2 * context.frame.block_size
    sample = {
        "edge_score": edge_score if region.kind == "left" else -edge_score,
        "still": still,
        "contrast": contrast,
        "retained_texture": get_retained_texture(correlation, contrast),
        "background_age": background_age,
        "border_contact": border_contact,
        "contact": float(_get_contact_area(region, context) > MIN_CONTACT_RATIO * region.area),
        "overlay": float(bottom <= margin or top >= context.frame.height - margin),
    }
    if region.age <= SCENE_CHANGE_SECONDS:
        sample["scene_change"] = float(_count_simultaneous_blobs(region, context))
    if scored := [(part.scores, part.area) for part in region.parts if part.scores]:
        total_area = sum(area for _, area in scored)
        for index, name in enumerate(ClassScores._fields):
            sample[name] = sum(scores[index] * area for scores, area in scored) / total_area
    else:  # The classifier takes distinct blobs first, so one that it has passed over is less likely an object.
        sample["scores_pending"] = float(any(blob.scores for blob in (*context.stationary, *context.uncovered)))
    return sample


def _count_simultaneous_blobs(region: Region, context: RuleContext) -> int:
    """Return how many indistinct blobs with no track appeared together with `region`. Illumination causes many."""
    return sum(
        not any(intersection_area(blob.box, track.box) for track in context.tracks)
        for blob in (*context.stationary, *context.uncovered)
        if blob.outline < DISTINCT_EDGE_SCORE and blob.still >= MIN_STABILITY
        if abs(blob.age - region.age) <= SIMULTANEOUS_SECONDS
        and box_distance(blob.box, region.box) > context.frame.block_size
    )


def _get_contact_area(region: Region, context: RuleContext) -> float:
    """Return the area of the foreground that touches `region` and could be the rest of a person."""
    if not any(part.adjacent_area for part in region.parts):
        return 0.0

    def is_scenery(blob: Blob) -> bool:
        is_wide = blob.border_contact_count > 0 and blob.box[2] > 2 * blob.box[3]
        return is_wide or is_illumination(blob) or blob.age > 2 * region.age + SCENERY_AGE_MARGIN

    touching = [blob for blob in context.stationary if not box_distance(blob.box, region.box)]
    total_area = max(part.adjacent_area + part.area * (part in touching) for part in region.parts)
    return total_area - sum(blob.area for blob in touching if blob in region.parts or is_scenery(blob))


def _is_passing(track: Track, box: Box, context: RuleContext) -> bool:
    is_moving = not track.is_stationary and context.frame.clock - track.last_displacement_at <= PASSING_SECONDS
    return is_moving and box_distance(track.box, box) <= context.frame.block_size
