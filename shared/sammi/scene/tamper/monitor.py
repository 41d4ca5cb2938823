"""Detects obstruction, defocus and camera movement."""

import math
from dataclasses import dataclass, field

import numpy as np

from sammi.jpeg import Features
from sammi.result import CHECK_INTERVAL_SECONDS, Obstruction, ViewStatus
from sammi.scene.constants import FEATURE_COUNT, LUMA_COUNT, MONOCHROME_CHROMA
from sammi.scene.tamper.patch_statistics import (
    SAME_VIEW_CORRELATION,
    PatchStatistics,
    compare_patches,
    compute_alignment_errors,
    get_patch_indices,
)

_IDLE_CHECK_SECONDS = 0.35  # between checks of a normal view; a changed view uses CHECK_INTERVAL_SECONDS
_REFERENCE_UPDATE_SECONDS = 1.0  # between the frames that are averaged into the reference
_DISPLACED_UPDATE_SECONDS = 3 * _REFERENCE_UPDATE_SECONDS  # the same, while edges are displaced
_REFERENCE_FRAMES = 40  # length of that moving average; a longer one adapts more slowly
_MIN_STABLE_SECONDS = 0.55  # A displaced view must be stable for this long to count as moved.
_MAX_JITTER_DELAY_SECONDS = 2.0  # maximum extension of that time for a camera with jitter
_OBSTRUCTED_FRACTION = 0.55  # From this lost fraction of the view it is obstructed,
_CLEAR_FRACTION = 0.4  # and below this one it is clear again. The gap is hysteresis.
_MIN_DETAILED_PATCHES = 6  # With fewer detailed patches, neither obstruction nor movement is detected.

_CLEAR = ViewStatus()

_FULLY_BLANK_FRACTION = 0.9  # With this fraction of the detailed patches blank, obstruction is reported at once.
_DISPLACED_FRACTION = 0.3  # of the detailed patches must be displaced to start a movement check
_INSTABILITY_GAIN = 4  # The stability time is fully extended at an instability of 1 / this.
_MAX_UNSTABLE_FRACTION = 0.3  # of the detailed patches may change in a view that counts as stable
_MOVED_DISSIMILAR_FRACTION = 0.6  # A view has moved if this fraction of its detailed patches is dissimilar
_MOVED_DISPLACED_FRACTION = 0.75  # and this fraction is displaced,
_MOVED_ERROR_RATIO = 0.7  # or if a shift reduces the alignment error to this fraction.
_MIN_UNSTABLE_FRAMES = 10  # minimum averaging length for displaced frames and for the instability
_MIN_LIT_FRACTION = 0.2  # lower bound on the lit area, so that one bright object in the dark is not the whole view
_BLUR_DETAILED_FRACTION = 0.6  # Blur is measured against at least this fraction of the detailed patches,
_BLUR_LIT_FRACTION = 0.3  # and this fraction of the lit patches.
_BLUR_MARGIN = 0.05  # subtracted from the blurred fraction; raising it reports defocus later
_AREA_TO_DETAIL_RATIO = 2  # The lost area counts for at most this multiple of the lost detail.
_BLINDED_GREY_LEVEL = 190  # Brighter blank patches are reported as "blinded", darker ones as "covered".
_REVEALED_PATCH_DIVISOR = 2  # A blank view is revealed when one patch in this many has detail.


