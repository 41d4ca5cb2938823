"""Per-blob age, edge, texture and contrast features."""

from typing import Any

import numpy as np

from sammi.jit.decorators import inline_kernel
from sammi.jit.simd_float import Vector, extract_lane, make_vector, reduce_sum
from sammi.result import BLOCK_SIZE
from sammi.scene.constants import AC_MASK, BLACK_LEVEL, DC_PER_GREY_LEVEL, TICKS_PER_SECOND
from sammi.scene.modes import Modes, get_clipped_value, get_matched_ticks, get_occluded_slot

BACKGROUND, MOVING, STATIONARY, UNCOVERED = range(4)  # block classes

# Added to a luma DC to give luminance. The margin of 16 grey levels keeps noise in dark blocks from adding contrast.
_LUMINANCE_OFFSET = -BLACK_LEVEL + 16 * DC_PER_GREY_LEVEL
_MAX_BORDER_LEVEL = BLACK_LEVEL + 32 * DC_PER_GREY_LEVEL  # A brighter block is not part of a black border.
_MAX_EDGE_SAMPLES = 48  # maximum blocks sampled per blob; more cost time and reduce the variance of the edge score
_NOISE_ENERGY = 30.0  # AC energy, in squared DC units, attributed to noise and quantisation

_COLUMNS_PER_MARGIN_BLOCK = 60  # The border margin widens by one block per this many grid columns.
_MAX_BORDER_TEXTURE = 16.0  # sum of |AC|, in DC units; a dark line with more texture is part of the scene
_BORDER_OUTLIER_DIVISOR = 6  # One block in this many of a black line may be bright or textured, as under a caption.
_HALF_WEIGHT_TEXTURE = 20  # AC norm, in DC units, at which a block has half weight in the texture correlation
_EDGE_SCALE_FRACTION = 0.1  # fraction of the edge strength added to the scale; raising it moves edge scores toward 0
_EDGE_DC_WEIGHTS = (1, 0, 0, 0, 0, 0, 2, 2)  # luma and chroma weights in the edge distance
_CONTRAST_WEIGHTS = (1, 2, 2, 2, 2, 2, 2, 2)  # per feature; texture and chroma count double


@inline_kernel
def compute_blob_features(
    modes: Modes,
    block_classes: np.ndarray,
    labels: np.ndarray,
    members: np.ndarray,
    now: int,
    width: int,
    height: int,
    blob: Any,
) -> None:
    """Fill the record `blob`, except `adjacent_area`. `block_classes` and `labels` have a one-block margin.

    An uncovered region whose edge score is not negative is never reported, so its later fields are left at 0.
    """
    rows, columns = block_classes.shape[0] - 2, block_classes.shape[1] - 2
    top, left, bottom, right = rows, columns, 0, 0
    block_class = block_classes[members[0, 0] + 1, members[0, 1] + 1]
    area = age_sum = matched_sum = 0
    for member in range(len(members)):
        row, column = members[member, 0], members[member, 1]
        block = np.uint64(row * columns + column)
        top, left, bottom, right = min(top, row), min(left, column), max(bottom, row + 1), max(right, column + 1)
        area += min(BLOCK_SIZE, height - row * BLOCK_SIZE) * min(BLOCK_SIZE, width - column * BLOCK_SIZE)
        age_sum += now - modes.current_created_at[block]
        matched_sum += get_matched_ticks(modes, modes.current_slot[block], block)
    blob.x, blob.y = left * BLOCK_SIZE, top * BLOCK_SIZE
    blob.width, blob.height = min(right * BLOCK_SIZE, width) - blob.x, min(bottom * BLOCK_SIZE, height) - blob.y
    blob.area, ticks = area, len(members) * TICKS_PER_SECOND
    blob.still = blob.outline = blob.background_age = blob.texture_correlation = blob.contrast = (
        blob.border_contact_count
    ) = blob.adjacent_area = 0
    # Use matched time: a chance match with an earlier pedestrian's mode must not increase the age.
    if block_class == MOVING:
        blob.age = matched_sum / ticks
        return
    blob.age, blob.still = age_sum / ticks, matched_sum / age_sum
    blob.outline = _compute_edge_score(modes, block_classes, labels, members)
    if block_class == UNCOVERED and blob.outline >= 0:
        return
    blob.texture_correlation, blob.contrast, background_ticks = _compare_with_occluded(modes, members, columns)
    blob.background_age = background_ticks / ticks
    margin = 1 + columns // _COLUMNS_PER_MARGIN_BLOCK  # in blocks; the periphery of an image is often blurred or dark
    blob.border_contact_count += _count_border_contacts(modes, top - 1 - margin, bottom + margin, rows, columns, 1)
    blob.border_contact_count += _count_border_contacts(modes, left - 1 - margin, right + margin, columns, 1, columns)


