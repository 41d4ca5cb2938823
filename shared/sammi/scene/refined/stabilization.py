"""Global motion estimation and compensation in the DCT domain, for camera jitter."""

import numpy as np

from sammi.jit.decorators import entry_kernel, inline_kernel
from sammi.jit.simd_float import extract_lane, load_vector, make_vector, multiply_add, reduce_sum, store_vector
from sammi.result import BLOCK_SIZE
from sammi.scene.constants import AC_MASK, FEATURE_COUNT
from sammi.scene.modes import VALUE_SCALE, Modes, get_mode_value
from sammi.scene.refined.block_statistics import BlockStatistics
from sammi.scene.refined.illumination.transform import LUMA_OFFSET, estimate_gain
from sammi.scene.sampling import get_sample_index

LANDMARK_COUNT = 64  # blocks sampled to estimate a shift
_MIN_SEARCH_ERROR = 14  # mean luma error, in DC units, below which no shift is searched for
_MAX_LANDMARK_ERROR = 150  # DC units; caps each landmark's error, because a larger one is due to an object
_SEARCH_RADIUS_BLOCKS = 3  # in each direction
_FREQUENCIES = ((0, 0), (0, 1), (1, 0), (2, 0), (1, 1), (0, 2), (0, 0), (0, 0))  # (vertical, horizontal) per feature
_CHANNELS = (0, 0, 0, 0, 0, 0, 1, 2)  # colour channel of each feature

_CERTAIN_ERROR_RATIO = 0.75  # A shift is certain if it reduces the luma error to this fraction
_CERTAIN_EDGE_RATIO = 0.9  # and the edge error to this fraction.
_PROBABLE_ERROR_RATIO = 0.92  # luma error fraction that suffices for a camera with recent jitter
_OCCLUDED_LANDMARK_WEIGHT = 0.1  # scales the score of a landmark candidate that was foreground
_GAIN_STEP_LIMITS = (0.2, 0.1, 0.04)  # maximum gain correction per iteration; smaller limits reject more outliers
_CANDIDATES_PER_LANDMARK = 4  # More candidates give landmarks with stronger edges, at more cost.


def _build_shift_matrices() -> np.ndarray:
    """Return [dy, dx, corner, input feature, output feature]: the contribution of four blocks to one that overlaps
    them.
    """
    basis = np.cos(np.outer(np.arange(3), np.arange(BLOCK_SIZE) + 0.5) * np.pi / BLOCK_SIZE)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    axis_matrices = np.array(
        [
            [basis @ np.eye(BLOCK_SIZE, k=BLOCK_SIZE * side - offset) @ basis.T for side in (0, 1)]
            for offset in range(BLOCK_SIZE)
        ]
    )
    vertical, horizontal = (
        axis_matrices.take(frequencies, axis=2).take(frequencies, axis=3)
        for frequencies in zip(*_FREQUENCIES, strict=True)
    )
    matrices = np.einsum("yaft,xbft,ft->yxabft", vertical, horizontal, np.equal.outer(_CHANNELS, _CHANNELS))
    return matrices.reshape(BLOCK_SIZE, BLOCK_SIZE, 4, FEATURE_COUNT, FEATURE_COUNT).astype(np.float32, order="C")


_SHIFT_MATRICES = _build_shift_matrices()
_SHIFT_MATRICES_BY_INPUT = _SHIFT_MATRICES.transpose(0, 1, 3, 2, 4).copy()
_SHIFT_MATRICES_BY_OUTPUT = _SHIFT_MATRICES.transpose(4, 0, 1, 2, 3).copy()
_PAIR_LANES, _CORNER_LANES = 2 * FEATURE_COUNT, 4 * FEATURE_COUNT  # the features of two blocks, and of four


