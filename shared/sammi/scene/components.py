"""Connected-component labelling of a binary grid."""

import numpy as np

from sammi.jit.decorators import no_alloc_kernel

# Columns of the component table; SIZE is in cells, PEAK is the largest value.
LEFT, TOP, RIGHT, BOTTOM, SIZE, PEAK = range(6)


def find_components(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid of labels, from 1, for the 8-connected non-zero cells of `grid`, and a table row per label."""
    labels = np.zeros(grid.shape, np.int32)
    table = np.empty(((grid.shape[0] + 1) // 2 * ((grid.shape[1] + 1) // 2), 6), np.int32)
    return labels, table[: _label_components(grid, labels, np.empty((grid.size, 2), np.int32), table)]


@no_alloc_kernel
def _label_components(grid: np.ndarray, labels: np.ndarray, queue: np.ndarray, table: np.ndarray) -> int:
    """Fill the zero-initialised `labels` and `table`, and return the component count.

    RIGHT and BOTTOM are exclusive.
    """
    rows, columns = grid.shape
    component_count = 0
    for first_row in range(rows):
        for first_column in range(columns):
            if grid[first_row, first_column] == 0 or labels[first_row, first_column]:
                continue
            component_count += 1
            labels[first_row, first_column] = component_count
            queue[0, 0], queue[0, 1] = first_row, first_column
            left, right, bottom, peak = columns, 0, 0, 0
            visited_count, size = 0, 1
            while visited_count < size:
                row, column = queue[visited_count, 0], queue[visited_count, 1]
                visited_count += 1
                left, right, bottom = min(left, column), max(right, column + 1), max(bottom, row + 1)
                peak = max(peak, int(grid[row, column]))
                for y in range(max(row - 1, 0), min(row + 2, rows)):
                    for x in range(max(column - 1, 0), min(column + 2, columns)):
                        if grid[y, x] and labels[y, x] == 0:
                            labels[y, x] = component_count
                            queue[size, 0], queue[size, 1] = y, x
                            size += 1
            component = table[component_count - 1]
            component[LEFT], component[TOP], component[RIGHT], component[BOTTOM] = left, first_row, right, bottom
            component[SIZE], component[PEAK] = size, peak
    return component_count
