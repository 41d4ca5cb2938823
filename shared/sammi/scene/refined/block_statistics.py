"""Per-block noise, activity and foreground probability.

A distance is the weighted L1 norm of a feature difference (κ in the paper), in DC units.
"""

from typing import NamedTuple

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, load_vector, make_vector, prefetch_row, reduce_sum, store_vector
from sammi.scene.constants import FEATURE_COUNT, TICKS_PER_SECOND
from sammi.scene.modes import MAX_MODES, Modes

PREFETCH_DISTANCE = 12  # active blocks; far enough ahead to hide the memory latency
DISTANCE_WEIGHTS = (0.5, 1, 1, 1, 1, 1, 1.5, 1.5)  # per feature
NOISE_SCALE = 16  # Noise is stored in sixteenths, so that small updates are not rounded away.
PROBABILITY_SCALE = 127  # `foreground_probability` of a block that is entirely foreground
ACTIVITY_SCALE = 2**14  # `activity_ratio` of a block that always contains motion
NOISE_MULTIPLIER = 1.75  # A block is unchanged within this multiple of its noise level; raising it lowers sensitivity.
_MIN_CHANGE_DISTANCE = 22  # added to every change threshold; about five grey levels

# Statistics and unchanged background vary slowly, so after initialisation they are updated at this interval.
STATISTICS_INTERVAL_TICKS = TICKS_PER_SECOND * 2 // 5
_NOISE_WINDOW_TICKS = 6 * TICKS_PER_SECOND  # time constant of the noise average
_ACTIVITY_WINDOW_TICKS = 60 * TICKS_PER_SECOND  # time constant of the activity average

_MAX_NOISE_RATE = 0.2  # per update, so that a change during a gap is not learned as noise from one frame
_MAX_ACTIVITY_RATE = 0.1  # per update; likewise
_NOISE_DECAY_RATIO = 0.3  # rate of decrease relative to the rate of increase; lower values retain wind noise longer
_DECAY_RATE_FACTOR = 2  # raises that ratio with the rate, so that early overestimates decay
_MAX_FRAME_DIFFERENCE = 2000  # distance; keeps the scaled value within int16


class BlockStatistics(NamedTuple):
    """The per-block state of method `refined`, in addition to the modes."""

    previous_frame: np.ndarray  # int16 [block, feature]
    noise: np.ndarray  # int16 [block, feature]: mean absolute difference from slot 0 while background, × NOISE_SCALE
    noise_level: np.ndarray  # int16 [block]: `noise` as a distance
    mean_frame_difference: np.ndarray  # int16 [block]: mean distance between consecutive frames, × NOISE_SCALE
    activity_ratio: np.ndarray  # int16 [block]: fraction of time with moving foreground, × ACTIVITY_SCALE
    foreground_probability: np.ndarray  # int8 [block]: in the last frame, × PROBABILITY_SCALE
    update_freeze_ticks: np.ndarray  # int16 [block]: remaining ticks in which a changed block does not update slot 0
    # Uint32 [block]: `created_at` of the mode confirmed as an object by its edges, or 0.
    confirmed_mode_time: np.ndarray
    is_stale: np.ndarray  # bool [block]: slot 0 has not been observed since the last illumination change

    @classmethod
    def create_empty(cls, block_count: int) -> BlockStatistics:
        """Return zeroed statistics for `block_count` blocks."""
        previous_frame, noise = (np.zeros((block_count, FEATURE_COUNT), np.int16) for _ in range(2))
        dtypes = np.int16, np.int16, np.int16, np.int8, np.int16, np.uint32, bool
        return cls(previous_frame, noise, *(np.zeros(block_count, dtype) for dtype in dtypes))


class LearningRates(NamedTuple):
    """The learning rates of one frame. All are zero in frames without a statistics update."""

    median_step: float  # DC units, for the time since the last update
    noise_rate: float
    activity_rate: float

    @classmethod
    def from_elapsed(cls, ticks: int, update_count: int, step_per_second: float) -> LearningRates:
        """Return the rates for update number `update_count`, `ticks` after the previous update."""
        # The first updates form a cumulative mean, so that the noise estimate converges within a second.
        noise_rate = max(min(ticks / _NOISE_WINDOW_TICKS, _MAX_NOISE_RATE), 1 / max(update_count, 2))
        return cls(
            step_per_second * min(ticks / TICKS_PER_SECOND, 1.0),
            noise_rate,
            min(ticks / _ACTIVITY_WINDOW_TICKS, _MAX_ACTIVITY_RATE),
        )


