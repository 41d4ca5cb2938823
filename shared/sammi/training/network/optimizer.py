"""The optimiser of the segmentation network: SOAP (Vyas et al., 2024), with a cosine learning-rate schedule.

SOAP runs Adam in the eigenbasis of each layer's gradient covariance. The network's inputs are strongly correlated, so
it needs far fewer steps than Adam alone.
"""

import math

import numpy as np

from sammi.jit.aligned import allocate_aligned
from sammi.scene.refined.weights import LAYER_SHAPES, OUTPUT_COUNT, Weights
from sammi.training.network.gradient import Buffers, compute_gradient
from sammi.training.network.rollouts import Example

_BATCH_BLOCK_COUNT = 3072  # A batch ends with the example that reaches this many blocks.
_WARM_UP_FRACTION = 0.02  # of the steps
_WEIGHT_DECAY = 0.1  # per unit of learning rate
_MAX_GRADIENT_NORM = 1.0
_MOMENTUM_DECAY = 0.95  # per step
_VARIANCE_DECAY = 0.99  # per step, for Adam's second moment and for the covariances
_BASIS_INTERVAL = 40  # steps between eigendecompositions
_EPSILON = 1e-8
_INITIAL_GAINS = (2, 1.2, 0.6, 0.5)  # standard deviation × √fan-in, in the order of `LAYER_SHAPES`


class _SoapState:
    """The moments of one matrix, or of a stack of matrices."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._momentum, self._variance = np.zeros(shape), np.zeros(shape)
        self._covariances = [np.zeros((*shape[:-2], size, size)) for size in shape[-2:]]
        self._bases = [np.eye(size) for size in shape[-2:]]

    def compute_direction(self, gradient: np.ndarray, step: int) -> np.ndarray:
        """Return the preconditioned gradient of step number `step`, which starts at 1."""
        left, right = self._bases
        self._momentum += (gradient - self._momentum) * (1 - _MOMENTUM_DECAY)
        self._variance += ((left.mT @ gradient @ right) ** 2 - self._variance) * (1 - _VARIANCE_DECAY)
        deviation = np.sqrt(self._variance / (1 - _VARIANCE_DECAY**step)) + _EPSILON
        direction = left @ (left.mT @ self._momentum @ right / deviation) @ right.mT / (1 - _MOMENTUM_DECAY**step)
        for covariance, factor in zip(self._covariances, (gradient, gradient.mT), strict=True):
            covariance += (factor @ factor.mT - covariance) * (1 - _VARIANCE_DECAY)
        if step % _BASIS_INTERVAL == 0:
            self._bases = [np.linalg.eigh(covariance).eigenvectors for covariance in self._covariances]
            self._variance = (self._bases[0].mT @ left) ** 2 @ self._variance @ (right.mT @ self._bases[1]) ** 2
        return direction


class Optimizer:
    """Optimises a copy of `weights` over `step_count` steps. The examples may differ between calls of `run`."""

    def __init__(self, weights: Weights, rng: np.random.Generator, step_count: int, learning_rate: float) -> None:
        self.weights = Weights(*(allocate_aligned(*part.shape, dtype=np.float32) for part in weights))
        for part, initial in zip(self.weights, weights, strict=True):
            part[:] = initial
        self._rng, self._step_count, self._learning_rate = rng, step_count, learning_rate
        self._states = [_SoapState(shape) for shape in LAYER_SHAPES]
        self._buffers = Buffers.allocate()
        self._step = 0

    def run(self, examples: list[Example], step_count: int) -> float:
        """Run `step_count` steps on batches drawn from `examples`, and return the mean squared error."""
        cell_count, total_error = _BATCH_BLOCK_COUNT * OUTPUT_COUNT, 0.0
        for _ in range(step_count):
            self._step += 1
            gradient, squared_error = compute_gradient(self.weights, self._sample_batch(examples), self._buffers)
            total_error += squared_error
            norm = math.sqrt(sum(np.vdot(part, part) for part in gradient))
            divisor, learning_rate = max(cell_count, norm / _MAX_GRADIENT_NORM), self._get_learning_rate()
            for part, part_gradient, state in zip(self.weights, gradient, self._states, strict=True):
                direction = state.compute_direction(part_gradient.astype(float) / divisor, self._step)
                part -= learning_rate * (direction + _WEIGHT_DECAY * part)
        return total_error / (step_count * cell_count)

    def _get_learning_rate(self) -> float:
        progress = self._step / (self._step_count + 1)
        return self._learning_rate * min(progress / _WARM_UP_FRACTION, (1 + math.cos(math.pi * progress)) / 2)

    def _sample_batch(self, examples: list[Example]) -> list[Example]:
        batch, block_count = [], 0
        while block_count < _BATCH_BLOCK_COUNT:
            batch.append(examples[int(self._rng.random() * len(examples))])
            block_count += len(batch[-1].inputs)
        return batch


def initialize_weights(rng: np.random.Generator) -> Weights:
    """Return random weights with zero biases."""
    parts = []
    for shape, gain in zip(LAYER_SHAPES, _INITIAL_GAINS, strict=True):
        parts.append(rng.normal(0, gain / np.sqrt(shape[-2]), shape).astype(np.float32))
        parts[-1][..., -1, :] = 0
    return Weights(*parts)
