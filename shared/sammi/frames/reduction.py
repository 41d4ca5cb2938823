"""Reduces the size of a frame's features, by merging blocks in the DCT domain."""

import functools

import numpy as np

from sammi.frames.projection import ZIGZAG, Projection, get_dct_basis, make_projection, project_blocks
from sammi.jpeg import Features
from sammi.result import BLOCK_SIZE
from sammi.scale import reduce_size


def reduce_features(source: Features, luma_count: int, scale: int) -> Features:
    """Return `luma_count` luma coefficients and the chroma of `source`, with each side divided by `scale`.

    The number of features in a block of `source` must be a multiple of `LANES`.
    """
    rows, columns, feature_count = source.blocks.shape
    source_count = feature_count - 2
    blocks = np.empty((*reduce_size(rows, columns, scale), luma_count + 2), np.int16)
    project_blocks(source.blocks, *_get_projection(source_count, luma_count, scale), blocks)
    steps = source.steps
    if luma_count != source_count:
        steps = steps[[*(min(index, source_count - 1) for index in range(luma_count)), -2, -1]]
        steps.flags.writeable = False
    return Features(*reduce_size(source.width, source.height, scale), blocks, steps)


@functools.cache
def _get_projection(source_count: int, luma_count: int, scale: int) -> Projection:
    # [merged frequency, index of the part, frequency in the part]
    transfer = get_dct_basis(scale).reshape(BLOCK_SIZE, scale, BLOCK_SIZE) @ get_dct_basis().T
    matrix = np.zeros((scale, scale, source_count + 2, luma_count + 2))
    for source_index, (source_v, source_u) in enumerate(ZIGZAG[:source_count]):
        for index, (v, u) in enumerate(ZIGZAG[:luma_count]):
            matrix[:, :, source_index, index] = np.outer(transfer[v, :, source_v], transfer[u, :, source_u])
    matrix[..., -2:, -2:] = np.eye(2) / scale**2
    return make_projection(matrix.reshape(scale, -1, luma_count + 2))
