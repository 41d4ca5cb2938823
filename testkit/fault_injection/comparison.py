"""Compares the feed with the events that the library produces, without faults, from the stored frames."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from sammi import Detector, Rules
from sammi.config.camera import CameraConfig
from testkit.fault_injection.scenario import CYCLE_FRAME_COUNT, get_slot_index, read_frame_number


@dataclass
class FeedComparison:
    """Events are matched by camera, type, phase, position and scenario cycle, and not by ID."""

    expected_count: int = 0
    delivered_count: int = 0
    frame_count: int = 0
    lost: list = field(default_factory=list)  # in the reference run only
    repeated: list = field(default_factory=list)  # in the feed more than once
    extra: list = field(default_factory=list)  # in the feed, but neither in the reference run nor in the video
    inside_gaps: list = field(default_factory=list)  # in the feed, for a frame that a gap declares not analysed
    # In the feed and the video, but not in the reference run, whose model lacks frames of which only results were lost.
    recovered: list = field(default_factory=list)
    skipped_frames: list = field(default_factory=list)  # (camera, ID) of stored frames inside a recorded gap
    is_identical: bool = True  # in every field, including IDs
    is_ordered: bool = True  # each camera's sequence numbers are 1, 2, 3...

    def add_camera(self, camera_id, scenario, entries, gaps, feed):
        """Compare one camera's `feed` with a reference run over its frame stream `entries`, less the `gaps`."""
        frames = [entry for entry in entries if entry.entry_type == "frame"]
        index = _FrameIndex(frames)
        spans = [index.find_span(gap.since, gap.until) for gap in gaps]
        skipped_ids = {frame.id for frame in frames if any(start < frame.id < end for start, end in spans)}
        expected = run_reference(camera_id, [entry for entry in entries if entry.id not in skipped_ids])
        self.is_identical &= feed == expected
        self.is_ordered &= [event["data"]["sequence"] for event in feed] == list(range(1, len(feed) + 1))
        self.expected_count += len(expected)
        self.delivered_count += len(feed)
        self.frame_count += len(frames)
        self.skipped_frames += [(camera_id, frame_id) for frame_id in skipped_ids]

        expected_keys, feed_keys = (Counter(_iter_match_keys(events, index)) for events in (expected, feed))
        self.lost += (expected_keys - feed_keys).elements()
        for key in feed_keys.keys() - expected_keys.keys():
            _, event_type, _, position, cycle = key
            (self.recovered if scenario.is_scripted(event_type, position, cycle) else self.extra).append(key)
        self.inside_gaps += [event["id"] for event, frame in _iter_event_frames(feed, index) if frame.id in skipped_ids]
        for key, count in feed_keys.items():
            # Only motion can occur twice in one cycle, when a gap splits it.
            self.repeated += [key] * (count - (max(expected_keys[key], 1) if key[1] == "sammi.motion" else 1))


def run_reference(camera_id, entries):
    """Return the events, as decoded JSON, that one detector and one rules engine produce from `entries`."""
    config = CameraConfig.model_validate(next(entry.detail for entry in entries if entry.entry_type == "config"))
    detector, rules, events, position = Detector(config), Rules(config, camera=camera_id), [], entries[0].previous_id
    for entry in entries:
        rules.clock_offset = entry.offset / 1000
        if entry.previous_id != position or entry.entry_type == "gap":
            rules.gap(entry.timestamp)
        position = entry.id
        if entry.entry_type == "offline":
            events += rules.offline(entry.timestamp, entry.detail)
        elif entry.entry_type == "frame":
            events += rules.update(detector.process(entry.data, entry.timestamp))
    return json.loads(json.dumps([event.to_dict() for event in events]))


class _FrameIndex:
    """Finds frames by wall-clock time, which is not monotonic when the clock steps."""

    def __init__(self, frames):
        self._frames = defaultdict(list)
        for frame in frames:
            self._frames[frame.id + frame.offset].append(frame)

    def find_frame(self, iso_time, min_id=0):
        """Return the first frame stamped `iso_time` whose ID is at least `min_id`, or else the nearest in time."""
        milliseconds = _parse_milliseconds(iso_time)
        if milliseconds not in self._frames:
            milliseconds = min(self._frames, key=lambda other: abs(other - milliseconds))
        frames = self._frames[milliseconds]
        return next((frame for frame in frames if frame.id >= min_id), frames[-1])

    def find_span(self, since, until):
        """Return the stream IDs of a gap's start and end. After a step back, `since` is on the clock of `until`."""
        end_frame, start_time = self.find_frame(until), _parse_milliseconds(since)
        start_ids = [frame.id for frame in self._frames.get(start_time, ()) if frame.id < end_frame.id]
        return max(start_ids, default=start_time - end_frame.offset), end_frame.id


def _parse_milliseconds(iso_time):
    return round(datetime.fromisoformat(iso_time).timestamp() * 1000)


def _iter_event_frames(events, index):
    """Yield each start or end of a scene event with the frame that caused it."""
    frame_id = 0
    for event in events:
        # The services report their own outages as camera.offline, which the reference run does not have.
        if event["type"] != "sammi.camera.offline" and event["data"]["phase"] != "update":
            frame = index.find_frame(event["time"], frame_id)
            frame_id = frame.id
            yield event, frame


def _iter_match_keys(events, index):
    """Yield (camera, type, phase, slot or crossing, cycle in which the subject started) for each scene event."""
    cycles = {}
    for event, frame in _iter_event_frames(events, index):
        data = event["data"]
        cycle = cycles.setdefault(event["subject"], read_frame_number(frame.data) // CYCLE_FRAME_COUNT)
        crossing = data.get("line") and f"{data['line']} {data['direction']}"
        position = get_slot_index(data["box"]) if "object" in event["type"] else crossing
        yield data["camera"], event["type"], data["phase"], position, cycle
