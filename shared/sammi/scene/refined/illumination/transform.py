"""Per-block gain estimation, and application of an illumination change to a block's modes."""

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, extract_lane, make_vector, reduce_sum
from sammi.scene.constants import AC_MASK, BLACK_LEVEL, DC_PER_GREY_LEVEL, TICKS_PER_SECOND, WHITE_LEVEL
from sammi.scene.modes import Modes, clip_to_white, get_matched_ticks, get_mode_value, set_mode_value
from sammi.scene.refined.block_statistics import PROBABILITY_SCALE, BlockStatistics, compute_distance

# Added to the luma DC, this puts black near zero, so that a gain scales all eight features equally. The margin of
# four grey levels keeps noise in dark blocks from producing a large gain.
LUMA_OFFSET = -BLACK_LEVEL + 4 * DC_PER_GREY_LEVEL
ILLUMINATION_SAMPLES = 128  # blocks sampled for whole-frame estimates; more cost time on every frame
GLARE_LEVEL = WHITE_LEVEL - 30 * DC_PER_GREY_LEVEL  # From this luma DC, some colour channels of a block are clipped.
_MIN_GAIN, _MAX_GAIN = 0.3, 3  # A block's gain outside this range is not attributed to illumination.
BRIGHTER_GAIN, DARKER_GAIN = 1.08, 0.92  # A gain between consecutive frames beyond these is a sudden change.
NOISE_TOLERANCE_FACTOR = 2  # Illumination tolerances increase by this multiple of a block's noise level.
RELIT_TOLERANCE = 40  # distance within which a block matches a mode after an illumination change

_CLIPPED_BLACK_LEVEL = BLACK_LEVEL + 2 * DC_PER_GREY_LEVEL  # At or below this luma DC, a block is clipped to black.
# A larger luma change against the predicted direction indicates an object.
_MAX_OPPOSITE_CHANGE = 6 * DC_PER_GREY_LEVEL
# A camera may shift its black level by this much, which resembles a large gain.
_MAX_BLACK_SHIFT = 32 * DC_PER_GREY_LEVEL
_MIN_OFFSET_GAIN, _MAX_OFFSET_GAIN = 0.5, 2  # gain range assumed for a change within `_MAX_BLACK_SHIFT`

_MIN_GAIN_DIVISOR = 16  # DC units; bounds the gain of a black block
_TEXTURE_TOLERANCE = 50  # AC distance within which two textures match; raising it accepts more objects as relit
_RELATIVE_TEXTURE_TOLERANCE = 0.5  # added to that tolerance per unit of AC magnitude
# A block with a lower foreground probability shows the background.
_MAX_BACKGROUND_PROBABILITY = PROBABILITY_SCALE // 4
_INEXACT_GAIN_CHANGE = 0.1  # Above this |gain − 1|, a transformed mode is corrected from the frame or marked stale.
_INEXACT_GLARE_GAIN_CHANGE = 0.03  # the same limit for a block above GLARE_LEVEL
_ADDED_EDGE_WEIGHT = 2  # weight of new edges relative to a DC difference, for a clipped block


@inline_kernel
def estimate_gain(observed: Vector, reference: Vector) -> float:
    """Return the luminance ratio of `observed` to `reference`."""
    return (extract_lane(observed, 0) + LUMA_OFFSET) / max(extract_lane(reference, 0) + LUMA_OFFSET, _MIN_GAIN_DIVISOR)


@inline_kernel
def apply_gain(features: Vector, gain: float) -> Vector:
    """Return `features` under illumination scaled by `gain`."""
    return features * gain + make_vector((LUMA_OFFSET * (gain - 1), 0, 0, 0, 0, 0, 0, 0))


@inline_kernel
def is_clipped(features: Vector) -> bool:
    """Return whether a block is too close to black or white for its gain to be measured."""
    return not _CLIPPED_BLACK_LEVEL < extract_lane(features, 0) < GLARE_LEVEL


