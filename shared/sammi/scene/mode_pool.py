"""Pool allocator for the pages of non-background modes, which kernels cannot allocate, and their packed form."""

import numpy as np

from sammi.scene.modes import MAX_MODES, Modes

PackedModes = dict[str, np.ndarray]  # `PACKED_KEYS`; per-mode arrays are ordered by slot, then by block

_MODE_FIELDS = ("values", "created_at", "last_seen_at", "matched_ticks")
_BLOCK_FIELDS = ("mode_count", "current_slot", "current_created_at")
PACKED_KEYS = _MODE_FIELDS + _BLOCK_FIELDS
_PAGE_SIZE = MAX_MODES - 1  # modes per page
_BLOCKS_PER_RESERVE_PAGE = 50  # The pool grows by a reserve of one page per this many blocks, to reallocate less often.
_GROWTH_DIVISOR = 4  # A large pool grows by its size divided by this instead, so that a crowd causes few reallocations.
_MAX_FREE_RESERVES = 4  # A pool with more free reserves is shrunk,
_RETAINED_RESERVES = 2  # to this many.


def create_initial_modes(values: np.ndarray) -> Modes:
    """Return a model with one mode per row of `values`, created at tick 0."""
    block_count = len(values)
    times = {
        name: np.zeros(block_count, np.uint32)
        for name in ("created_at", "last_seen_at", "matched_ticks", "current_created_at")
    }
    return unpack_modes(
        times
        | {
            "values": values,
            "mode_count": np.ones(block_count, np.int8),
            "current_slot": np.zeros(block_count, np.int8),
        }
    )


def reserve_pages(modes: Modes, required_count: int) -> Modes:
    """Return `modes`, reallocated if necessary so that any `required_count` blocks can allocate a page."""
    block_count, page_count, free_count = len(modes.mode_count), len(modes.free_list) - 1, modes.free_list.item(0)
    if free_count >= required_count or page_count == block_count:
        return modes
    reserve_count = max(_get_reserve_size(modes), page_count // _GROWTH_DIVISOR)
    added_count = min(required_count - free_count + reserve_count, block_count - page_count)
    free_list = _extend_array(modes.free_list, added_count)
    free_list[0], free_list[1 + free_count : 1 + free_count + added_count] = (
        free_count + added_count,
        _get_page_starts(len(modes.matched_ticks), added_count),
    )
    extended = {name: _extend_array(getattr(modes, name), added_count * _PAGE_SIZE) for name in _MODE_FIELDS}
    return modes._replace(free_list=free_list, **extended)


def shrink_pool(modes: Modes) -> Modes:
    """Return `modes`, reallocated with fewer free pages if more than four reserves are free."""
    page_count, free_count = len(modes.free_list) - 1, modes.free_list.item(0)
    return (
        modes
        if free_count <= _MAX_FREE_RESERVES * _get_reserve_size(modes)
        else unpack_modes(pack_modes(modes), page_count - free_count + _RETAINED_RESERVES * _get_reserve_size(modes))
    )


def pack_modes(modes: Modes) -> PackedModes:
    """Return the arrays of `modes` without unused slots, for a checkpoint."""
    indices = _get_packed_indices(modes.mode_count, modes.page_start)
    mode_arrays = {name: getattr(modes, name).take(indices, axis=0) for name in _MODE_FIELDS}
    return mode_arrays | {name: getattr(modes, name) for name in _BLOCK_FIELDS}


def unpack_modes(packed: PackedModes, page_count: int = 0) -> Modes:
    """Return the modes that `pack_modes` packed, in a pool of at least `page_count` pages."""
    block_count, paged_blocks = len(packed["mode_count"]), np.flatnonzero(packed["mode_count"] > 1)
    starts = _get_page_starts(block_count, max(page_count, len(paged_blocks)))
    page_start, free_list = np.zeros(block_count, np.uint32), np.zeros(1 + len(starts), np.uint32)
    page_start[paged_blocks], free_list[0] = starts[: len(paged_blocks)], len(starts) - len(paged_blocks)
    free_list[1 : 1 + free_list[0]] = starts[len(paged_blocks) :]
    # Unused slots are never read, so they may copy mode 0.
    sources = np.zeros(block_count + _PAGE_SIZE * len(starts), np.intp)
    sources[_get_packed_indices(packed["mode_count"], page_start)] = np.arange(len(packed["matched_ticks"]))
    mode_arrays = {name: packed[name].take(sources, axis=0) for name in _MODE_FIELDS}
    return Modes(
        **mode_arrays, **{name: packed[name] for name in _BLOCK_FIELDS}, page_start=page_start, free_list=free_list
    )


def _get_packed_indices(mode_count: np.ndarray, page_start: np.ndarray) -> np.ndarray:
    """Return the index of each mode in the per-mode arrays, in packed order."""
    return np.concatenate(
        [np.arange(len(mode_count)), *(page_start[mode_count > slot] + (slot - 1) for slot in range(1, MAX_MODES))]
    )


def _get_reserve_size(modes: Modes) -> int:
    return len(modes.mode_count) // _BLOCKS_PER_RESERVE_PAGE


def _get_page_starts(first_index: int, page_count: int) -> np.ndarray:
    return first_index + _PAGE_SIZE * np.arange(page_count, dtype=np.uint32)


def _extend_array(array: np.ndarray, added_count: int) -> np.ndarray:
    return np.concatenate([array, np.zeros((added_count, *array.shape[1:]), array.dtype)])
