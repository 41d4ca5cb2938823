"""Short labelled training clips: synthetic scenes, and augmented excerpts of real sequences."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from sammi.errors import FrameError
from sammi.evaluation.dataset import LabelledSequence
from sammi.jpeg import Features, read_features
from sammi.result import BLOCK_SIZE
from sammi.scene.refined.weights import CELLS_PER_SIDE, OUTPUT_COUNT
from sammi.synthetic import Blur, Noise, encode_jpeg, make_random_scene
from sammi.synthetic.rendered_frame import FOREGROUND, SHADOW, UNKNOWN, RenderedFrame
from sammi.training.network.conditions import Condition

UNSCORED = 255
CELL_PIXELS = (BLOCK_SIZE // CELLS_PER_SIDE) ** 2
_MAX_FRAME_COUNT = 200
_SYNTHETIC_SIZE = (320, 240)
_CONDITION_FPS = 12
_MAX_SIZE = (400, 288)  # larger frames are downscaled, cropped or both

LabelledFrames = Iterable[tuple[bytes, float, np.ndarray]]


class TrainingClip(NamedTuple):
    """Block features, timestamps in seconds and cell labels of consecutive frames."""

    frames: list[Features]
    times: np.ndarray
    ground_truth: np.ndarray  # uint8 [frame, block, cell]: the foreground pixel count, or UNSCORED


def make_synthetic_clip(seed: int) -> TrainingClip:
    """Return a clip of a random scene.

    A quarter are long and have a low frame rate, to include stationary objects. An eighth are cropped from larger
    frames, to match object sizes at 1080p.
    """
    if seed % 4 == 1:
        return make_clip(make_random_scene(seed, _SYNTHETIC_SIZE, duration=50).iter_labelled_frames(fps=2 + seed % 3))
    if seed % 8:
        return make_clip(make_random_scene(seed, _SYNTHETIC_SIZE).iter_labelled_frames())
    scene = replace(make_random_scene(seed, (960, 720), duration=6), fps=10)
    rendered_frames = ((scene.render(time), time) for time in scene.get_timestamps())
    window = (240, 280, 720, 640)
    return make_clip(
        (encode_jpeg(rendered.image.crop(window), scene.quality), time, np.asarray(rendered.ground_truth.crop(window)))
        for rendered, time in rendered_frames
    )


def make_condition_clip(condition: Condition, seed: int) -> TrainingClip:
    """Return a clip of a random scene in `condition`."""
    scene = replace(make_random_scene(seed, _SYNTHETIC_SIZE), fps=_CONDITION_FPS)
    return make_clip(condition(scene, np.random.default_rng(seed)).iter_labelled_frames())


def make_augmented_clip(sequence: LabelledSequence, seed: int) -> TrainingClip:
    """Return an excerpt of `sequence` at a random scale, rate and quality.

    It has random effects, and sometimes synthetic actors.
    """
    rng = np.random.default_rng(seed)
    stride = int(rng.choice([1, 1, 1, 2, 2, 3, 5]))
    order = list(sequence.inputs)
    if rng.random() < 0.25:
        order.reverse()
    scored_indices = [index for index, number in enumerate(order) if number in sequence.masks]
    start_index = int(
        rng.integers(
            scored_indices[0] - 60 * stride,
            max(scored_indices[-1] - _MAX_FRAME_COUNT * stride // 2, scored_indices[0] + 1),
        )
    )
    frame_numbers = order[max(start_index, 0) :: stride][:_MAX_FRAME_COUNT]

    width, height = Image.open(sequence.inputs[frame_numbers[0]]).size
    scale = 1.0 if rng.random() < 0.4 else float(np.exp(rng.uniform(np.log(0.6), np.log(3))))
    scale = max(scale * min(_MAX_SIZE[0] / width, 1) ** rng.random(), 4 * BLOCK_SIZE / min(width, height))
    size = min(int(width * scale) - BLOCK_SIZE, _MAX_SIZE[0]), min(int(height * scale) - BLOCK_SIZE, _MAX_SIZE[1])
    left, top = rng.integers(0, [int(width - size[0] / scale) + 1, int(height - size[1] / scale) + 1])
    window = (left, top, min(left + size[0] / scale, width), min(top + size[1] / scale, height))

    scene = make_random_scene(seed, size, len(frame_numbers) * stride / sequence.fps)
    actor_scene = replace(scene, effects=(), background_effects=()) if rng.random() < 0.25 else None
    effects = [effect for effect in scene.effects if not isinstance(effect, Blur | Noise) or rng.random() < 0.3]
    effects = effects if rng.random() < 0.6 else []

    def iter_frames() -> Iterator[tuple[bytes, float, np.ndarray]]:
        initial_foreground = None
        for step, number in enumerate(frame_numbers):
            time, mask = step * stride / sequence.fps, sequence.read_ground_truth(number)
            ground_truth = Image.new("L", (width, height), UNKNOWN) if mask is None else Image.fromarray(mask)
            labels = np.array(ground_truth.resize(size, Image.Resampling.NEAREST, window))
            # Foreground in the first frame is indistinguishable from background until it moves.
            initial_foreground = (
                labels > SHADOW if initial_foreground is None else initial_foreground & (labels > SHADOW)
            )
            labels[initial_foreground] = UNKNOWN
            image = Image.open(sequence.inputs[number]).convert("RGB").resize(size, Image.Resampling.BICUBIC, window)
            if actor_scene:
                composite = actor_scene.render(time, image)
                image, composite_labels = composite.image, np.asarray(composite.ground_truth)
                labels = np.where(composite_labels > SHADOW, composite_labels, labels)
            rendered = RenderedFrame(image, Image.fromarray(labels))
            for effect in effects:
                effect.apply(rendered, time)
            yield encode_jpeg(rendered.image, scene.quality, scene.subsampling), time, np.asarray(rendered.ground_truth)

    return make_clip(iter_frames())


def make_clip(labelled_frames: LabelledFrames) -> TrainingClip:
    """Return the features and cell labels of `labelled_frames`. Raises FrameError if a frame cannot be decoded."""
    frames, times, cell_labels = [], [], []
    for jpeg, time, ground_truth in labelled_frames:
        (features,) = read_features([jpeg])
        if isinstance(features, FrameError):
            raise features
        frames.append(features)
        times.append(time)
        cell_labels.append(_reduce_to_cells(ground_truth, features.blocks.shape[:2]))
    return TrainingClip(frames, np.array(times), np.stack(cell_labels))


def _reduce_to_cells(ground_truth: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    rows, columns = shape
    padded = np.pad(
        ground_truth,
        [(0, rows * BLOCK_SIZE - ground_truth.shape[0]), (0, columns * BLOCK_SIZE - ground_truth.shape[1])],
        "edge",
    )
    corners = [padded[y::2, x::2] for y in range(2) for x in range(2)]
    foreground_count = sum((corner == FOREGROUND).view(np.uint8) for corner in corners)
    scored_count = foreground_count + sum((corner <= SHADOW).view(np.uint8) for corner in corners)
    cells = np.where(scored_count >= 2, foreground_count * CELL_PIXELS // np.maximum(scored_count, 1), UNSCORED).astype(
        np.uint8
    )
    return cells.reshape(rows, CELLS_PER_SIDE, columns, CELLS_PER_SIDE).swapaxes(1, 2).reshape(-1, OUTPUT_COUNT)
