from itertools import pairwise

import pytest

from sammi_services.ingest.frame_thinner import FrameThinner

START_ID = 1_800_000_000_000


def run_thinner(fps, *, checkpoint_lag_ms=0, rules_lag_ms=0, clip_range=(0, 0)):
    """Return the ages in milliseconds of the frames that remain of 30 s, thinned after each frame."""
    thinner, frame_ids = FrameThinner(), [START_ID + round(1000 * index / fps) for index in range(30 * fps + 1)]
    retained = set(frame_ids)
    for frame_id in frame_ids:
        thinner.add_frame(frame_id)
        for deleted_id in thinner.select_deletions(frame_id - checkpoint_lag_ms, frame_id - rules_lag_ms, clip_range):
            retained.remove(deleted_id)
    return sorted(frame_ids[-1] - frame_id for frame_id in retained)


def get_max_interval(ages, min_age, max_age):
    return max(later - earlier for earlier, later in pairwise(ages) if min_age <= earlier and later <= max_age)


@pytest.mark.parametrize("fps", [10, 25, 60])
def test_retained_frames_cover_30_seconds_at_falling_rates(fps):
    ages = run_thinner(fps)
    assert ages[-1] == 30_000
    assert len(ages) <= fps + 18 + 19 + 9
    for min_age, max_age, interval in ((0, 1000, 1), (1000, 5500, 250), (5500, 15_000, 500), (15_000, 30_000, 2000)):
        assert get_max_interval(ages, min_age, max_age) <= interval + 1000 / fps


def test_frames_after_detector_checkpoint_are_retained():
    assert run_thinner(10, checkpoint_lag_ms=20_000)[:201] == list(range(0, 20_001, 100))


def test_ages_are_measured_from_rules_position():
    assert run_thinner(10, rules_lag_ms=12_000)[:131] == list(range(0, 13_001, 100))


def test_frames_of_clip_are_retained():
    ages = run_thinner(10, clip_range=(START_ID + 2000, START_ID + 12_000))
    assert set(range(18_000, 28_001, 100)) <= set(ages)
    assert get_max_interval(ages, 6000, 15_000) == 500
