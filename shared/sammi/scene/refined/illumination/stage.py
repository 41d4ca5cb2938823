"""The illumination stage: estimates the frame's change of illumination, and applies it to the modes.

No other stage transforms mode values for illumination. Every mode of a block is transformed, so ages are preserved.
"""

from typing import NamedTuple

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, extract_lane, load_vector, make_vector, reduce_sum
from sammi.scene.constants import CHROMA_MASK, DARK_LEVEL, FEATURE_COUNT, MONOCHROME_CHROMA, ZERO_FEATURES
from sammi.scene.modes import Modes, get_clipped_value
from sammi.scene.refined.block_statistics import BlockStatistics
from sammi.scene.refined.illumination.global_fit import find_modal_gain, fit_transform
from sammi.scene.refined.illumination.local_gain import (
    compensate_local_gain,
    compensate_object_drift,
    is_texture_preserved,
)
from sammi.scene.refined.illumination.reinitialization import (
    count_unexplained_samples,
    reinitialize_stale_backgrounds,
    reinitialize_visible_modes,
)
from sammi.scene.refined.illumination.transform import (
    BRIGHTER_GAIN,
    DARKER_GAIN,
    ILLUMINATION_SAMPLES,
    estimate_gain,
    is_clipped,
    transform_modes,
)
from sammi.scene.refined.workspace import Workspace
from sammi.scene.sampling import get_sample_index

# Kinds of change. GLOBAL is one transform for the frame, and LOCAL a gain for each block. MODE_SWITCH is a switch to
# or from night mode, which no transform describes completely.
NONE, GLOBAL, LOCAL, MODE_SWITCH = range(4)

_MIN_GAIN_CHANGE = 0.012  # A sample with a larger |gain − 1| has changed; lowering it refits more often.
_MIN_CHANGED_FRACTION = 0.55  # of the valid samples must change for a global fit
# Lower bound on the valid count, so that a few lit blocks cannot trigger a fit.
_MIN_VALID_SAMPLES = ILLUMINATION_SAMPLES / 3
_MIN_LOCAL_FRACTION = 0.2  # of the samples must change suddenly for a local light; less may be a moving beam
_GLOBAL_INLIER_FRACTION = 0.85  # A sudden change with fewer inliers of the global fit is compensated locally.
_NONLINEAR_JUMP_FRACTION = 0.5  # Modes are reinitialised if this fraction of the samples changed suddenly
_NONLINEAR_UNEXPLAINED_FRACTION = 0.25  # and this fraction remains unexplained.
_MAX_CHROMA = 20  # DC units; caps a block's chroma, so that one colourful object does not end night mode
_MODE_SWITCH_CHROMA_RATIO = 4  # change in total chroma that indicates a switch to or from night mode
_COLOUR_MARGIN = 2  # A colour frame has at least this multiple of MONOCHROME_CHROMA.


class SampleStatistics(NamedTuple):
    """How the sampled blocks differ from the background and the previous frame. All but the count are per sample."""

    valid_count: float
    changed_fraction: float  # whose gain from the background is not 1
    jump_fraction: float  # that became suddenly brighter, minus the fraction that became darker
    chroma: float  # DC units
    previous_chroma: float


class IlluminationChange(NamedTuple):
    kind: int
    gain: float  # for LOCAL, that of the blocks with no measurable gain nearby
    offset: float  # added to the luma DC, in DC units
    tint: Vector  # added to the chroma, per unit of luminance


@inline_kernel
def compensate_illumination(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, elapsed_ticks: int, workspace: Workspace
) -> None:
    """Apply to `modes` any illumination change in `blocks`, which follows the previous frame by `elapsed_ticks`."""
    columns, gains = workspace.foreground.shape[1], workspace.gains
    samples = _compare_samples(modes, statistics, blocks, gains)
    change = _estimate_change(modes, statistics, blocks, samples, gains[:ILLUMINATION_SAMPLES])
    if change.kind == LOCAL:
        compensate_local_gain(modes, statistics, blocks, columns, change.gain, gains)
    elif change.kind != NONE:
        is_night_starting = change.kind == MODE_SWITCH and samples.chroma < samples.previous_chroma
        feature_mask = 1 - make_vector(CHROMA_MASK) * int(is_night_starting)
        for block in range(len(blocks)):
            observed = load_vector(blocks, (block, 0), FEATURE_COUNT)
            transform_modes(modes, statistics, observed, block, change.gain, change.offset, change.tint, feature_mask)
    if change.kind == MODE_SWITCH or (
        abs(samples.jump_fraction) > _NONLINEAR_JUMP_FRACTION
        and count_unexplained_samples(modes, statistics, blocks) > samples.valid_count * _NONLINEAR_UNEXPLAINED_FRACTION
    ):
        reinitialize_visible_modes(modes, statistics, blocks, change.kind == MODE_SWITCH)
    reinitialize_stale_backgrounds(modes, statistics, blocks, columns, workspace.indices)
    compensate_object_drift(modes, statistics, blocks, elapsed_ticks, workspace.is_active, workspace.indices)