@inline_kernel
def has_same_texture(observed: Vector, reference: Vector, noise_level: int) -> bool:
    """Return whether `observed` and `reference` can be one surface under different illumination. Chroma is ignored."""
    gain, ac_mask = estimate_gain(observed, reference), make_vector(AC_MASK)
    gain = (
        min(max(gain, _MIN_OFFSET_GAIN), _MAX_OFFSET_GAIN)
        if abs(extract_lane(observed - reference, 0)) < _MAX_BLACK_SHIFT
        else gain
    )
    new, old = observed * ac_mask, reference * ac_mask * gain
    return _MIN_GAIN < gain < _MAX_GAIN and compute_distance(
        new - old
    ) < _TEXTURE_TOLERANCE + NOISE_TOLERANCE_FACTOR * noise_level + _RELATIVE_TEXTURE_TOLERANCE * reduce_sum(
        abs(new) + abs(old)
    )


@inline_kernel
def is_block_stationary(modes: Modes, statistics: BlockStatistics, block: int) -> bool:
    """Return whether `block` showed the background, or a mode matched for at least a second, in the previous frame."""
    slot = modes.current_slot[block]
    return (
        get_matched_ticks(modes, slot, block) >= TICKS_PER_SECOND
        if slot
        else statistics.foreground_probability[block] < _MAX_BACKGROUND_PROBABILITY
    )


@inline_kernel
def apply_transform(features: Vector, gain: float, offset: float, tint: Vector) -> Vector:
    """Return `features` × `gain`, with `offset` added to the luma DC and `tint` added in proportion to luminance."""
    scaled = features * gain + make_vector((offset, 0, 0, 0, 0, 0, 0, 0))
    return scaled + tint * (extract_lane(scaled, 0) + LUMA_OFFSET)


@inline_kernel
def transform_modes(
    modes: Modes,
    statistics: BlockStatistics,
    observed: Vector,
    block: int,
    gain: float,
    offset: float,
    tint: Vector,
    feature_mask: Vector,
) -> None:
    """Apply an approximate illumination transform to every mode of `block`, and multiply by `feature_mask`.

    The visible mode is corrected toward `observed`. An occluded background is marked stale if the change is large.
    """
    for slot in range(modes.mode_count[block]):
        previous = get_mode_value(modes, slot, block)
        updated = apply_transform(previous, gain, offset, tint) * feature_mask
        is_inexact = abs(gain - 1) > (
            _INEXACT_GLARE_GAIN_CHANGE
            if max(extract_lane(previous, 0), extract_lane(updated, 0)) > GLARE_LEVEL
            else _INEXACT_GAIN_CHANGE
        )
        is_visible = (
            is_inexact and is_block_stationary(modes, statistics, block)
            if slot
            else not statistics.foreground_probability[block]
        )
        if slot == modes.current_slot[block] and is_visible:
            # Bright colours clip, and some regions are not affected, so the observed value bounds the actual change.
            previous, predicted = clip_to_white(previous), clip_to_white(updated)
            max_change = abs(predicted - previous)
            clamped = min(max(observed, previous - max_change), previous + max_change)
            # A change opposite to the illumination indicates an object. Near white, no gain predicts the value.
            is_same_direction = (
                extract_lane(observed - previous, 0) * np.sign(extract_lane(predicted - previous, 0))
                > -_MAX_OPPOSITE_CHANGE
            )
            if extract_lane(updated, 0) > WHITE_LEVEL and extract_lane(observed, 0) > GLARE_LEVEL:
                statistics.is_stale[block] |= slot == 0
            elif max(
                extract_lane(previous, 0), extract_lane(predicted, 0)
            ) > GLARE_LEVEL and _matches_clipped_prediction(observed, predicted):
                updated = observed
            elif (
                is_same_direction
                and compute_distance(observed - clamped)
                < RELIT_TOLERANCE + NOISE_TOLERANCE_FACTOR * statistics.noise_level[block]
            ):
                updated = clamped
        elif slot == 0 and is_inexact:
            statistics.is_stale[block] = True
        set_mode_value(modes, slot, block, updated)


@inline_kernel
def _matches_clipped_prediction(observed: Vector, predicted: Vector) -> bool:
    """Return whether clipping explains the difference from `predicted`.

    Clipping removes edges, so a new edge is an object.
    """
    difference, added_edges = abs(observed - predicted), max(abs(observed) - abs(predicted), 0) * make_vector(AC_MASK)
    return (
        max(
            extract_lane(difference, 0),
            extract_lane(difference, 6) + extract_lane(difference, 7),
            _ADDED_EDGE_WEIGHT * reduce_sum(added_edges),
        )
        < WHITE_LEVEL - GLARE_LEVEL
    )
