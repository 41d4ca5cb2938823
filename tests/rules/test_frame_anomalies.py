"""Frames of another size and repeated frames, through the detector and the rules."""

from functools import cache

import av
import numpy as np
import pytest

from sammi import Detector, Rules
from sammi.sources import read_frames
from sammi.synthetic import Noise, Pedestrian, Scene, encode_jpeg
from testkit.result_builders import make_object, make_pedestrian, run_rules, summarize_events
from testkit.scenes import LEFT_BAG

FPS = 5
SETTINGS = {"abandoned_after": 8, "frozen_after": 4, "disabled": ["motion"]}


@cache
def render_frames(size=(320, 240)):
    return list(Scene(LEFT_BAG, [Noise()], duration=22, fps=FPS, size=size).iter_frames())


def analyze(frames, restore=False, **settings):
    detector, rules, events = Detector(), Rules(**SETTINGS | settings), []
    for frame in frames:
        if restore:
            detector, rules = Detector.restore(detector.checkpoint()), Rules.restore(rules.checkpoint())
        events += rules.update(detector.process(*frame))
    return events


def mix_sizes(is_other_size):
    pairs = zip(render_frames(), render_frames((160, 120)), strict=True)
    return [pair[bool(is_other_size(index))] for index, pair in enumerate(pairs)]


@pytest.mark.parametrize(
    "is_other_size",
    [lambda index: index == 60, lambda index: index == 0, lambda index: 60 <= index < 70, lambda index: index % 2],
    ids=["one frame", "first frame", "two seconds", "alternating"],
)
def test_frames_of_another_size_do_not_affect_the_alarm(is_other_size):
    [expected] = analyze(render_frames())
    [event] = analyze(mix_sizes(is_other_size))
    assert (event.type, event.width) == ("sammi.object.abandoned", 320)
    assert event.timestamp == pytest.approx(expected.timestamp, abs=1)


@pytest.mark.parametrize("is_other_size", [lambda index: index >= 55, lambda index: index >= 55 and index % 8])
def test_lasting_size_change_raises_one_event(is_other_size):
    events = analyze(mix_sizes(is_other_size), restore=True)
    assert summarize_events(events) == ["camera.resized start", "camera.resized end relearned"]
    assert (events[0].width, events[0].details) == (160, {"previous_width": 320, "previous_height": 240})


def test_size_that_keeps_changing_keeps_the_event_open():
    assert summarize_events(analyze(mix_sizes(lambda index: index // 20 % 2))) == ["camera.resized start"]


def test_repeated_frame_raises_frozen_and_ends_the_occupied_zone():
    person = Pedestrian([(1, -0.1, 0.8), (9, 1.1, 0.8)], height=0.5)
    frames = list(Scene([person], [Noise()], duration=13, fps=FPS).iter_frames())
    # A header that changes, such as an EXIF time, does not hide the repetition.
    frozen = frames[25][0][:2] + b"\xff\xfe\x00\x06%04d" + frames[25][0][2:].replace(b"%", b"%%")
    frames[25:60] = [(frozen % index, index / FPS) for index in range(25, 60)]
    zone = {"name": "hall", "polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}
    events = analyze(frames, restore=True, zones=[zone])
    assert summarize_events(events, "camera") == ["camera.frozen start", "camera.frozen end recovered"]
    assert summarize_events(events, "zone") == ["zone.occupied start", "zone.occupied end view_lost"]
    assert [event.timestamp for event in events if event.type.endswith("frozen")] == pytest.approx([9.4, 12], abs=0.3)


@pytest.mark.parametrize("gain", [0, 0.1])
def test_dark_room_is_not_frozen(gain):
    image = (Scene().render_rgb(0) * gain).astype(np.uint8)
    image[8:16, 8:120:3] = 255  # a burned-in caption
    assert analyze((encode_jpeg(image), index / FPS) for index in range(50)) == []


def test_still_h264_scene_is_not_frozen(tmp_path):
    with av.open(tmp_path / "still.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=FPS, width=320, height=240)
        for _ in range(100):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(Scene().render_rgb(0), "rgb24")))
        container.mux(stream.encode())
    jpegs = [jpeg for jpeg, _ in read_frames(tmp_path / "still.mp4")]
    assert len(set(jpegs[-8:])) == 1
    assert analyze([(jpeg, index / FPS) for index, jpeg in enumerate(jpegs)], frozen_after=0.5) == []


def test_clock_offset_dates_events_and_changes_no_delay():
    actors = [
        make_pedestrian((2, 20, 400), (4.5, 280, 400), (5.5, 280, 400), (8, 20, 400)),
        make_object((300, 360, 40, 40), 5),
    ]
    [expected] = run_rules(Rules(**SETTINGS), actors, 20)
    rules = Rules(**SETTINGS)
    assert run_rules(rules, actors, 10) == []
    rules.clock_offset = 86400
    [event] = run_rules(rules, actors, 20, start=10)
    assert (event.timestamp, event.since) == pytest.approx((expected.timestamp + 86400, expected.since + 86400))
