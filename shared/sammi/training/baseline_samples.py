"""Extracts matching and mismatching block samples from a labelled sequence."""

from typing import NamedTuple

import numpy as np

from sammi.config.detection import DetectorSettings
from sammi.errors import FrameError, SourceError
from sammi.evaluation.dataset import LabelledSequence
from sammi.evaluation.parallel import ProgressCallback
from sammi.jpeg import read_features
from sammi.result import BLOCK_SIZE
from sammi.synthetic.rendered_frame import FOREGROUND, SHADOW

MAX_BLOCKS_PER_SEQUENCE = 200_000  # sampled as whole frames at a constant stride


class BlockSamples(NamedTuple):
    """Sampled frames of one sequence. A block that is neither a match nor a mismatch is used only as a neighbour."""

    differences: np.ndarray  # uint16 [frame, row, column, feature]: the paper's |c|
    match: np.ndarray  # bool [frame, row, column]: most of the block is background
    mismatch: np.ndarray  # most of the block is foreground


def collect_samples(sequence: LabelledSequence, progress: ProgressCallback = lambda frames: None) -> BlockSamples:
    """Return feature differences from an approximated-median background that is updated on background blocks only.

    Raises SourceError if a frame is unreadable, changes size, or only the first frame has a mask.
    """
    step = DetectorSettings().median_step / sequence.fps
    frame_samples, scored_count = [], 0
    for index, frame in enumerate(sequence):
        (features,) = read_features([frame.jpeg])
        if isinstance(features, FrameError):
            raise SourceError(f"{frame.path}: {features}")
        blocks = features.blocks.astype(np.float32)
        if not index:
            size = features.width, features.height
            background, initialized = blocks.copy(), np.zeros(blocks.shape[:2], bool)
            stride = -(-len(sequence.masks) * initialized.size // MAX_BLOCKS_PER_SEQUENCE)
        elif (features.width, features.height) != size:
            raise SourceError(f"{frame.path} differs in size from the sequence's first frame")
        if frame.ground_truth is None:
            is_background = np.ones_like(initialized)
        else:
            background_fraction = _compute_block_fractions(frame.ground_truth <= SHADOW)
            is_background = background_fraction == 1
            if index and scored_count % stride == 0:
                differences = np.abs(blocks - background).round().astype(np.uint16)
                frame_samples.append(
                    (
                        differences,
                        (background_fraction > 0.5) & initialized,
                        (_compute_block_fractions(frame.ground_truth == FOREGROUND) >= 0.5) & initialized,
                    )
                )
            scored_count += index > 0
        background[is_background & ~initialized] = blocks[is_background & ~initialized]
        initialized |= is_background
        background += (blocks - background).clip(-step, step) * is_background[..., None]
        progress(1)
    if not frame_samples:
        raise SourceError(f"{sequence.name} needs a mask for some frame after its first")
    return BlockSamples(*map(np.stack, zip(*frame_samples, strict=True)))


def _compute_block_fractions(pixels: np.ndarray) -> np.ndarray:
    """Return the fraction of true pixels in each block."""
    pixels = np.pad(pixels, [(0, -side % BLOCK_SIZE) for side in pixels.shape], "edge")
    bits = np.bitwise_count(np.packbits(pixels, axis=1))
    return bits.reshape(-1, BLOCK_SIZE, bits.shape[1]).sum(axis=1) / BLOCK_SIZE**2
