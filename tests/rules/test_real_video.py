"""Real video at 5 fps, unmodified and with synthetic disturbances. benchmarks/events.py runs every combination."""

from functools import cache
from itertools import takewhile

import pytest

from sammi import read_frames
from sammi.evaluation.event_metrics import read_labels
from testkit.footage_variants import VARIANTS, downsample_frames, find_label_mismatches, run_pipeline
from testkit.result_builders import summarize_events


@cache
def load_frames(clip, seconds):
    return list(downsample_frames(takewhile(lambda frame: frame[1] < seconds, read_frames(clip)), 5))


def run_and_check_labels(reference, name, seconds, variant, size, fps):
    clips = reference / "footage" / "clips"
    events = run_pipeline(VARIANTS[variant](load_frames(clips / name, seconds))).events
    assert find_label_mismatches(events, read_labels(clips / "events.json")[name], size, fps, variant) == []
    return events


@pytest.mark.parametrize("variant", ["plain", "lamp", "lamp on half", "exposure", "infrared", "rain", "camera shift"])
def test_suitcase_beside_trains_is_reported_once_and_collected(reference, variant):
    events = run_and_check_labels(reference, "avss2007.mp4", 200, variant, (320, 240), 15)
    assert summarize_events(events, "object.abandoned end") == ["object.abandoned end collected"]


def test_bag_removed_in_rain_emits_one_removed_event(reference):
    events = run_and_check_labels(reference, "pets2006-reversed.mp4", 70, "rain", (720, 576), 25)
    assert summarize_events(events, "object") == ["object.removed start"]
