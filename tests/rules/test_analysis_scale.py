"""The rules measure in blocks, so a camera's resolution does not change its events."""

import pytest

from sammi import Detector, Rules
from sammi.synthetic import Noise, Scene
from testkit.scenes import LEFT_BAG

SCENE = Scene(LEFT_BAG, [Noise()], size=(320, 240), duration=16, fps=5)
SETTINGS = {
    "abandoned_after": 3,
    "lines": [{"name": "gate", "from": [0.3, 0.1], "to": [0.3, 0.95]}],
    "zones": [{"name": "door", "polygon": [[0.35, 0.5], [0.95, 0.5], [0.95, 0.95], [0.35, 0.95]]}],
}


def list_events(frames, scale):
    detector, rules, size = Detector(), Rules(**SETTINGS), (320 * scale, 240 * scale)
    return [event for jpeg, timestamp in frames for event in rules.update(detector.process(jpeg, timestamp, size))]


@pytest.mark.parametrize("scale", [2, 6])
def test_events_at_larger_scale_have_same_frames_and_enlarged_boxes(scale):
    frames = list(SCENE.iter_frames())
    expected, actual = list_events(frames, 1), list_events(frames, scale)

    assert {"sammi.object.abandoned", "sammi.line.crossed"} <= {event.type for event in expected}
    assert [(event.type, event.phase, event.frame) for event in actual] == [
        (event.type, event.phase, event.frame) for event in expected
    ]
    for event, expected_event in zip(actual, expected, strict=True):
        if expected_event.box:
            assert event.box == pytest.approx([scale * value for value in expected_event.box], abs=scale)
