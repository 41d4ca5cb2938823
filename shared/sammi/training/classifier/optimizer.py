"""Fits the crop classifier's network by gradient descent, in JAX."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sammi.classification.weights import ACTIVATION_SCALE, LABELS, LAYERS

Parameters = list[tuple[Any, Any]]  # each layer's matrix and bias

_LEARNING_RATE = 0.012
_BIAS_LEARNING_RATE = 0.003
_WEIGHT_DECAY = 0.05
_LABEL_SMOOTHING = 0.03  # higher keeps scores further from 0 and 1


def compute_logits(parameters: Parameters, inputs: Any) -> Any:
    """Return [sample, label]: what `NetworkClassifier.compute_logits` gives, in floating point."""
    activations = inputs.astype(jnp.float32) / ACTIVATION_SCALE
    for index, (layer, (matrix, bias)) in enumerate(zip(LAYERS, parameters, strict=True)):
        filters = matrix.reshape(layer.kernel_size, layer.kernel_size, -1, layer.channel_count)
        activations = bias + jax.lax.conv_general_dilated(
            jax.nn.relu(activations) if index else activations,
            filters,
            (layer.stride, layer.stride),
            [(layer.padding, layer.padding)] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
    return activations[:, 0, 0, : len(LABELS)]


def _compute_loss(parameters: Parameters, inputs: Any, is_allowed: Any) -> Any:
    """Return the mean negative log of the probability of each sample's allowed labels."""
    log_probabilities = jax.nn.log_softmax(compute_logits(parameters, inputs))
    allowed = jax.nn.logsumexp(jnp.where(is_allowed, log_probabilities, -1e9), axis=1)
    return -(1 - _LABEL_SMOOTHING) * allowed.mean() - _LABEL_SMOOTHING * log_probabilities.mean()


def fit_network(
    matrices: Sequence[np.ndarray], batches: Iterable[tuple[np.ndarray, np.ndarray]], step_count: int
) -> list[np.ndarray]:
    """Return float `matrices` of `MATRIX_SHAPES` after one step on each of `step_count` batches of (inputs, labels)."""
    parameters: Parameters = [(matrix[:-1].astype(np.float32), matrix[-1].astype(np.float32)) for matrix in matrices]
    warm_up_steps = min(50, step_count // 10 + 1)

    def build_schedule(peak: float) -> Any:
        return lambda step: (
            peak * jnp.minimum((step + 1) / warm_up_steps, jnp.minimum(1, 1.4 * (1 - step / step_count)))
        )

    # Muon reaches a given loss in fewer steps than Adam, which it uses for the biases.
    optimizer = optax.contrib.muon(
        build_schedule(_LEARNING_RATE),
        weight_decay=_WEIGHT_DECAY,
        adam_learning_rate=build_schedule(_BIAS_LEARNING_RATE),
    )

    @jax.jit
    def take_step(parameters: Parameters, state: Any, *batch: Any) -> tuple[Parameters, Any]:
        updates, state = optimizer.update(jax.grad(_compute_loss)(parameters, *batch), state, parameters)
        return optax.apply_updates(parameters, updates), state

    state = optimizer.init(parameters)
    for batch in batches:
        parameters, state = jax.block_until_ready(take_step(parameters, state, *batch))
    return [np.vstack(layer) for layer in parameters]
