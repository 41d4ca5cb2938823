"""The scenario that each camera plays, and the recording of its frame stream."""

from collections import Counter
from typing import ClassVar

from sammi_services.store.streams import Entry
from testkit.fault_injection.scenario import CYCLE_FRAME_COUNT, Scenario

SCRIPTED_EVENT_TYPES = ("sammi.object.abandoned", "sammi.line.crossed")  # one of each per cycle
_HEADER_BYTES = 14  # the start of a scenario's JPEG, up to the end of the comment that has its frame number


class FiniteScenario(Scenario):
    """A whole number of cycles, with an empty scene before and after. A lower `fps` plays it in slow motion."""

    def __init__(self, seed, fps):
        super().__init__(seed)
        self.fps, self.cycle_count = fps, 1 << 30

    def get_part(self, index):
        part = super().get_part(index if index < self.start_frame + self.cycle_count * CYCLE_FRAME_COUNT else 0)
        self.current_frame = index
        return part

    def start_after(self, delay_seconds):
        self.start_frame = self.current_frame + round(delay_seconds * self.fps)

    def stop_after_current_cycle(self):
        self.cycle_count = (self.current_frame - self.start_frame) // CYCLE_FRAME_COUNT + 1

    def count_missed_events(self, events):
        """Return a `Counter`, by type, of the scripted events that are not among this camera's `events`."""
        start_counts = Counter(event["type"] for event in events if event["data"]["phase"] == "start")
        return Counter(dict.fromkeys(SCRIPTED_EVENT_TYPES, self.cycle_count)) - start_counts


class StreamRecording(list):
    """A camera's stream entries. Most frames differ only in their header, so the bodies are interned."""

    _bodies: ClassVar[dict] = {}

    def add_replies(self, replies):
        for entry in map(Entry.parse, replies):
            header, body = entry.data[:_HEADER_BYTES], entry.data[_HEADER_BYTES:]
            self.append(entry._replace(data=(header, self._bodies.setdefault(body, body))))

    def get_entries(self):
        """Return the entries with their complete JPEG data."""
        return [entry._replace(data=b"".join(entry.data)) for entry in self]
