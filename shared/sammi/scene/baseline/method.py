"""Method `sammi`, as its paper describes it."""

from functools import cache, partial
from pathlib import Path
from typing import override

import numpy as np

from sammi.config.detection import DetectorSettings
from sammi.config.methods import SammiParameters
from sammi.scene.baseline.classifiers import classify_blocks
from sammi.scene.blobs import find_blobs
from sammi.scene.constants import TICKS_PER_SECOND
from sammi.scene.foreground_encoding import encode_block_mask
from sammi.scene.method import SegmentationResult, expand_block_mask
from sammi.scene.mode_model import ModeModel
from sammi.scene.mode_pool import reserve_pages
from sammi.scene.modes import MAX_MODES, FrameTiming
from sammi.scene.reverted import find_reverted_regions

# Docs/training.md has the command that generates it.
DEFAULT_PARAMETERS_PATH = Path(__file__).with_name("parameters.json")
_MAX_FRAME_GAP_TICKS = 5 * TICKS_PER_SECOND  # The part of a frame gap above this is an outage.


class BaselineMethod(ModeModel):
    """Classifies a block as foreground by the age of its matched mode."""

    @override
    def configure(self, settings: DetectorSettings) -> None:
        super().configure(settings)
        parameters = (
            settings.parameters if isinstance(settings.parameters, SammiParameters) else _load_default_parameters()
        )
        self._weights, self._threshold = np.array(parameters.weights, np.float32), parameters.threshold
        self._spatial = np.array(parameters.spatial, np.float32)[: settings.iterations]

    @override
    def segment_frame(self, blocks: np.ndarray, steps: np.ndarray, timing: FrameTiming) -> SegmentationResult:
        # The paper counts frames, so an outage must not expire the background mode under a stationary object.
        outage_ticks = max(timing.elapsed_ticks - _MAX_FRAME_GAP_TICKS, 0)
        self.modes = reserve_pages(self.modes, len(blocks))
        classify_blocks(
            self.modes,
            blocks,
            self.shape[1],
            timing._replace(survival_ticks=timing.survival_ticks + outage_ticks) if outage_ticks else timing,
            self._weights,
            self._threshold,
            self._spatial,
            float(self.settings.active_bonus),
            np.empty((len(blocks), 2), np.intp),
            np.empty((len(blocks), MAX_MODES), np.float32),
        )
        if outage_ticks:
            self.modes.last_seen_at[self.modes.last_seen_at < self.now] += outage_ticks
        # A mode that reached `absorb_after` during an outage is foreground for one more frame, so that the rules
        # observe it. Modes of the first frame are never foreground.
        absorption_cutoff = max(0, self.now - outage_ticks - round(self.settings.absorb_after * TICKS_PER_SECOND))
        foreground = (self.modes.current_created_at > absorption_cutoff).reshape(self.shape)
        labelling = find_blobs(self.modes, foreground, self.now, self.width, self.height)
        reverted = []
        # Once a second.
        if absorption_cutoff and self.now // TICKS_PER_SECOND != (self.now - timing.elapsed_ticks) // TICKS_PER_SECOND:
            reverted = find_reverted_regions(self.modes, self.now, absorption_cutoff, self.width, self.height)
        mask = partial(expand_block_mask, foreground, self.width, self.height)
        encode_foreground = partial(encode_block_mask, foreground, labelling.block_classes)
        return SegmentationResult(labelling.blobs, reverted, self.snapshot_ages(), mask, encode_foreground)


@cache
def _load_default_parameters() -> SammiParameters:
    return SammiParameters.model_validate_json(DEFAULT_PARAMETERS_PATH.read_bytes())
