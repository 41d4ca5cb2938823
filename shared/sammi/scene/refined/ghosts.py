"""Ghost suppression: classifies each stationary blob as an object or as uncovered background, by its edge score."""

import numpy as np

from sammi.jit.decorators import entry_kernel, inline_kernel
from sammi.scene.blob_features import STATIONARY, compute_block_edge_change
from sammi.scene.modes import Modes, promote_to_background
from sammi.scene.refined.block_statistics import BlockStatistics
from sammi.scene.refined.illumination.reinitialization import reinitialize_background

_MIN_EDGE_SCORE = 0.3  # |edge score| above which a blob is classified; lowering it classifies more blobs
_CERTAIN_EDGE_SCORE = 0.5  # overrides an earlier confirmation, which an adjacent person may have caused
_CONTRAST_PENALTY = 0.4  # subtracted from the texture correlation per unit of contrast
_MIN_ILLUMINATION_SCORE = 0.4  # From this penalised correlation, a blob is an illumination change and not an object.


@entry_kernel
def suppress_ghosts(
    modes: Modes,
    statistics: BlockStatistics,
    table: np.ndarray,
    members: np.ndarray,
    block_classes: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Move stationary blobs with a negative edge score to the background, and confirm those with a positive one."""
    for index in range(len(table)):
        blob = table[index]
        # A stationary part of a person can have a negative edge score, so a blob with large neighbours is skipped.
        is_ghost = blob.outline < -_MIN_EDGE_SCORE and blob.adjacent_area < blob.area
        is_illumination = blob.texture_correlation - _CONTRAST_PENALTY * blob.contrast >= _MIN_ILLUMINATION_SCORE
        is_object = blob.outline > _MIN_EDGE_SCORE and not is_illumination
        if blob.block_class == STATIONARY and is_ghost:
            is_certain = blob.outline < -_CERTAIN_EDGE_SCORE and blob.adjacent_area == 0
            _absorb_ghost(
                modes, statistics, members[blob.member_start : blob.member_end], labels.shape[1] - 2, is_certain
            )
        elif blob.block_class == STATIONARY and is_object:
            _confirm_object(modes, statistics, members[blob.member_start : blob.member_end], block_classes, labels)


@inline_kernel
def _absorb_ghost(
    modes: Modes, statistics: BlockStatistics, members: np.ndarray, columns: int, is_certain: bool
) -> None:
    """Move a ghost's blocks to the background, except those confirmed as an object."""
    for member in range(len(members)):
        block = members[member, 0] * columns + members[member, 1]
        is_confirmed = statistics.confirmed_mode_time[block] == modes.current_created_at[block]
        # The edge score compares with slot 0, so it cannot overrule a confirmation while that is stale.
        if not is_confirmed or (is_certain and not statistics.is_stale[block]):
            if not reinitialize_background(modes, statistics, block):
                promote_to_background(modes, block)
            statistics.foreground_probability[block] = statistics.update_freeze_ticks[block] = 0
            statistics.confirmed_mode_time[block] = 0


@inline_kernel
def _confirm_object(
    modes: Modes, statistics: BlockStatistics, members: np.ndarray, block_classes: np.ndarray, labels: np.ndarray
) -> None:
    for member in range(len(members)):
        block = members[member, 0] * (block_classes.shape[1] - 2) + members[member, 1]
        if statistics.confirmed_mode_time[block] != modes.current_created_at[block]:
            change, scale = compute_block_edge_change(
                modes, block_classes, labels, members[member, 0], members[member, 1]
            )
            if change >= -_MIN_EDGE_SCORE * scale:  # A block whose edges clearly weakened is an adjacent ghost.
                statistics.confirmed_mode_time[block] = modes.current_created_at[block]
