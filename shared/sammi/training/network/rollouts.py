"""Collects training examples by running method `refined` on labelled clips.

The network's output updates the background model that produces its inputs, so it is trained on-policy.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
from PIL import Image

from sammi.config.detection import DetectorSettings
from sammi.result import BLOCK_SIZE
from sammi.scene.refined.method import RefinedMethod
from sammi.scene.refined.network_inputs import BACKGROUND_DISTANCE_INPUT
from sammi.scene.refined.weights import (
    CELLS_PER_SIDE,
    DILATIONS,
    GRID_MARGIN,
    LAYER_SHAPES,
    OUTPUT_COUNT,
    QuantisedWeights,
    Weights,
)
from sammi.scene.refined.workspace import get_workspace
from sammi.training.network.dataset import UNSCORED, TrainingClip

DISTINCT_DILATIONS = sorted(set(DILATIONS))
_TAP_OFFSETS = np.array(
    [[(y * dilation, x * dilation) for y in (-1, 0, 1) for x in (-1, 0, 1)] for dilation in DISTINCT_DILATIONS]
)
_WINDOW_SIZE = 26  # blocks along the side of an example, so that a batch holds many scenes
MAX_EXAMPLE_BLOCKS = _WINDOW_SIZE**2
_PAUSE_PROBABILITY = 0.2  # that a clip is paused, which gives examples of stationary objects
_PAUSE_FRAME_COUNT = 60
_DUPLICATION_PROBABILITY = 0.25  # that a clip repeats some frames, as a stream does after a frame rate conversion
# Standard deviation of a clip's logit offset. It causes lasting errors, from which the network learns to recover.
_EXPLORATION_DEVIATION = 1.0
_LATE_START_PROBABILITY = 0.25  # that a clip starts with objects in view, which then leave ghosts
_BLOTCH_PROBABILITY = 0.25  # that a clip has the colour blotches of a video codec at a low bit rate
_BLOTCH_FEATURES = np.array([0.4, 0, 0, 0, 0, 0, 1, 1])  # the relative amplitude of a blotch in each feature
_WEIGHT_EXPONENT = 0.6  # 1 weighs a clip's errors in inverse proportion to its foreground, and 0 weighs all clips alike
_MIRROR_SIGNS = np.array([1, -1, 1, 1, -1, 1, 1, 1])  # each feature's sign under a horizontal flip


class Example(NamedTuple):
    """The active blocks in part of one frame."""

    inputs: np.ndarray  # int16 [block, input], × INPUT_SCALE
    neighbours: np.ndarray  # uint16 [block, dilation, tap]: a 1-based block index, or 0 if inactive
    ground_truth: np.ndarray  # uint8 [block, cell]
    weight: float


def make_threshold_weights() -> Weights:
    """Return weights that only threshold the block's distance from the background, for the first round."""
    weights = Weights(*(np.zeros(shape, np.float32) for shape in LAYER_SHAPES))
    weights.input_layer[BACKGROUND_DISTANCE_INPUT, 0], weights.output_layer[0], weights.output_layer[-1] = (
        1,
        200,
        -200 * 0.42,
    )
    return weights


def collect_examples(
    clip: TrainingClip,
    weights: Weights,
    rng: np.random.Generator,
    max_example_count: int,
) -> list[Example]:
    """Return examples from up to `max_example_count` frames, with random colour, contrast, speed and flip."""
    rows, columns = clip.frames[0].blocks.shape[:2]
    method = RefinedMethod(DetectorSettings(), clip.frames[0].width, clip.frames[0].height)
    output_layer = weights.output_layer.copy()
    output_layer[-1] += rng.normal(0, _EXPLORATION_DEVIATION)
    method.weights = QuantisedWeights.from_weights(weights._replace(output_layer=output_layer))
    mirror = rng.random() < 0.5
    colour_matrix, colour_offset = _sample_colour_transform(rng, mirror)
    frame_indices, times = _sample_timeline(clip, rng)
    is_scored = clip.ground_truth.min(axis=(1, 2))[frame_indices] != UNSCORED
    selected_steps = set(rng.permutation(np.flatnonzero(is_scored[1:]) + 1)[:max_example_count].tolist())
    noise_steps = clip.frames[0].steps * rng.uniform(0.1, 0.6)
    # As in the F-measure, an error weighs more in a clip with little foreground.
    sampled = clip.ground_truth[::4]
    foreground_fraction = np.mean((sampled > 0) & (sampled != UNSCORED))
    weight = float(np.clip(0.05 / (foreground_fraction + 1e-3), 0.1, 6) ** _WEIGHT_EXPONENT)
    offsets = _iter_offsets(colour_offset, (rows, columns), rng)
    examples = []
    for step, (frame_index, time) in enumerate(zip(frame_indices, times, strict=True)):
        features = clip.frames[frame_index]
        blocks = features.blocks[:, ::-1] if mirror else features.blocks
        blocks = blocks.reshape(-1, 8).astype(np.float32) @ colour_matrix + next(offsets)
        if step and frame_index == frame_indices[step - 1]:  # A repeated frame still has sensor noise.
            blocks += rng.standard_normal(blocks.shape, np.float32) * noise_steps
        method.update(features._replace(blocks=blocks.round().astype(np.int16)), time)
        if step in selected_steps and len(method.active_blocks):
            ground_truth = clip.ground_truth[frame_index].reshape(rows, columns, CELLS_PER_SIDE, CELLS_PER_SIDE)
            ground_truth = _stabilize_ground_truth(
                ground_truth[:, ::-1, :, ::-1] if mirror else ground_truth, method.shift
            )
            examples.append(_extract_example(method, ground_truth, weight, rng))
    return examples


