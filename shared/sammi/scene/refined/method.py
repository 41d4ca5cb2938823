"""Method `refined`: the stages of one frame, in order."""

from functools import cache, partial
from pathlib import Path
from typing import Any, override

import numpy as np
from PIL import Image

from sammi.config.detection import DetectorSettings
from sammi.config.methods import load_parameters
from sammi.jit.decorators import entry_kernel
from sammi.result import BLOCK_SIZE
from sammi.scene.blobs import find_blobs
from sammi.scene.constants import TICKS_PER_SECOND
from sammi.scene.foreground_encoding import encode_logits
from sammi.scene.method import SegmentationResult, get_grid_shape
from sammi.scene.mode_model import ModeModel
from sammi.scene.mode_pool import reserve_pages, shrink_pool
from sammi.scene.modes import VALUE_SCALE, FrameTiming, Modes
from sammi.scene.refined.block_selection import select_active_blocks
from sammi.scene.refined.block_statistics import (
    STATISTICS_INTERVAL_TICKS,
    BlockStatistics,
    LearningRates,
    get_noise_floor,
)
from sammi.scene.refined.contrast import estimate_contrast_ratio
from sammi.scene.refined.ghosts import suppress_ghosts
from sammi.scene.refined.illumination.stage import compensate_illumination
from sammi.scene.refined.network import run_network
from sammi.scene.refined.network_inputs import build_network_inputs
from sammi.scene.refined.stabilization import LANDMARK_COUNT, estimate_shift, stabilize_frame
from sammi.scene.refined.update import update_model
from sammi.scene.refined.weights import ACTIVATION_SCALE, CELLS_PER_SIDE, QuantisedWeights, Weights
from sammi.scene.refined.workspace import Workspace, assert_row_lengths, get_workspace
from sammi.scene.reverted import find_reverted_regions

DEFAULT_WEIGHTS_PATH = Path(__file__).with_name("weights.json")
_ZERO_RATES = LearningRates(0.0, 0.0, 0.0)
_SHRINK_INTERVAL = 16  # statistics updates between attempts to shrink the mode pool
_JITTER_TIMEOUT_TICKS = 60 * TICKS_PER_SECOND  # After a certain shift, every frame is checked for jitter for this long.
_INACTIVE_LOGIT = -6 * ACTIVATION_SCALE  # A lower value erodes the mask's edge next to inactive blocks.

_COUNTER_FIELDS = ("update_count", "ticks_since_update", "jitter_ticks_left")
_UPDATES_PER_INTERVAL_TICK = 2  # The statistics interval grows by one tick per this many updates,
_INITIAL_INTERVAL_OFFSET = 4  # from minus this many ticks, so that the first frames all update.


@cache
def _load_default_weights() -> QuantisedWeights:
    return QuantisedWeights.from_weights(Weights.from_flat(load_parameters(DEFAULT_WEIGHTS_PATH).weights))