@inline_kernel
def _count_border_contacts(
    modes: Modes, line_before: int, line_after: int, line_count: int, line_stride: int, block_stride: int
) -> int:
    """Return how many of two grid rows, or two columns, are outside the image or in a black border.

    Strides are in blocks.
    """
    outside_count = flat_count = dark_count = 0
    length = len(modes.mode_count) // line_count
    for line in (line_before, line_after):
        if not 0 <= line < line_count:
            outside_count += 1
        elif _is_black_line(modes, line * line_stride, block_stride, length, np.inf):
            dark_count = dark_count + 1
            flat_count = flat_count + _is_black_line(
                modes, line * line_stride, block_stride, length, _MAX_BORDER_TEXTURE
            )
    # If both lines are dark, the scene is dark and has no border.
    return outside_count + (flat_count if dark_count == 1 else 0)


@inline_kernel
def _is_black_line(modes: Modes, first_block: int, stride: int, length: int, max_texture: float) -> bool:
    """Return whether almost every background block of a line is black and has at most `max_texture`."""
    outlier_count = 0
    for step in range(length):
        background = get_clipped_value(modes, 0, first_block + step * stride)
        outlier_count += (
            extract_lane(background, 0) > _MAX_BORDER_LEVEL
            or reduce_sum(abs(background) * make_vector(AC_MASK)) > max_texture
        )
        if outlier_count > length // _BORDER_OUTLIER_DIVISOR:
            return False
    return True


@inline_kernel
def _compare_with_occluded(modes: Modes, members: np.ndarray, columns: int) -> tuple[float, float, int]:
    """Return the texture correlation and the contrast between the current and the occluded modes of `members`, and the
    total matched ticks of the occluded modes.
    """
    ac_mask = make_vector(AC_MASK)
    correlation_sum = weight_sum = difference_sum = luminance_sum = 0.0
    occluded_ticks = 0
    for member in range(len(members)):
        block = np.uint64(members[member, 0] * columns + members[member, 1])
        occluded_slot = get_occluded_slot(modes, block)
        occluded_ticks += get_matched_ticks(modes, occluded_slot, block) * (modes.mode_count[block] > 1)
        new = get_clipped_value(modes, modes.current_slot[block], block)
        old = get_clipped_value(modes, occluded_slot, block)
        new_norm = np.sqrt(reduce_sum(new * new * ac_mask) + _NOISE_ENERGY)
        old_norm = np.sqrt(reduce_sum(old * old * ac_mask) + _NOISE_ENERGY)
        # Weight each block by its change and by the texture of its occluded mode.
        weight = reduce_sum(abs(new - old)) * old_norm / (old_norm + _HALF_WEIGHT_TEXTURE)
        correlation_sum += weight * reduce_sum(new * old * ac_mask) / (new_norm * old_norm)
        weight_sum += weight
        difference, luminance = compute_contrast(new, old)
        difference_sum, luminance_sum = difference_sum + difference, luminance_sum + luminance
    return correlation_sum / max(weight_sum, 1.0), difference_sum / luminance_sum, occluded_ticks