@inline_kernel
def _compare_samples(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, gains: np.ndarray
) -> SampleStatistics:
    """Return the samples' statistics, and write each one's gain from the background to `gains`; 0 if it has none."""
    changed_count = lit_count = net_jump_count = 0
    chroma_sums = previous_chroma_sums = 0.0
    chroma_mask = make_vector(CHROMA_MASK)
    for sample in range(ILLUMINATION_SAMPLES):
        block = get_sample_index(sample, len(blocks))
        observed = load_vector(blocks, (block, 0), FEATURE_COUNT)
        previous = load_vector(statistics.previous_frame, (block, 0), FEATURE_COUNT)
        background = get_clipped_value(modes, 0, block)
        model_gain, frame_gain = estimate_gain(observed, background), estimate_gain(observed, previous)
        # A black border or a night sky does not vary with illumination, so dark samples are excluded.
        is_lit = max(extract_lane(observed, 0), extract_lane(background, 0)) > DARK_LEVEL
        gains[sample] = model_gain * (is_lit and not (is_clipped(observed) or is_clipped(background)))
        lit_count += is_lit
        changed_count += is_lit & (abs(model_gain - 1) > _MIN_GAIN_CHANGE)
        net_jump_count += (is_lit & (statistics.foreground_probability[block] == 0)) * (
            (frame_gain > BRIGHTER_GAIN) - (frame_gain < DARKER_GAIN)
        )
        chroma_sums += min(reduce_sum(abs(observed) * chroma_mask), _MAX_CHROMA) * is_lit
        previous_chroma_sums += min(reduce_sum(abs(previous) * chroma_mask), _MAX_CHROMA) * is_lit
    count = max(lit_count, _MIN_VALID_SAMPLES)
    return SampleStatistics(
        count, changed_count / count, net_jump_count / count, chroma_sums / count, previous_chroma_sums / count
    )


@inline_kernel
def _estimate_change(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, samples: SampleStatistics, gains: np.ndarray
) -> IlluminationChange:
    """Return the kind and the parameters of the change from the background to `blocks`."""
    low_chroma, high_chroma = min(samples.chroma, samples.previous_chroma), max(samples.chroma, samples.previous_chroma)
    is_mode_switch = (
        low_chroma < MONOCHROME_CHROMA < high_chroma / _COLOUR_MARGIN
        and high_chroma > _MODE_SWITCH_CHROMA_RATIO * low_chroma
    )
    is_sudden = abs(samples.jump_fraction) >= _MIN_LOCAL_FRACTION and is_texture_preserved(
        statistics, blocks, samples.jump_fraction > 0
    )
    if not (is_mode_switch or is_sudden or samples.changed_fraction >= _MIN_CHANGED_FRACTION):
        return IlluminationChange(np.int64(NONE), 1.0, 0.0, make_vector(ZERO_FEATURES))  # type: ignore[arg-type]
    modal_gain = find_modal_gain(gains)
    feature_mask = 1 - make_vector(CHROMA_MASK) * int(is_mode_switch)
    gain, offset, tint, inlier_fraction = fit_transform(modes, statistics, blocks, modal_gain, feature_mask)
    if is_mode_switch:
        kind = MODE_SWITCH
    elif is_sudden and inlier_fraction < _GLOBAL_INLIER_FRACTION:
        kind, gain = LOCAL, modal_gain
    else:
        kind = GLOBAL if inlier_fraction else NONE
    return IlluminationChange(kind, gain, offset, tint)