class RefinedMethod(ModeModel):
    """Classifies changed blocks with the segmentation network, and updates the mode model from its output."""

    state_keys = (*ModeModel.state_keys, *BlockStatistics._fields, *_COUNTER_FIELDS)

    def __init__(self, settings: DetectorSettings, width: int, height: int) -> None:
        super().__init__(settings, width, height)
        self.statistics = BlockStatistics.create_empty(len(self.modes.mode_count))
        self.update_count = self.ticks_since_update = self.jitter_ticks_left = 0

    @property
    @override
    def nbytes(self) -> int:
        return super().nbytes + sum(array.nbytes for array in self.statistics)

    @override
    def configure(self, settings: DetectorSettings) -> None:
        super().configure(settings)
        parameters = settings.parameters
        self.weights = (
            QuantisedWeights.from_weights(Weights.from_flat(parameters.weights))
            if parameters
            else _load_default_weights()
        )

    @override
    def segment_frame(self, blocks: np.ndarray, steps: np.ndarray, timing: FrameTiming) -> SegmentationResult:
        statistics, workspace = self.statistics, get_workspace(*self.shape)
        if not self.update_count:
            statistics.previous_frame[:] = blocks
        blocks = self._stabilize(blocks, timing)
        row_count, required_pages, contrast_ratio = _classify_blocks(
            self.modes, statistics, self.weights, blocks, steps, timing, workspace
        )
        rates, absorb_ticks = self._advance_learning_rates(timing), round(self.settings.absorb_after * TICKS_PER_SECOND)
        modes = (
            shrink_pool(self.modes)
            if rates is not _ZERO_RATES and self.update_count % _SHRINK_INTERVAL == 0
            else self.modes
        )
        modes = self.modes = reserve_pages(modes, required_pages)
        reverted = []
        if rates is not _ZERO_RATES and self.now > absorb_ticks:  # before the update deletes the departed modes
            reverted = find_reverted_regions(modes, self.now, self.now - absorb_ticks, self.width, self.height)
        update_model(
            modes, statistics, blocks, steps, contrast_ratio, timing, rates, absorb_ticks, workspace, row_count
        )
        statistics.previous_frame[:] = blocks

        labelling = find_blobs(modes, workspace.foreground, self.now, self.width, self.height, find_uncovered=True)
        self.active_blocks = workspace.active[1:row_count].astype(np.int16)
        if labelling.has_stationary:
            suppress_ghosts(
                modes, statistics, labelling.table, labelling.members, labelling.block_classes, labelling.labels
            )
        logits = workspace.logits[1:row_count].copy()
        mask = partial(_render_mask, self.active_blocks, logits, self.shift, self.width, self.height)
        encode = partial(encode_logits, self.active_blocks, logits, labelling.block_classes)
        return SegmentationResult(labelling.blobs, labelling.uncovered + reverted, self.snapshot_ages(), mask, encode)

    def _stabilize(self, blocks: np.ndarray, timing: FrameTiming) -> np.ndarray:
        """Return `blocks` compensated for camera jitter.

        Without recent jitter, only check after each statistics update.
        """
        self.jitter_ticks_left = max(self.jitter_ticks_left - timing.elapsed_ticks, 0)
        self.shift = (0, 0)
        if self.jitter_ticks_left or not self.ticks_since_update:
            landmarks = np.empty(LANDMARK_COUNT, np.intp)
            dy, dx, is_certain = estimate_shift(
                self.modes, self.statistics, blocks, self.shape[1], self.jitter_ticks_left > 0, landmarks
            )
            self.shift = dy, dx
            self.jitter_ticks_left = _JITTER_TIMEOUT_TICKS if is_certain else self.jitter_ticks_left
        return blocks if self.shift == (0, 0) else stabilize_frame(self.modes, blocks, self.shape[1], *self.shift)

    def _advance_learning_rates(self, timing: FrameTiming) -> LearningRates:
        """Return this frame's learning rates.

        The update interval grows from every frame to `STATISTICS_INTERVAL_TICKS`.
        """
        self.ticks_since_update += timing.elapsed_ticks
        if self.ticks_since_update < min(
            self.update_count // _UPDATES_PER_INTERVAL_TICK - _INITIAL_INTERVAL_OFFSET, STATISTICS_INTERVAL_TICKS
        ):
            return _ZERO_RATES
        self.update_count += 1
        ticks, self.ticks_since_update = self.ticks_since_update, 0
        return LearningRates.from_elapsed(ticks, self.update_count, self.settings.median_step)

    @override
    def get_state(self) -> dict[str, Any]:
        # The previous frame is mostly background, so its difference from slot 0 compresses much better.
        statistics = self.statistics._replace(
            previous_frame=self.statistics.previous_frame - self.background_values // VALUE_SCALE
        )
        return super().get_state() | statistics._asdict() | {name: getattr(self, name) for name in _COUNTER_FIELDS}

    @override
    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        self.statistics = BlockStatistics(*(state[name] for name in BlockStatistics._fields))
        self.statistics.previous_frame[:] += self.background_values // VALUE_SCALE
        for name in _COUNTER_FIELDS:
            setattr(self, name, state[name])


@entry_kernel
def _classify_blocks(
    modes: Modes,
    statistics: BlockStatistics,
    weights: QuantisedWeights,
    blocks: np.ndarray,
    steps: np.ndarray,
    timing: FrameTiming,
    workspace: Workspace,
) -> tuple[int, int, float]:
    """Compensate illumination and run the network.

    Return the number of workspace rows used, the number of blocks that may allocate a page, and the scene's contrast
    ratio.
    """
    assert_row_lengths(modes, statistics, blocks, workspace)
    compensate_illumination(modes, statistics, blocks, timing.elapsed_ticks, workspace)
    contrast_ratio = estimate_contrast_ratio(modes)
    noise_floor = get_noise_floor(steps, contrast_ratio)
    active = workspace.active[: select_active_blocks(modes, statistics, blocks, noise_floor, workspace)]
    build_network_inputs(modes, statistics, blocks, steps, contrast_ratio, timing, workspace, len(active))
    run_network(
        weights,
        workspace.active_index,
        active,
        workspace.inputs,
        workspace.hidden,
        workspace.filtered,
        workspace.logits,
    )
    required_pages = 0
    for block in range(len(blocks)):
        required_pages += workspace.is_active[block] & (modes.mode_count[block] == 1)
    return len(active), required_pages, contrast_ratio


def _render_mask(active: np.ndarray, logits: np.ndarray, shift: tuple[int, int], width: int, height: int) -> np.ndarray:
    """Return the boolean [height, width] mask: `logits` interpolated to pixels, and offset by the (dy, dx) `shift`."""
    rows, columns = get_grid_shape(width, height)
    cells = np.full((rows, CELLS_PER_SIDE, columns, CELLS_PER_SIDE), _INACTIVE_LOGIT, np.float32)
    cells[active[:, 0], :, active[:, 1]] = logits.reshape(-1, CELLS_PER_SIDE, CELLS_PER_SIDE)
    image = Image.fromarray(cells.reshape(rows * CELLS_PER_SIDE, columns * CELLS_PER_SIDE))
    image = image.resize((columns * BLOCK_SIZE, rows * BLOCK_SIZE), Image.Resampling.BILINEAR)
    dy, dx = shift
    return np.asarray(image.crop((-dx, -dy, width - dx, height - dy))) > 0
