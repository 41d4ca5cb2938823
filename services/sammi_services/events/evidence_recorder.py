"""Creates each alarm's evidence record and story, and pins the frames that they need before the stream is trimmed."""

from collections.abc import Sequence
from typing import Any

from sammi.config.camera import CameraConfig
from sammi.result import FrameResult
from sammi.rules import Event, Rules
from sammi.serialization import check_keys
from sammi.stories import Story, StoryRecorder
from sammi.stories.story import DEPARTURE_PICTURE_DELAY_SECONDS
from sammi.timestamps import format_timestamp
from sammi_services.events.observer import Observer, ObserverSettings
from sammi_services.store.cameras import count_cameras
from sammi_services.store.connection import Command, Store
from sammi_services.store.evidence import index, pinned_frames, stories
from sammi_services.store.evidence.record import EvidenceRecord, FrameRange
from sammi_services.store.frames_memory import get_frames_memory
from sammi_services.store.live import to_frame_id

CLIP_MARGIN_MS = 5000  # of the clip before and after the alarm
CLIP_NOTICE_MS = 2000  # allowed for ingest to learn from the statistics which frames a clip needs
SCAN_INTERVAL_SECONDS = 0.5  # between scans for new candidates
PIN_RENEWAL_INTERVAL_MS = 3_600_000  # pins expire unless they are renewed
MIN_RANGE_SHIFT_MS = 1000  # a smaller change of a candidate's `since` pins no new frames
PIN_MEMORY_FRACTION = 1 / 8  # of the frame memory, for the pins of all cameras
MAX_PIN_BYTES = 32 << 20  # per camera

# The frames that show an alarm's cause, in milliseconds from the event's `since`. A removal is dated when the
# background becomes visible, which the person who removes the object may occlude for seconds.
CAUSE_OFFSETS = {
    "object.abandoned": FrameRange(100, -3000, 2000),
    "object.removed": FrameRange(-4000, -8000, 1000),
    "vehicle.stopped": FrameRange(100, -3000, 2000),
    "person.down": FrameRange(-3000, -6000, 2000),
    "camera.tampered": FrameRange(-1000, -4000, 1000),
    "camera.moved": FrameRange(-3000, -5000, 0),
}
# The frames that show someone walking off, in milliseconds from when they were last at the object.
DEPARTURE_OFFSETS = FrameRange(to_frame_id(DEPARTURE_PICTURE_DELAY_SECONDS), -1000, 5000)
INITIAL_STATE: dict[str, Any] = {
    "last_frame_timestamp": 0.0,
    "candidate_ranges": {},
    "open_clip_ranges": [],
    "departure_ranges": {},
    "stories": None,
}


def compute_cause_range(event_type: str, since: float) -> FrameRange:
    """Return the IDs of the frames that show an alarm's cause. `event_type` must be in CAUSE_OFFSETS."""
    return FrameRange(*(to_frame_id(since) + offset for offset in CAUSE_OFFSETS[event_type]))


