import numpy as np
import pytest

from sammi.jpeg import read_features
from sammi.scene.blobs import find_blobs
from sammi.scene.constants import TICKS_PER_SECOND
from sammi.scene.mode_pool import unpack_modes
from sammi.scene.modes import VALUE_SCALE
from sammi.synthetic import Bag, LensObstruction, Light, Scene, make_stationary_path

NOW = 100 * TICKS_PER_SECOND
BAG = Bag(make_stationary_path(0.5, 0.7), height=0.2)


def render_blocks(actors=(), effects=()):
    (features,) = read_features([Scene(actors, effects).render_jpeg(0)])
    return features.blocks


def find_sorted_blobs(before, after, ages=10.0, foreground=None):
    """Return the blobs, largest first, of a model that matched `before` for 60 s and `after` for `ages` seconds."""
    if foreground is None:
        foreground = np.abs(after - before).sum(axis=2) > 150
    matched_ticks = np.zeros((2, foreground.size), np.uint32)
    matched_ticks[0], matched_ticks[1] = 60 * TICKS_PER_SECOND, np.ravel(ages * TICKS_PER_SECOND)
    values, zero_ticks = np.concatenate([before, after]).reshape(-1, 8) * VALUE_SCALE, matched_ticks.ravel() * 0
    mode_count, current_slot = np.full(foreground.size, 2, np.int8), foreground.ravel().astype(np.int8)
    times = {
        "created_at": zero_ticks,
        "last_seen_at": zero_ticks,
        "matched_ticks": matched_ticks.ravel(),
        "current_created_at": NOW - matched_ticks[1],
    }
    modes = unpack_modes(times | {"values": values, "mode_count": mode_count, "current_slot": current_slot})
    return sorted(find_blobs(modes, foreground, NOW, 320, 240).blobs, key=lambda blob: -blob.area)


def test_edge_score_is_positive_for_added_and_negative_for_removed_object():
    (added,), (removed,) = (
        find_sorted_blobs(render_blocks(), render_blocks([BAG])),
        find_sorted_blobs(render_blocks([BAG]), render_blocks()),
    )
    assert added.box == removed.box
    assert (added.age, added.still, added.background_age, added.border_contact_count, added.adjacent_area) == (
        10,
        1,
        60,
        0,
        0,
    )
    assert added.outline > 0.7 > -0.7 > removed.outline
    assert added.texture_correlation < 0.4 < added.contrast


def test_illumination_change_has_high_texture_correlation():
    assert (
        find_sorted_blobs(render_blocks(), render_blocks(effects=[Light(0.6, (0.2, 0.05, 0.6, 0.3), softness=0.01)]))[
            0
        ].texture_correlation
        > 0.7
    )


def test_blobs_split_by_age_and_report_adjacent_area():
    ages, foreground = np.zeros((30, 40)), np.zeros((30, 40), bool)
    ages[10:14, 10:14], ages[4:14, 14:17], ages[2:4, 14:17] = 40, 5, 0.5
    foreground[ages > 0] = True
    body, bag, head = find_sorted_blobs(render_blocks(), render_blocks(), ages, foreground)
    assert [blob.box for blob in (body, bag, head)] == [(112, 32, 24, 80), (80, 80, 32, 32), (112, 16, 24, 16)]
    assert [blob.settled for blob in (body, bag, head)] == [True, True, False]
    assert (bag.adjacent_area, body.adjacent_area) == (body.area, bag.area + head.area)


@pytest.mark.parametrize(("x", "y", "border_count"), [(0.6, 0.7, 0), (0.97, 0.7, 1), (0.97, 1, 2), (0.27, 0.7, 1)])
def test_black_margin_counts_as_image_border(x, y, border_count):
    border = [LensObstruction((0, 0, 0.2, 1), (0, 0, 0))]
    assert (
        find_sorted_blobs(
            render_blocks([], border), render_blocks([Bag(make_stationary_path(x, y), height=0.2)], border)
        )[0].border_contact_count
        == border_count
    )
