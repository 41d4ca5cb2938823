"""Decodes a frame's foreground into a grid of cells, and measures its connected components."""

import numpy as np

from sammi.foreground import (
    CELLS_PER_BLOCK,
    CHROMA_LEVELS,
    CHROMA_PLANE,
    CHROMA_STEP,
    COVERAGE_BITS,
    COVERAGE_PLANE,
    LUMA_PLANE,
    LUMA_STEP,
    MAX_COVERAGE,
    SKIP_PLANE,
)
from sammi.jit.decorators import inline_kernel, no_alloc_kernel
from sammi.tracking.estimate import POSITION, Record
from sammi.tracking.workspace import Workspace

MIN_COVERAGE = 2  # of `MAX_COVERAGE`, from which a cell belongs to a component
UNLABELLED = -1
MAX_PART_AREA_RATIO = 4  # of a stationary part's box to its track's; a group's blob is larger than one person
MAX_PART_LEAD_SECONDS = 5.0  # by which a stationary part may predate its track, which can start after the stop
MIN_UPRIGHT_RATIO, MAX_UPRIGHT_RATIO = 1.7, 5.5  # height / width of a person's component


@inline_kernel
def _wrap_column(row: int, column: int, columns: int) -> tuple[int, int]:
    """Return the row and the column of a block whose `column` can be past the end of `row`. It avoids a division."""
    while column >= columns:
        row, column = row + 1, column - columns
    return row, column