class EvidenceRecorder(Observer):
    def __init__(self, config: CameraConfig, settings: ObserverSettings, state: Any) -> None:
        super().__init__(config, settings, state)
        state = INITIAL_STATE if state is None else state
        check_keys(state, INITIAL_STATE, "evidence state")
        self._event_types = settings.evidence.evidence_types
        self._last_frame_timestamp: float = state["last_frame_timestamp"]
        # By subject: the cause ranges of unreported candidates, and the clips whose last frame has not arrived.
        self._candidate_ranges = {subject: FrameRange(*ids) for subject, ids in state["candidate_ranges"].items()}
        self._open_clip_ranges = [(subject, FrameRange(*ids)) for subject, ids in state["open_clip_ranges"]]
        self._departure_ranges = {subject: FrameRange(*ids) for subject, ids in state["departure_ranges"].items()}
        self._stories = StoryRecorder(state["stories"])
        self._next_scan_timestamp = 0.0
        self._writes: list[Command] = []
        self._needs_commit = False
        # The previous owner may have crashed between its commit and `after_commit`.
        self._pending_pins = [*self._candidate_ranges.items(), *self._open_clip_ranges]
        self._pending_departure_pins = dict(self._departure_ranges)
        self._has_unindexed_records = self._has_pin_changes = True
        self._pinned_at_id = 0

    @property
    def needs_commit(self) -> bool:
        return self._needs_commit

    def on_frame(self, result: FrameResult, rules: Rules, events: Sequence[Event]) -> None:
        self._last_frame_timestamp = result.timestamp
        for story in self._stories.update(result, rules, events):
            self._stage_story(story, events, rules.clock_offset)
        if events or result.timestamp >= self._next_scan_timestamp:
            self._next_scan_timestamp = result.timestamp + SCAN_INTERVAL_SECONDS
            self._scan_rules(rules, events, to_frame_id(result.timestamp))

    def on_interruption(self, timestamp: float, rules: Rules, events: Sequence[Event]) -> None:
        self._scan_rules(rules, events, to_frame_id(timestamp))

    def drain_writes(self) -> list[Command]:
        writes, self._writes, self._needs_commit = self._writes, [], False
        return writes

    def get_state(self) -> Any:
        return {
            "last_frame_timestamp": self._last_frame_timestamp,
            "candidate_ranges": dict(self._candidate_ranges),
            "open_clip_ranges": list(self._open_clip_ranges),
            "departure_ranges": dict(self._departure_ranges),
            "stories": self._stories.get_state(),
        }

    async def after_commit(self, store: Store) -> None:
        camera, frame_id = self.config.id, to_frame_id(self._last_frame_timestamp)
        if self._has_unindexed_records:
            await index.index_records(store, camera)
            self._has_unindexed_records = False
        is_renewal_due = self._candidate_ranges and frame_id - self._pinned_at_id > PIN_RENEWAL_INTERVAL_MS
        if self._has_pin_changes or is_renewal_due:
            pending_subjects = await index.read_pending_subjects(store, camera)
            story_subjects = await stories.list_staged_subjects(store, camera)
            retained_subjects = self._candidate_ranges.keys() | pending_subjects
            retained_subjects |= set(map(stories.get_collection_pin_subject, story_subjects))
            camera_count = await count_cameras(store) if retained_subjects else 1
            frames_memory = await get_frames_memory(store, self.settings.service)
            budget_bytes = min(int(frames_memory * PIN_MEMORY_FRACTION / max(camera_count, 1)), MAX_PIN_BYTES)
            await pinned_frames.pin_frames(
                store,
                camera,
                self._pending_pins,
                retained_subjects,
                frame_id,
                budget_bytes,
                self._pending_departure_pins.items(),
            )
            if story_subjects - pending_subjects:  # the job that completes a record schedules its story
                await stories.schedule_stories(store, camera, story_subjects - pending_subjects)
            self._pending_departure_pins = {}
            self._pending_pins, self._has_pin_changes, self._pinned_at_id = [], False, frame_id

    def _scan_rules(self, rules: Rules, events: Sequence[Event], stream_id: int) -> None:
        for event in events:
            event_type = event.type.removeprefix("sammi.")
            if event.phase == "start" and event_type in self._event_types and self._last_frame_timestamp:
                self._create_record(event, event_type, rules.clock_offset)
        while self._open_clip_ranges and self._open_clip_ranges[0][1].last_id <= stream_id:
            self._queue_pin(*self._open_clip_ranges.pop(0))
        if rules.candidates or self._candidate_ranges:
            self._update_candidate_ranges(rules)

    def _create_record(self, event: Event, event_type: str, clock_offset: float) -> None:
        frame_id = to_frame_id(self._last_frame_timestamp)
        clip_end_id = frame_id if event_type == "camera.offline" else frame_id + CLIP_MARGIN_MS
        has_cause = event_type in CAUSE_OFFSETS
        cause_range = compute_cause_range(event_type, event.since - clock_offset) if has_cause else None
        if departure_range := self._find_departure_range(event.subject):
            self._pending_departure_pins[event.subject] = departure_range
        record = EvidenceRecord(
            camera=event.camera,
            subject=event.subject,
            type=event.type,
            time=to_frame_id(event.timestamp),
            day=format_timestamp(event.timestamp)[:10],
            clock_offset=to_frame_id(clock_offset),
            box=event.box,
            alarm=FrameRange(frame_id, frame_id - CLIP_MARGIN_MS, clip_end_id),
            before=cause_range,
            departure=departure_range,
            event=event.to_dict(),
        )
        self._writes.append(index.build_record_write(record))
        self._has_unindexed_records = True
        self._extend_clip_range(record.alarm.first_id, record.alarm.last_id)
        self._open_clip_ranges.append((record.subject, record.alarm))
        self._queue_pin(record.subject, record.alarm)
        if cause_range and cause_range != self._candidate_ranges.get(record.subject):
            self._queue_pin(record.subject, cause_range)

    def _update_candidate_ranges(self, rules: Rules) -> None:
        ranges = {}
        for candidate in rules.candidates:
            event_type = candidate.event_type
            if candidate.reported or event_type not in self._event_types or event_type in self.config.disabled:
                continue
            if candidate.remaining * 1000 <= CLIP_MARGIN_MS + CLIP_NOTICE_MS:
                frame_id = to_frame_id(self._last_frame_timestamp)
                self._extend_clip_range(frame_id, frame_id + CLIP_NOTICE_MS)
            cause_range = compute_cause_range(event_type, candidate.since)
            previous_range = self._candidate_ranges.get(candidate.subject)
            if previous_range and abs(previous_range.snapshot_id - cause_range.snapshot_id) < MIN_RANGE_SHIFT_MS:
                cause_range = previous_range
            else:
                self._queue_pin(candidate.subject, cause_range)
            ranges[candidate.subject] = cause_range
        self._has_pin_changes |= ranges.keys() != self._candidate_ranges.keys()
        self._candidate_ranges = ranges
        self._update_departure_ranges()

    def _update_departure_ranges(self) -> None:
        """Pin the frames of each candidate's departure when it is noticed, and again after its last frame."""
        frame_id, ranges = to_frame_id(self._last_frame_timestamp), {}
        for subject in self._candidate_ranges:
            if frame_range := self._find_departure_range(subject):
                # The stored range ends at the last frame that is pinned.
                previous_range = self._departure_ranges.get(subject)
                is_new = not previous_range or abs(previous_range.first_id - frame_range.first_id) >= MIN_RANGE_SHIFT_MS
                if is_new or (previous_range and previous_range.last_id < frame_range.last_id <= frame_id):
                    previous_range = frame_range._replace(last_id=min(frame_range.last_id, frame_id))
                    self._pending_departure_pins[subject] = previous_range
                    self._needs_commit = self._has_pin_changes = True
                ranges[subject] = previous_range or frame_range
        self._departure_ranges = ranges

    def _find_departure_range(self, subject: str) -> FrameRange | None:
        timestamp = self._stories.find_departure_time(subject)
        return (
            None
            if timestamp is None
            else FrameRange(*(to_frame_id(timestamp) + offset for offset in DEPARTURE_OFFSETS))
        )

    def _stage_story(self, story: Story, events: Sequence[Event], clock_offset: float) -> None:
        if story.type.removeprefix("sammi.") not in self._event_types:
            return
        frame_id = to_frame_id(self._last_frame_timestamp)
        staged = stories.StagedStory(story=story.to_dict(), frame_id=frame_id, clock_offset=to_frame_id(clock_offset))
        self._writes.append(stories.build_story_write(staged))
        self._needs_commit = self._has_pin_changes = True
        if any(event.subject == story.subject for event in events) and (frame_range := staged.collection_range):
            self._queue_pin(stories.get_collection_pin_subject(story.subject), frame_range)

    def _extend_clip_range(self, first_id: int, last_id: int) -> None:
        """Add a range to `clip_range`, or replace that if ingest has had the time to apply it."""
        previous_first_id, previous_last_id = self.clip_range
        if first_id <= previous_last_id + CLIP_NOTICE_MS:
            first_id, last_id = min(first_id, previous_first_id), max(last_id, previous_last_id)
        self.clip_range = first_id, last_id

    def _queue_pin(self, subject: str, frame_range: FrameRange) -> None:
        self._pending_pins = [*self._pending_pins[-index.MAX_PENDING :], (subject, frame_range)]
        self._needs_commit = self._has_pin_changes = True
