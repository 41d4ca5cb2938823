"""The training loop of the segmentation network."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, cycle, islice, repeat
from typing import NamedTuple

import numpy as np

from sammi.config.methods import PARAMETERS_VERSION, RefinedParameters
from sammi.evaluation.dataset import LabelledSequence
from sammi.scene.refined.weights import Weights
from sammi.training.network import conditions
from sammi.training.network.dataset import TrainingClip, make_augmented_clip, make_condition_clip, make_synthetic_clip
from sammi.training.network.optimizer import Optimizer, initialize_weights
from sammi.training.network.rollouts import Example, collect_examples, make_threshold_weights

# Called with the stage name, the completed count and the total.
StageProgressCallback = Callable[[str, int, int], object]


class Schedule(NamedTuple):
    """One stage of training. Each round collects examples with the current weights, and then optimises."""

    round_count: int
    clips_per_round: int
    step_count: int
    learning_rate: float  # the peak


class NamedClip(NamedTuple):
    sequence_name: str  # empty for a synthetic clip
    clip: TrainingClip


# The clip and step counts are for `training_scale` 1.
PRETRAINING = Schedule(9, 80, 10_800, 8e-3)
FINE_TUNING = (Schedule(8, 100, 12_000, 4e-3), Schedule(7, 100, 10_500, 1.5e-3))
# The result is the mean of the weights after pretraining and after each fine-tuning stage, in these proportions. It
# has fewer lasting false detections than the last stage's weights alone.
_STAGE_PROPORTIONS = (0.1, 0.3, 0.6)
_REAL_CLIP_COUNT = 180  # shared among the sequences
_REAL_CLIP_REPETITIONS = 2  # In fine-tuning, a real clip is played this many times as often as a synthetic one.
_SYNTHETIC_CLIP_COUNT = 120
_CONDITION_CLIP_COUNTS = {
    conditions.add_night_traffic: 30,
    conditions.add_snowfall: 12,
    conditions.add_water: 16,
    conditions.add_plain_objects: 12,
    conditions.add_distant_traffic: 16,
    conditions.add_wind: 20,
    conditions.add_low_sun: 32,
    conditions.add_camera_artefacts: 48,
}
_WEIGHT_DECIMALS = 4
_EXAMPLES_PER_CLIP = 50
_REPLAY_ROUND_COUNT = 6  # rounds whose examples are kept; raising it takes more memory and overfits less


def train_network(
    sequences: Sequence[LabelledSequence],
    seed: int = 0,
    training_scale: float = 1.0,
    progress: StageProgressCallback = lambda *_: None,
) -> RefinedParameters:
    """Return weights fitted to synthetic scenes and to `sequences`, which may be empty.

    `training_scale` multiplies the clip count and the step count.
    """
    options = seed, training_scale, progress
    clips = make_clips(sequences, *options)
    return fine_tune_network(pretrain_network(clips, *options), clips, *options)


def make_clips(
    sequences: Sequence[LabelledSequence], seed: int, training_scale: float, progress: StageProgressCallback
) -> list[NamedClip]:
    """Return augmented excerpts of `sequences`, and synthetic clips."""
    real_clip_count = max(round(_REAL_CLIP_COUNT * training_scale), len(sequences))
    factories: list[tuple[str, Callable[[int], TrainingClip]]] = [
        (sequence.name, partial(make_augmented_clip, sequence))
        for sequence in islice(cycle(sequences), real_clip_count)
    ]
    factories += [("", make_synthetic_clip)] * max(round(_SYNTHETIC_CLIP_COUNT * training_scale), 1)
    for condition, count in _CONDITION_CLIP_COUNTS.items():
        factories += [("", partial(make_condition_clip, condition))] * round(count * training_scale)
    clips = []
    for index, (name, make_clip) in enumerate(factories):
        clip_seed = 10_000 * (seed + 1) + index  # disjoint from the small seeds that tests use
        clips.append(NamedClip(name, make_clip(clip_seed)))
        progress("rendering clips", index + 1, len(factories))
    return clips


def pretrain_network(
    clips: Sequence[NamedClip], seed: int, training_scale: float, progress: StageProgressCallback
) -> Weights:
    """Return weights fitted to the synthetic ones of `clips`, which every cross-validation fold can therefore share."""
    synthetic_clips = [named.clip for named in clips if not named.sequence_name]
    return _run_schedule(synthetic_clips, PRETRAINING, seed, training_scale, progress)


def fine_tune_network(
    pretrained: Weights, clips: Sequence[NamedClip], seed: int, training_scale: float, progress: StageProgressCallback
) -> RefinedParameters:
    """Return the `pretrained` weights after further training on all of `clips`."""
    repeated = [named.clip for named in clips for _ in range(_REAL_CLIP_REPETITIONS if named.sequence_name else 1)]
    stages, weights = [_flatten_weights(pretrained)], pretrained
    for index, schedule in enumerate(FINE_TUNING):
        stages.append(
            _flatten_weights(_run_schedule(repeated, schedule, seed + index, training_scale, progress, weights))
        )
        weights = Weights.from_flat(stages[-1].tolist())
    flat_weights = np.average(stages, axis=0, weights=_STAGE_PROPORTIONS).round(_WEIGHT_DECIMALS)
    return RefinedParameters(version=PARAMETERS_VERSION, method="refined", weights=flat_weights.tolist())


def _flatten_weights(weights: Weights) -> np.ndarray:
    """Return `weights` in the order and with the precision of a parameter file."""
    return np.concatenate([part.ravel() for part in weights]).astype(float).round(_WEIGHT_DECIMALS)


def _run_schedule(
    clips: Sequence[TrainingClip],
    schedule: Schedule,
    seed: int,
    training_scale: float,
    progress: StageProgressCallback,
    pretrained: Weights | None = None,
) -> Weights:
    """Return weights fitted to `clips`, starting from `pretrained` or else from random weights."""
    rng = np.random.default_rng(seed)
    steps_per_round = max(round(schedule.step_count * training_scale / schedule.round_count), 1)
    clips_per_round = max(round(schedule.clips_per_round * training_scale), 2)
    initial_weights = pretrained or initialize_weights(rng)
    optimizer = Optimizer(initial_weights, rng, steps_per_round * schedule.round_count, schedule.learning_rate)
    clip_indices = chain.from_iterable(rng.permutation(len(clips)) for _ in repeat(None))
    replay_buffer: deque[list[Example]] = deque(maxlen=_REPLAY_ROUND_COUNT)
    for round_index in range(schedule.round_count):
        is_untrained = not (pretrained or round_index)
        weights = make_threshold_weights() if is_untrained else optimizer.weights
        replay_buffer.append(
            [
                example
                for index in islice(clip_indices, clips_per_round)
                for example in collect_examples(clips[index], weights, rng, _EXAMPLES_PER_CLIP)
            ]
        )
        optimizer.run(list(chain.from_iterable(replay_buffer)), steps_per_round)
        if is_untrained:  # Examples from the threshold weights are not representative.
            replay_buffer.clear()
        progress("fine-tuning" if pretrained else "pretraining", round_index + 1, schedule.round_count)
    return optimizer.weights