def _sample_timeline(clip: TrainingClip, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the frames to play and their timestamps in seconds, at a random rate and speed.

    With `_PAUSE_PROBABILITY`, one frame is repeated, which makes its moving objects and their shadows stationary.
    """
    start_index = rng.integers(len(clip.frames) // 2 + 1) if rng.random() < _LATE_START_PROBABILITY else 0
    frame_indices = np.arange(start_index, len(clip.frames), rng.choice([1, 1, 1, 1, 2, 4]))
    times = clip.times[frame_indices] * (1.0 if rng.random() < 0.6 else rng.uniform(1, 4))
    if rng.random() < _DUPLICATION_PROBABILITY:
        is_new = rng.random(len(times)) > rng.uniform(0.15, 0.4)
        frame_indices = np.maximum.accumulate(np.where(is_new, frame_indices, start_index))
    if len(times) < _PAUSE_FRAME_COUNT // 2 or rng.random() >= _PAUSE_PROBABILITY:
        return frame_indices, times
    step = rng.integers(len(times) // 4, len(times))
    pause_times = times[step] + np.arange(1, _PAUSE_FRAME_COUNT + 1) * max(times[1] - times[0], rng.uniform(0, 0.2))
    return (
        np.insert(frame_indices, step, [frame_indices[step]] * _PAUSE_FRAME_COUNT),
        np.concatenate([times[: step + 1], pause_times, times[step + 1 :] + pause_times[-1] - times[step]]),
    )


def _stabilize_ground_truth(ground_truth: np.ndarray, shift: tuple[int, int]) -> np.ndarray:
    """Return `ground_truth` translated by the method's jitter compensation, `shift` (y, x) in pixels."""
    rows, columns = ground_truth.shape[:2]
    offset_y, offset_x = (round(pixels * CELLS_PER_SIDE / BLOCK_SIZE) for pixels in shift)
    cells = Image.fromarray(ground_truth.swapaxes(1, 2).reshape(rows * CELLS_PER_SIDE, columns * CELLS_PER_SIDE))
    shifted = cells.rotate(0, translate=(-offset_x, -offset_y), fillcolor=UNSCORED)
    return np.asarray(shifted).reshape(rows, CELLS_PER_SIDE, columns, CELLS_PER_SIDE).swapaxes(1, 2)


def _sample_colour_transform(rng: np.random.Generator, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return a random affine transform of a block's features, as a matrix and an offset."""
    is_hazy = rng.random() < 0.1
    contrast = rng.uniform(0.25, 0.55) if is_hazy else min(rng.uniform(0.55, 1.3), 1.0)
    saturation = 0 if rng.random() < 0.08 else contrast * np.exp(rng.normal(0, 0.3))
    hue = rng.uniform(-np.pi, np.pi) if rng.random() < 0.5 else 0.0
    matrix = np.diag(contrast * (_MIRROR_SIGNS if mirror else np.ones(8)))
    matrix[6:, 6:] = saturation * np.array([[np.cos(hue), -np.sin(hue)], [np.sin(hue), np.cos(hue)]])
    offset = np.zeros(8)
    offset[0] = -1024 * (1 - contrast) * (rng.uniform(-0.6, 0.3) if is_hazy else rng.uniform(0.5, 1))
    return matrix.astype(np.float32), offset.astype(np.float32)


def _iter_offsets(colour_offset: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield each frame's offset of the features: `colour_offset` and, in some clips, blotches that change in steps."""
    if rng.random() >= _BLOTCH_PROBABILITY:
        yield from repeat(colour_offset)
    amplitudes = _BLOTCH_FEATURES * np.exp(rng.uniform(np.log(3), np.log(16)))  # DC units
    while True:
        offset = np.broadcast_to(colour_offset, (*shape, len(amplitudes)))
        for side in (2, rng.integers(3, 9)):  # blocks: a macroblock, and a larger area
            noise = rng.standard_normal((shape[0] // side + 1, shape[1] // side + 1, len(amplitudes))) * amplitudes
            offset = offset + noise.repeat(side, 0).repeat(side, 1)[: shape[0], : shape[1]]
        yield from repeat(offset.reshape(-1, len(amplitudes)).astype(np.float32), int(rng.integers(5, 80)))


def _extract_example(
    method: RefinedMethod, ground_truth: np.ndarray, weight: float, rng: np.random.Generator
) -> Example:
    corner = method.active_blocks[rng.integers(len(method.active_blocks))] - _WINDOW_SIZE // 2
    corner = corner.clip(0, np.maximum(np.array(ground_truth.shape[:2]) - _WINDOW_SIZE, 0))
    inside = ((method.active_blocks >= corner) & (method.active_blocks < corner + _WINDOW_SIZE)).all(axis=1)
    rows, columns = method.active_blocks[inside].T
    row_indices = np.zeros(np.array(ground_truth.shape[:2]) + 2 * GRID_MARGIN, np.uint16)
    row_indices[rows + GRID_MARGIN, columns + GRID_MARGIN] = np.arange(1, len(rows) + 1)
    neighbours = row_indices[
        rows[:, None, None] + GRID_MARGIN + _TAP_OFFSETS[..., 0],
        columns[:, None, None] + GRID_MARGIN + _TAP_OFFSETS[..., 1],
    ]
    inputs = get_workspace(*method.shape).inputs[1 : 1 + len(inside)][inside]
    labels = ground_truth[rows, columns].reshape(-1, OUTPUT_COUNT)
    return Example(inputs, np.ascontiguousarray(neighbours), np.ascontiguousarray(labels), weight)