@dataclass(eq=False, slots=True)
class TamperMonitor:
    """Compares sampled blocks of a frame with their moving average, a few times per second.

    Passing objects keep moving, and illumination changes preserve edges. A view is therefore obstructed when most of
    its detail is lost and it is stable, and has moved when it is stable with displaced edges.
    The field names are checkpoint keys, and times are in seconds.
    """

    frame_size: list[int] = field(default_factory=lambda: [0, 0])
    reference: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    reference_frame_count: int = 0
    reference_updated_at: float = -math.inf
    next_check_at: float = -math.inf
    instability: float = 0.0  # fraction of the averaged frames that had displaced edges
    is_monochrome: bool = False
    candidate: np.ndarray | None = None  # samples that differ from `reference`, and whose stability is being timed
    candidate_since: float = 0.0
    obstruction: Obstruction | None = None

    def update(self, features: Features, timestamp: float) -> ViewStatus:
        """Return the view's status at `timestamp`, in seconds.

        A new frame size resets the monitor, and the caller reports it.
        """
        size = [features.width, features.height]
        if timestamp < self.next_check_at and size == self.frame_size:
            return ViewStatus(self.obstruction) if self.obstruction else _CLEAR
        rows, columns, feature_count = features.blocks.shape
        samples = features.blocks.reshape(-1, feature_count).take(get_patch_indices(rows, columns), axis=0)
        if feature_count != FEATURE_COUNT:
            samples = _convert_to_eight_features(samples)
        samples = samples.astype(np.float32)
        if size != self.frame_size:
            self.frame_size = size
            self._reset_reference(samples, features, timestamp)
            return _CLEAR
        view = self._check_view(samples, features, timestamp)
        if view.relearned:
            self._reset_reference(samples, features, timestamp)
        self.obstruction = view.obstructed
        self.next_check_at = timestamp + (_IDLE_CHECK_SECONDS if self.candidate is None else CHECK_INTERVAL_SECONDS)
        return view

    def _reset_reference(self, samples: np.ndarray, features: Features, timestamp: float) -> None:
        self.reference, self.reference_frame_count, self.reference_updated_at = samples, 1, timestamp
        self.is_monochrome = compare_patches(samples, samples, features.steps).mean_chroma < MONOCHROME_CHROMA
        self.candidate = self.obstruction = None
        self.next_check_at = timestamp + _IDLE_CHECK_SECONDS

    def _check_view(self, samples: np.ndarray, features: Features, timestamp: float) -> ViewStatus:
        statistics = compare_patches(samples, self.reference, features.steps)
        lost_fraction = _compute_lost_fraction(statistics, len(samples))
        if self.obstruction and lost_fraction >= _CLEAR_FRACTION:
            return ViewStatus(self.obstruction)
        if lost_fraction >= _OBSTRUCTED_FRACTION:
            is_fully_blank = statistics.blank_count >= _FULLY_BLANK_FRACTION * statistics.detailed_count
            is_stable = (
                self._update_stable_seconds(samples, features, timestamp)
                >= CHECK_INTERVAL_SECONDS + self._get_jitter_delay()
            )
            return ViewStatus(_classify_obstruction(statistics)) if is_fully_blank or is_stable else _CLEAR
        if statistics.detailed_count < _MIN_DETAILED_PATCHES:
            if statistics.global_correlation < SAME_VIEW_CORRELATION and statistics.current_detailed_count >= max(
                len(samples) / _REVEALED_PATCH_DIVISOR, 2 * _MIN_DETAILED_PATCHES
            ):
                return ViewStatus(relearned="revealed")
        elif (statistics.mean_chroma < MONOCHROME_CHROMA) != self.is_monochrome:
            self._reset_reference(samples, features, timestamp)  # Infrared has different shadows and focus.
        elif statistics.displaced_count >= _DISPLACED_FRACTION * statistics.detailed_count:
            return self._check_displacement(statistics, samples, features, timestamp)
        self.candidate = None
        self._update_reference(samples, timestamp, _REFERENCE_UPDATE_SECONDS, 0.0)
        return _CLEAR

    def _check_displacement(
        self, statistics: PatchStatistics, samples: np.ndarray, features: Features, timestamp: float
    ) -> ViewStatus:
        """Return the status of a view with many displaced edges, which camera movement, jitter or a crowd can cause."""
        if self._update_stable_seconds(samples, features, timestamp) >= _MIN_STABLE_SECONDS + self._get_jitter_delay():
            self.candidate = None
            if self._has_moved(statistics, features):
                return ViewStatus(relearned="moved")
        # Do not average a new view into the reference while its stability is being timed.
        if self.candidate is None or self.candidate_since == timestamp:
            self._update_reference(samples, timestamp, _DISPLACED_UPDATE_SECONDS, 1.0)
        return _CLEAR

    def _get_jitter_delay(self) -> float:
        """Return the additional seconds for which a frequently displaced view must be stable."""
        return min(_MAX_JITTER_DELAY_SECONDS * _INSTABILITY_GAIN * self.instability, _MAX_JITTER_DELAY_SECONDS)

    def _update_stable_seconds(self, samples: np.ndarray, features: Features, timestamp: float) -> float:
        """Return the seconds for which `samples` has matched `candidate`.

        If it does not match, it replaces `candidate`.
        """
        if self.candidate is not None:
            statistics = compare_patches(samples, self.candidate, features.steps)
            # Otherwise any frame would match a blank candidate.
            appeared_count = max(statistics.current_detailed_count - statistics.detailed_count, 0)
            if (
                statistics.displaced_count + statistics.blank_count + appeared_count
                <= _MAX_UNSTABLE_FRACTION * statistics.detailed_count + 1
            ):
                return timestamp - self.candidate_since
        self.candidate, self.candidate_since = samples, timestamp
        return 0.0

    def _has_moved(self, statistics: PatchStatistics, features: Features) -> bool:
        if (
            min(
                (statistics.dissimilar_count + statistics.blank_count) / _MOVED_DISSIMILAR_FRACTION,
                (statistics.displaced_count + statistics.blank_count) / _MOVED_DISPLACED_FRACTION,
            )
            >= statistics.detailed_count
        ):
            return True
        rows, columns, _ = features.blocks.shape
        unshifted_error, shifted_error = compute_alignment_errors(
            features.blocks, *divmod(get_patch_indices(rows, columns), columns), self.reference
        )
        return bool(shifted_error < _MOVED_ERROR_RATIO * unshifted_error)

    def _update_reference(self, samples: np.ndarray, timestamp: float, interval: float, instability: float) -> None:
        if timestamp - self.reference_updated_at >= interval:
            self.reference_frame_count = min(self.reference_frame_count + 1, _REFERENCE_FRAMES)
            self.reference_updated_at = timestamp
            self.reference = self.reference + (samples - self.reference) / max(
                self.reference_frame_count, _MIN_UNSTABLE_FRAMES * instability
            )
            self.instability += (instability - self.instability) / max(self.reference_frame_count, _MIN_UNSTABLE_FRAMES)