@inline_kernel
def prefetch_page(modes: Modes, block: int) -> None:
    """Prefetch the modes of `block` other than slot 0, which are scattered over the pool."""
    page = modes.page_start[block]
    prefetch_row(modes.values, page)
    prefetch_row(modes.values, page + MAX_MODES - 2)  # the page's last mode, which may be on another cache line
    for times in (modes.created_at, modes.last_seen_at, modes.matched_ticks):
        prefetch_row(times, page)


@inline_kernel
def prefetch_block(modes: Modes, statistics: BlockStatistics, block: int) -> None:
    """Prefetch the state of `block`.

    When cameras share a core, a model is evicted from the cache between its frames.
    """
    prefetch_page(modes, block)
    for rows in (statistics.noise, statistics.previous_frame):
        prefetch_row(rows, block)
    for times in (modes.last_seen_at, modes.matched_ticks):
        prefetch_row(times, block)


@inline_kernel
def compute_distance(difference: Vector) -> float:
    """Return the weighted L1 norm of `difference`, in DC units."""
    return reduce_sum(abs(difference) * make_vector(DISTANCE_WEIGHTS))


@inline_kernel
def get_quantisation_noise(steps: np.ndarray) -> Vector:
    """Return the mean absolute rounding error of each feature for the quantisation `steps`, in DC units."""
    return load_vector(steps, (0,), FEATURE_COUNT) * 0.25  # E|x| for x uniform in ±step / 2


@inline_kernel
def get_noise_floor(steps: np.ndarray, contrast_ratio: float) -> float:
    """Return the change threshold of a noise-free block for the quantisation `steps`, as a distance."""
    return (_MIN_CHANGE_DISTANCE + compute_distance(get_quantisation_noise(steps))) * contrast_ratio


@inline_kernel
def get_change_threshold(statistics: BlockStatistics, block: int, noise_floor: float) -> float:
    """Return the distance above which `block` counts as changed."""
    return noise_floor + statistics.noise_level[block] * NOISE_MULTIPLIER


@inline_kernel
def get_noise(statistics: BlockStatistics, block: int) -> Vector:
    """Return the mean absolute noise of each feature of `block`, in DC units."""
    return load_vector(statistics.noise, (block, 0), FEATURE_COUNT) * (1 / NOISE_SCALE)


@inline_kernel
def update_noise(statistics: BlockStatistics, block: int, difference: Vector, rate: float) -> None:
    """Move the noise estimate of `block` toward |`difference`| at `rate`."""
    noise = get_noise(statistics, block)
    # The estimate decreases more slowly than it increases, because dynamic background is intermittent.
    error = abs(difference) - noise
    noise += max(error, error * min(_NOISE_DECAY_RATIO + _DECAY_RATE_FACTOR * rate, 1)) * rate
    store_vector(statistics.noise, (block, 0), noise * NOISE_SCALE)
    statistics.noise_level[block] = compute_distance(noise) + 0.5  # rounds to nearest


@inline_kernel
def update_activity(
    statistics: BlockStatistics, block: int, features: Vector, is_moving: bool, rates: LearningRates
) -> None:
    """Update `mean_frame_difference` and `activity_ratio` of `block`."""
    motion = (
        min(
            compute_distance(features - load_vector(statistics.previous_frame, (block, 0), FEATURE_COUNT)),
            _MAX_FRAME_DIFFERENCE,
        )
        * NOISE_SCALE
    )
    statistics.mean_frame_difference[block] += (motion - statistics.mean_frame_difference[block]) * rates.noise_rate
    statistics.activity_ratio[block] += (
        is_moving * ACTIVITY_SCALE - statistics.activity_ratio[block]
    ) * rates.activity_rate