@entry_kernel
def estimate_shift(
    modes: Modes, statistics: BlockStatistics, blocks: np.ndarray, columns: int, has_jitter: bool, landmarks: np.ndarray
) -> tuple[int, int, bool]:
    """Return the frame's offset from the background, (dy, dx) up to 31 pixels, and whether it is certain.

    A large object can make a wrong shift slightly better, so an uncertain shift is returned only if `has_jitter`.
    `landmarks` is a scratch buffer of `LANDMARK_COUNT` items.
    """
    margin = (_SEARCH_RADIUS_BLOCKS + 1) * (columns + 1)  # maximum index offset that a shift reads from a landmark
    if len(blocks) < 3 * margin:
        return 0, 0, False
    _select_landmarks(modes, statistics, margin, landmarks)
    gain = _estimate_global_gain(modes, blocks)
    unshifted_error = _compute_alignment_error(modes, blocks, columns, landmarks, gain, 0, 0, 0)
    if unshifted_error < _MIN_SEARCH_ERROR:
        return 0, 0, False
    min_error, dy, dx = unshifted_error, 0, 0
    for step, radius in ((BLOCK_SIZE, _SEARCH_RADIUS_BLOCKS), (4, 1), (2, 1), (1, 1)):
        best_y = best_x = 0
        for y in range(-step * radius, step * radius + 1, step):
            for x in range(-step * radius, step * radius + 1, step):
                error = (
                    _compute_alignment_error(modes, blocks, columns, landmarks, gain, 0, dy + y, dx + x)
                    if y or x
                    else min_error
                )
                if error < min_error:
                    min_error, best_y, best_x = error, y, x
        dy, dx = dy + best_y, dx + best_x
    # Uneven illumination can resemble a shift in the DC, but does not move edges.
    shifted_edge_error = unshifted_edge_error = 0.0
    for feature in (1, 2):
        shifted_edge_error += _compute_alignment_error(modes, blocks, columns, landmarks, gain, feature, dy, dx)
        unshifted_edge_error += _compute_alignment_error(modes, blocks, columns, landmarks, gain, feature, 0, 0)
    is_certain = (
        min_error < _CERTAIN_ERROR_RATIO * unshifted_error
        and shifted_edge_error < _CERTAIN_EDGE_RATIO * unshifted_edge_error
    )
    is_probable = (
        has_jitter and min_error < _PROBABLE_ERROR_RATIO * unshifted_error and shifted_edge_error < unshifted_edge_error
    )
    return (dy, dx, is_certain) if is_certain or is_probable else (0, 0, False)


@inline_kernel
def _select_landmarks(modes: Modes, statistics: BlockStatistics, margin: int, landmarks: np.ndarray) -> None:
    """Fill `landmarks` with evenly distributed blocks, each the most textured and unoccluded of four candidates."""
    ac_mask = make_vector(AC_MASK)
    for landmark in range(len(landmarks)):
        best_score = -1.0
        for candidate in range(
            _CANDIDATES_PER_LANDMARK * landmark, _CANDIDATES_PER_LANDMARK * landmark + _CANDIDATES_PER_LANDMARK
        ):
            block = margin + get_sample_index(candidate, len(modes.mode_count) - 2 * margin)
            score = reduce_sum(abs(get_mode_value(modes, 0, block)) * ac_mask) * (
                _OCCLUDED_LANDMARK_WEIGHT if statistics.foreground_probability[block] else 1
            )
            if score > best_score:
                best_score, landmarks[landmark] = score, block


@inline_kernel
def _estimate_global_gain(modes: Modes, blocks: np.ndarray) -> float:
    """Return a robust estimate of the gain from the background to the frame, which may change with the shift."""
    gain = 1.0
    for limit in _GAIN_STEP_LIMITS:
        correction_sum = 0.0
        for sample in range(LANDMARK_COUNT):
            block = get_sample_index(sample, len(blocks))
            sample_gain = estimate_gain(load_vector(blocks, (block, 0), FEATURE_COUNT), get_mode_value(modes, 0, block))
            correction_sum += min(max(sample_gain - gain, -limit), limit)
        gain += correction_sum / LANDMARK_COUNT
    return gain