def _convert_to_eight_features(samples: np.ndarray) -> np.ndarray:
    """Return `samples` with the luma coefficients truncated or zero-padded to `LUMA_COUNT`."""
    luma_count = min(samples.shape[2] - 2, LUMA_COUNT)
    converted = np.zeros((*samples.shape[:2], FEATURE_COUNT), samples.dtype)
    converted[..., :luma_count], converted[..., LUMA_COUNT:] = samples[..., :luma_count], samples[..., -2:]
    return converted


def _compute_lost_fraction(statistics: PatchStatistics, patch_count: int) -> float:
    """Return the fraction of the view that is blank, blurred or recoloured."""
    if statistics.detailed_count < _MIN_DETAILED_PATCHES:
        return 0.0
    lost_detail = (statistics.blank_count + statistics.blurred_count) / statistics.detailed_count
    lit_count, min_count = statistics.detailed_count + statistics.flat_count, _MIN_LIT_FRACTION * patch_count
    lost_area = (statistics.blank_count + statistics.blurred_count + statistics.recoloured_count) / max(
        lit_count, min_count
    )
    blurred_fraction = statistics.blurred_count / max(
        statistics.sharp_count,
        _BLUR_DETAILED_FRACTION * statistics.detailed_count,
        _BLUR_LIT_FRACTION * lit_count,
        min_count,
    )
    # Flat patches count too, because all of a scene's detail may be in one corner, or on a vehicle that leaves.
    return max(min(lost_area, _AREA_TO_DETAIL_RATIO * lost_detail), blurred_fraction - _BLUR_MARGIN)


def _classify_obstruction(statistics: PatchStatistics) -> Obstruction:
    if statistics.blurred_count > statistics.blank_count:
        return "defocused"
    return "blinded" if statistics.blank_grey_level > _BLINDED_GREY_LEVEL else "covered"