@inline_kernel
def _compute_edge_score(modes: Modes, block_classes: np.ndarray, labels: np.ndarray, members: np.ndarray) -> float:
    """Return the change in the blob's edge strength against the surrounding background, from -1 (weaker) to 1
    (stronger).
    """
    change_sum = weight_sum = 0.0
    for member in range(0, len(members), 1 + len(members) // _MAX_EDGE_SAMPLES):
        change, weight = compute_block_edge_change(modes, block_classes, labels, members[member, 0], members[member, 1])
        change_sum, weight_sum = change_sum + change, weight_sum + weight
    return change_sum / weight_sum if weight_sum else 0.0


@inline_kernel
def compute_block_edge_change(
    modes: Modes, block_classes: np.ndarray, labels: np.ndarray, row: int, column: int
) -> tuple[float, float]:
    """Return the increase in one block's edge strength from its occluded mode to its current mode, and its scale.

    Edge strength is the distance to the background in four directions, weighted by proximity. The minimum distance has
    half the weight, so that a linear structure that continues through the blob counts as background.
    """
    block = row * (block_classes.shape[1] - 2) + column
    new = get_clipped_value(modes, modes.current_slot[block], block)
    old = get_clipped_value(modes, get_occluded_slot(modes, block), block)
    new_edge = old_edge = proximity_sum = 0.0
    min_new_edge = min_old_edge = 1e9
    for dy, dx in ((-1, 0), (1, 0), (0, -1), (0, 1)):
        neighbour = _find_background_neighbour(block_classes, labels, row, column, dy, dx)
        if neighbour >= 0:
            proximity = abs(dy * (block_classes.shape[1] - 2) + dx) / abs(neighbour - block)
            # Its slot 0 may still hold part of the removed object.
            neighbour_value = get_clipped_value(modes, modes.current_slot[neighbour], neighbour)
            new_distance = _compute_edge_distance(new, neighbour_value)
            old_distance = _compute_edge_distance(old, neighbour_value)
            new_edge = new_edge + new_distance * proximity
            old_edge = old_edge + old_distance * proximity
            proximity_sum = proximity_sum + proximity
            min_new_edge, min_old_edge = min(min_new_edge, new_distance), min(min_old_edge, old_distance)
    if not proximity_sum:
        return 0.0, 0.0
    new_edge, old_edge = new_edge / proximity_sum + min_new_edge, old_edge / proximity_sum + min_old_edge
    return (new_edge - old_edge) * proximity_sum, (
        abs(new_edge - old_edge) + _EDGE_SCALE_FRACTION * (new_edge + old_edge) + 1
    ) * proximity_sum


@inline_kernel
def _find_background_neighbour(
    block_classes: np.ndarray, labels: np.ndarray, row: int, column: int, dy: int, dx: int
) -> int:
    """Return the second background block in direction (`dy`, `dx`), else the first, else -1.

    The first may be partly covered.
    """
    rows, columns = block_classes.shape[0] - 2, block_classes.shape[1] - 2
    own_label, nearest = labels[row + 1, column + 1], -1
    row, column = row + dy, column + dx
    while np.uint64(row) < np.uint64(rows) and np.uint64(column) < np.uint64(columns):  # negative values wrap around
        cell = np.uint64(row + 1), np.uint64(column + 1)
        block_class = block_classes[cell]
        is_background = (block_class == BACKGROUND) | ((block_class == UNCOVERED) & (labels[cell] != own_label))
        if nearest >= 0:
            return row * columns + column if is_background else nearest
        if is_background:
            nearest = row * columns + column
        row, column = row + dy, column + dx
    return nearest


@inline_kernel
def _compute_edge_distance(a: Vector, b: Vector) -> float:
    """Return the distance in luma, chroma and AC magnitude.

    AC signs are ignored, because they depend on edge position.
    """
    return reduce_sum(abs(a - b) * make_vector(_EDGE_DC_WEIGHTS) + abs(abs(a) - abs(b)) * make_vector(AC_MASK))


@inline_kernel
def compute_contrast(a: Vector, b: Vector) -> tuple[float, float]:
    """Return the L1 distance of two blocks, with AC and chroma doubled, and their larger luminance, in DC units."""
    return reduce_sum(abs(a - b) * make_vector(_CONTRAST_WEIGHTS)), max(
        extract_lane(a, 0), extract_lane(b, 0)
    ) + _LUMINANCE_OFFSET
