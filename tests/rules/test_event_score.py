"""Holds the event score of the default classifier and alarm model on the labelled footage, at about 6 fps."""

from collections import Counter
from itertools import islice

import av

from sammi import Detector, Rules
from sammi.synthetic import encode_jpeg
from sammi.training.alarms.clips import Clip, TimedLabel, reverse_clip
from sammi.training.alarms.dataset import find_sources
from sammi.training.alarms.examples import compute_f1, match_alarms

STRIDE = 4
MIN_F1 = 0.9  # of 11 events, so two errors pass and three fail


def load_clip(source):
    with av.open(str(source.path)) as container:
        fps = float(container.streams.video[0].average_rate)
        frames = [encode_jpeg(frame.to_image()) for frame in islice(container.decode(video=0), 0, None, STRIDE)]
    labels = [
        TimedLabel(
            label.type,
            label.box,
            *(frame / fps for frame in label.frames),
            label.optional,
            label.reversible,
            label.max_area,
        )
        for label in source.labels
    ]
    return Clip(source.name, source.view, frames, fps / STRIDE, labels)


def test_event_f1_on_labelled_footage_stays_above_minimum(reference):
    counts = Counter()
    for clip in map(load_clip, find_sources(reference / "footage" / "events", {})):
        for copy in filter(None, (clip, reverse_clip(clip))):
            rules = Rules(abandoned_after=copy.delay)
            counts.update(match_alarms(copy.process_frames(Detector()), copy.labels, rules).count_outcomes())
    assert counts["found"] + counts["missed"] == 11
    assert compute_f1(counts) >= MIN_F1, counts