@inline_kernel
def _compute_alignment_error(
    modes: Modes, blocks: np.ndarray, columns: int, landmarks: np.ndarray, gain: float, feature: int, dy: int, dx: int
) -> float:
    """Return the mean absolute error in `feature` between the background and the frame shifted back by (`dy`, `dx`)."""
    matrices = _SHIFT_MATRICES_BY_OUTPUT[feature, dy % BLOCK_SIZE, dx % BLOCK_SIZE]
    offset = dy // BLOCK_SIZE * columns + dx // BLOCK_SIZE
    error, luma_offset = 0.0, LUMA_OFFSET * (gain - 1) * (feature == 0)
    for block in landmarks:
        if dy % BLOCK_SIZE or dx % BLOCK_SIZE:
            upper = load_vector(blocks, (block + offset, 0), _PAIR_LANES) * load_vector(matrices, (0, 0), _PAIR_LANES)
            lower = load_vector(blocks, (block + offset + columns, 0), _PAIR_LANES)
            shifted = reduce_sum(multiply_add(lower, load_vector(matrices, (2, 0), _PAIR_LANES), upper))
        else:
            shifted = np.float32(blocks[np.uint64(block + offset), feature])
        expected = modes.values[np.uint64(block), feature] * (gain / VALUE_SCALE)
        error += min(abs(shifted - expected - luma_offset), _MAX_LANDMARK_ERROR)
    return error / len(landmarks)


def stabilize_frame(modes: Modes, blocks: np.ndarray, columns: int, dy: int, dx: int) -> np.ndarray:
    """Return `blocks` shifted back by (`dy`, `dx`) pixels. Blocks outside the frame are filled with background."""
    output = np.empty_like(blocks)
    _shift_blocks(modes, blocks, dy, dx, np.empty((2, columns, 4, FEATURE_COUNT), np.float32), output)
    return output


@entry_kernel
def _shift_blocks(modes: Modes, blocks: np.ndarray, dy: int, dx: int, parts: np.ndarray, output: np.ndarray) -> None:
    """Fill `output`. `parts` is scratch for two rows of source blocks: [row parity, column, corner, feature]."""
    columns = parts.shape[1]
    rows, matrices = len(blocks) // columns, _SHIFT_MATRICES_BY_INPUT[dy % BLOCK_SIZE, dx % BLOCK_SIZE]
    for row in range(-1, rows):
        upper, lower = parts[row % 2], parts[1 - row % 2]
        source_row = min(max(row + 1 + dy // BLOCK_SIZE, 0), rows - 1)
        _split_blocks(blocks, source_row * columns, matrices, lower)
        for column in range(columns if row >= 0 else 0):
            block, top, left = row * columns + column, row * BLOCK_SIZE + dy, column * BLOCK_SIZE + dx
            if 0 <= top + BLOCK_SIZE // 2 < rows * BLOCK_SIZE and 0 <= left + BLOCK_SIZE // 2 < columns * BLOCK_SIZE:
                first, second = max(left // BLOCK_SIZE, 0), min(left // BLOCK_SIZE + 1, columns - 1)
                result = load_vector(upper, (first, 0, 0), FEATURE_COUNT)
                result += load_vector(upper, (second, 1, 0), FEATURE_COUNT)
                result += load_vector(lower, (first, 2, 0), FEATURE_COUNT)
                result += load_vector(lower, (second, 3, 0), FEATURE_COUNT)
            else:
                result = get_mode_value(modes, 0, block)
            store_vector(output, (block, 0), result)


@inline_kernel
def _split_blocks(blocks: np.ndarray, first_block: int, matrices: np.ndarray, parts: np.ndarray) -> None:
    """Write to `parts` what each block of one row contributes to the four shifted blocks that overlap it."""
    for column in range(len(parts)):
        source = load_vector(blocks, (first_block + column, 0), FEATURE_COUNT)
        sums = extract_lane(source, 0) * load_vector(matrices, (0, 0, 0), _CORNER_LANES)
        for feature in range(1, FEATURE_COUNT):
            weights = load_vector(matrices, (feature, 0, 0), _CORNER_LANES)
            sums = multiply_add(extract_lane(source, feature), weights, sums)
        store_vector(parts, (column, 0, 0), sums)