@no_alloc_kernel
def decode_cells(blocks: np.ndarray, workspace: Workspace) -> int:
    """Write the [plane, record] array `blocks` to the grids, list the foreground cells, and return their count.

    The grids must be zero, as `clear_cells` leaves them.
    """
    coverage, labels, colours, cells = workspace.coverage, workspace.labels, workspace.colours, workspace.cells
    row = column = cell_count = 0
    for record in range(blocks.shape[1]):
        row, column = _wrap_column(row, column + blocks[SKIP_PLANE, record], colours.shape[1])
        if row >= colours.shape[0]:
            break
        luma, chroma = blocks[LUMA_PLANE, record], blocks[CHROMA_PLANE, record]
        colours[row, column, 0], colours[row, column, 3] = luma // 2 * LUMA_STEP, luma % 2
        colours[row, column, 1] = chroma // CHROMA_LEVELS * CHROMA_STEP
        colours[row, column, 2] = chroma % CHROMA_LEVELS * CHROMA_STEP
        for cell in range(CELLS_PER_BLOCK**2):
            y = np.uint64(row * CELLS_PER_BLOCK + cell // CELLS_PER_BLOCK)
            x = np.uint64(column * CELLS_PER_BLOCK + cell % CELLS_PER_BLOCK)
            coverage[y, x] = blocks[COVERAGE_PLANE, record] >> (COVERAGE_BITS * cell) & MAX_COVERAGE
            if coverage[y, x] >= MIN_COVERAGE and not labels[y, x]:
                labels[y, x], cells[cell_count, 0], cells[cell_count, 1] = UNLABELLED, y, x
                cell_count += 1
    return cell_count


@no_alloc_kernel
def clear_cells(blocks: np.ndarray, workspace: Workspace) -> None:
    """Zero the cells of `blocks` in the grids, which takes a fraction of the time of zeroing every cell."""
    rows, columns, _ = workspace.colours.shape
    row = column = 0
    for record in range(blocks.shape[1]):
        row, column = _wrap_column(row, column + blocks[SKIP_PLANE, record], columns)
        if row >= rows:
            break
        for cell in range(CELLS_PER_BLOCK**2):
            y = np.uint64(row * CELLS_PER_BLOCK + cell // CELLS_PER_BLOCK)
            x = np.uint64(column * CELLS_PER_BLOCK + cell % CELLS_PER_BLOCK)
            workspace.coverage[y, x] = workspace.labels[y, x] = workspace.residual_labels[y, x] = 0


@no_alloc_kernel
def label_components(labels: np.ndarray, cell_count: int, table: np.ndarray, workspace: Workspace) -> int:
    """Label the 4-connected `UNLABELLED` cells of `labels` from 1, measure them in `table`, and return the last label.

    Components beyond the capacity of `table` get label 0.
    """
    queue, colours, (rows, columns) = workspace.queue, workspace.colours, labels.shape
    count = 0
    for seed in range(cell_count):
        top, seed_x = workspace.cells[seed, 0], workspace.cells[seed, 1]
        if labels[top, seed_x] != UNLABELLED:
            continue
        label = count + 1 if count + 1 < len(table) else 0
        labels[top, seed_x], queue[0, 0], queue[0, 1] = label, top, seed_x
        left, right, bottom, top_x = seed_x, seed_x, top, seed_x
        min_sum = max_sum = seed_x + top
        min_difference = max_difference = seed_x - top
        visited_count, size, stationary_count, run_count = 0, 1, 0, 0
        while visited_count < size:
            y, x = queue[visited_count, 0], queue[visited_count, 1]
            visited_count += 1
            top_x = x if y < top else top_x
            left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
            min_sum, max_sum = min(min_sum, x + y), max(max_sum, x + y)
            min_difference, max_difference = min(min_difference, x - y), max(max_difference, x - y)
            run_count += x == 0 or labels[y, x - 1] == 0
            stationary_count += int(colours[y // CELLS_PER_BLOCK, x // CELLS_PER_BLOCK, 3])
            for next_y, next_x in ((y - 1, x + 0), (y + 1, x + 0), (y + 0, x - 1), (y + 0, x + 1)):
                if 0 <= next_y < rows and 0 <= next_x < columns and labels[next_y, next_x] == UNLABELLED:
                    labels[next_y, next_x], queue[size, 0], queue[size, 1] = label, next_y, next_x
                    size += 1
        component = table[label]
        component.left, component.top, component.right, component.bottom = left, top, right + 1, bottom + 1
        component.area, component.moving_area, component.top_x = size, size - stationary_count, top_x
        component.is_clipped = left <= 1 or top <= 1 or right >= columns - 2 or bottom >= rows - 2
        component.is_excluded = component.is_persistent = False
        component.track_count, component.has_person, component.has_moved = 0, False, False
        # The bounding octagon approximates the convex hull: it is the box without four triangles.
        hull_area = (right + 1.0 - left) * (bottom + 1 - top)
        for side in (
            min_sum - left - top,
            right + bottom - max_sum,
            min_difference - left + bottom,
            right - top - max_difference,
        ):
            hull_area -= side * (side + 1) / 2
        component.solidity = size / hull_area
        component.jaggedness = (run_count - (bottom + 1 - top)) / (right + 1 - left)
        count = max(count, label)
    return count


@no_alloc_kernel
def exclude_components(
    component_count: int, cell_count: int, min_area: float, ignored: np.ndarray, workspace: Workspace
) -> None:
    """Erase the components that have less than `min_area`, or whose centre is in a true block of `ignored`."""
    has_excluded = False
    for component in workspace.components[1 : component_count + 1]:
        y, x = int(component.top + component.bottom) // 2, int(component.left + component.right) // 2
        component.is_excluded = component.area < min_area or ignored[y // CELLS_PER_BLOCK, x // CELLS_PER_BLOCK]
        component.moving_area *= not component.is_excluded
        has_excluded |= component.is_excluded
    for cell in range(cell_count if has_excluded else 0):
        y, x = workspace.cells[cell, 0], workspace.cells[cell, 1]
        if workspace.components[workspace.labels[y, x]].is_excluded:
            workspace.labels[y, x] = workspace.coverage[y, x] = 0


@no_alloc_kernel
def erase_scenery(scenery: np.ndarray, cell_size: float, estimates: np.ndarray, workspace: Workspace) -> None:
    """Erase the stationary cells in each (x, y, width, height, age) row of `scenery` that is part of no track.

    Those boxes and `cell_size` are in pixels. A track that began after a blob, as one that passes a parked car did,
    does not keep it.
    """
    for index in range(len(scenery)):
        left, top = scenery[index, 0] / cell_size, scenery[index, 1] / cell_size
        right, bottom = left + scenery[index, 2] / cell_size, top + scenery[index, 3] / cell_size
        is_tracked = False
        for estimate in estimates:
            is_tracked |= (
                estimate.displacement_count > 0
                and estimate.age + MAX_PART_LEAD_SECONDS >= scenery[index, 4]
                and (right - left) * (bottom - top) <= MAX_PART_AREA_RATIO * estimate.aspect * estimate.height**2
                and abs(2 * estimate.x[POSITION] - left - right) < estimate.aspect * estimate.height + right - left
                and top < estimate.y[POSITION] < bottom + estimate.height
            )
        for y in range(int(top), 0 if is_tracked else min(int(bottom), workspace.labels.shape[0])):
            for x in range(int(left), min(int(right), workspace.labels.shape[1])):
                if workspace.colours[y // CELLS_PER_BLOCK, x // CELLS_PER_BLOCK, 3]:
                    workspace.labels[y, x] = workspace.coverage[y, x] = 0


@inline_kernel
def has_upright_shape(component: Record) -> bool:
    """Return whether `component` has the proportions of one standing person."""
    ratio = (component.bottom - component.top) / (component.right - component.left)
    return MIN_UPRIGHT_RATIO <= ratio <= MAX_UPRIGHT_RATIO
