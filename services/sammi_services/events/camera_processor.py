"""Runs one camera's rules and observers on its stream of results."""

import json
import time
from collections.abc import Sequence
from typing import Any

from sammi.result import FrameResult
from sammi.rules import Event, Rules
from sammi.serialization import check_keys
from sammi_services.coordination.consumer_state import ConsumerState
from sammi_services.coordination.load_tracker import CameraCounters
from sammi_services.coordination.stream_cursor import StreamCursor
from sammi_services.events.action_log import Action, ActionLog, ActionType
from sammi_services.events.checkpoint_format import decode_state, encode_state
from sammi_services.events.explanations import explain_alarms
from sammi_services.events.live_state import describe_live_state
from sammi_services.events.observer import ObserverSettings
from sammi_services.events.observers import OBSERVERS
from sammi_services.events.outbox_state import OutboxState
from sammi_services.runtime import metrics
from sammi_services.store import keys
from sammi_services.store.cameras import Camera
from sammi_services.store.checkpoints import Checkpoint, build_commit_command
from sammi_services.store.connection import Command, Store
from sammi_services.store.gaps import build_gap_writes
from sammi_services.store.streams import Entry, StreamWriter

UNUSABLE_TIMEOUT_MS = 10_000  # a camera that sends only unusable frames for this long is offline
LIVE_RETENTION_SECONDS, LIVE_RETENTION_BYTES = 5, 1 << 20  # of the stream for live views
FRAME_WORK = 3  # the fixed cost of processing a frame, in units of the cost per blob
LOST_FRAMES_REASON = "frames were lost before the rules processed them"
DISABLED_REASON = "the camera was disabled"


class CameraProcessor:
    """The `Processor` of the events service."""

    has_unflushed_output = False  # events are stored by the commit itself, and live results may be dropped

    def __init__(self, camera: Camera, checkpoint: Checkpoint, settings: ObserverSettings) -> None:
        """Raises CheckpointError if `checkpoint` cannot be read."""
        self.camera_id = camera.config.id
        self.cursor, self.counters = StreamCursor(camera, checkpoint.position), CameraCounters()
        self.last_frame_id = self._last_frame_offset = 0  # the `Entry.id` and `Entry.offset` of the last usable frame
        self._gap_reason: str | None = None  # why frames are missing after that frame
        self._unusable_since_id = 0  # of the first unusable frame after it
        self.is_stalled = False  # whether `report_stall` has an open alarm
        observer_states = dict.fromkeys(OBSERVERS)
        if checkpoint.state:
            state = decode_state(checkpoint.state)
            self.rules = Rules.restore(state["rules"])
            self.last_frame_id, self._last_frame_offset = state["last_frame_id"], state["last_frame_offset"]
            self._gap_reason, self._unusable_since_id = state["gap_reason"], state["unusable_since_id"]
            self.is_stalled, observer_states = state["is_stalled"], state["observers"]
            check_keys(observer_states, OBSERVERS, "observer states")
        else:
            self.rules = Rules(self.cursor.config, camera=self.camera_id)
        self.observers = {
            name: observer_class(self.cursor.config, settings, observer_states[name])
            for name, observer_class in OBSERVERS.items()
        }
        self.outbox, self.action_log = OutboxState(), ActionLog()
        self.live_writer = StreamWriter(keys.get_live_key(self.camera_id), LIVE_RETENTION_SECONDS, LIVE_RETENTION_BYTES)
        self.events: list[Event] = []  # since the last commit
        self.unarchived_count = 0  # of the entries that this processor has read
        self._writes: list[Command] = []  # gaps and explanations, for the next commit

    def process(self, entries: Sequence[Entry], camera: Camera, is_watched: bool) -> bool:
        """Process all `entries`. Return whether events, a gap or an observer require an immediate commit."""
        for entry in entries:
            self._process_entry(entry, camera, is_watched)
            if self.action_log.pending:
                self.replay_actions()
        self.unarchived_count += len(entries)
        self.counters.clip_range = self.observers["evidence"].clip_range
        for observer in self.observers.values():
            if observer.needs_commit:
                return True
        return bool(self.events or self._writes)

    def report_stall(self, cause: str) -> bool:
        """Start `camera.offline` now, unless it is open or disarmed. Return whether it started."""
        return self._apply_action("start_stall", cause, self._get_current_timestamp())

    def replay_actions(self) -> None:
        """Apply the pending actions at the current position. `_process_result` applies the end of a stall."""
        for action in self.action_log.pop_due(self.cursor.position):
            if action.type != "end_stall":
                self._apply_action(action.type, action.argument, action.timestamp)

    def recover(self, open_events: list[dict[str, Any]]) -> None:
        """After the rules' state was lost, start a gap and end `open_events`, the feed's CloudEvents."""
        self.last_frame_id, timestamp = self.cursor.position, self.cursor.position / 1000
        end_events = self.rules.end_orphaned_events(open_events, timestamp)
        self._record_interruption(timestamp, "the rules' checkpoint was corrupt", end_events)

    def end_orphaned_events(self, open_events: list[dict[str, Any]]) -> bool:
        """End those of the feed's `open_events` that are not open in the rules. Return whether there were any."""
        end_events = self.rules.end_orphaned_events(open_events, self.cursor.position / 1000)
        self.events += end_events
        return bool(end_events)

    def dismiss(self, subject: str) -> bool:
        """End the alarm of `subject` now. Return False if it is not an open alarm that can be dismissed."""
        return self._apply_action("dismiss", subject, self._get_current_timestamp())

    def close(self) -> None:
        """End all open events, because the camera was deleted."""
        timestamp = max(self._get_current_timestamp(), self.cursor.position / 1000)
        self._record_interruption(timestamp, "the camera was deleted", self.rules.close(timestamp, "camera_deleted"))

    def build_commit(self, fencing_token: int, serial: int) -> Command:
        """Return the commit of the state, with the events and writes since the previous commit.

        Those are increments, so Redis accepts the commit only if it has commit number `serial - 1`.
        """
        writes, self._writes = self._writes, []
        observer_states = {}
        for name, observer in self.observers.items():
            writes += observer.drain_writes()
            observer_states[name] = observer.get_state()
        state = {
            "rules": self.rules.checkpoint(),
            "last_frame_id": self.last_frame_id,
            "last_frame_offset": self._last_frame_offset,
            "gap_reason": self._gap_reason,
            "unusable_since_id": self._unusable_since_id,
            "is_stalled": self.is_stalled,
            "observers": observer_states,
        }
        encoded_events = [json.dumps(event.to_dict(), separators=(",", ":")).encode() for event in self.events]
        for event in self.events:
            metrics.EVENTS.labels(event.type).inc()
        self.events = []
        return build_commit_command(
            self.camera_id,
            "events",
            fencing_token,
            Checkpoint(serial, self.cursor.encode(), encode_state(state)),
            encoded_events,
            writes,
            relayed_number=self.outbox.relayed_number,
            trim_number=self.outbox.compute_trim_number(),
            contiguous=True,
        )

    def confirm_commit(self, reply: Any) -> None:
        """Record `reply`, the stored outbox entries after `outbox.relayed_number`."""
        self.outbox.unrelayed_entries = reply

    async def notify_observers(self, store: Store) -> None:
        """Call each observer's `after_commit`. Raises RedisUnavailableError."""
        for observer in self.observers.values():
            await observer.after_commit(store)

    def _process_entry(self, entry: Entry, camera: Camera, is_watched: bool) -> None:
        rules, cursor, timestamp = self.rules, self.cursor, entry.timestamp
        rules.clock_offset = entry.offset / 1000
        if entry.previous_id != cursor.position:
            if not self.last_frame_id:  # the camera's first frames were lost, so the gap starts at the last entry
                self.last_frame_id, self._last_frame_offset = cursor.position, entry.offset
            self._record_gap(timestamp, LOST_FRAMES_REASON)
        cursor.position = entry.id
        if entry.revision != cursor.revision and cursor.update_config(entry, camera):
            events = rules.configure(cursor.config, timestamp)
            self.events += events
            for observer in self.observers.values():
                observer.config = cursor.config
                observer.on_reconfigure(timestamp, rules, events)
            if not cursor.config.enabled:
                self.is_stalled = False
                self._record_interruption(timestamp, DISABLED_REASON, rules.close(timestamp, "camera_disabled"))
        match entry.entry_type:
            case "result":
                self._process_result(entry)
                if is_watched:
                    self.live_writer.pending.append(entry._replace(detail=[entry.detail, describe_live_state(rules)]))
            case "unusable":
                self._unusable_since_id = self._unusable_since_id or entry.id
                if entry.id - self._unusable_since_id >= UNUSABLE_TIMEOUT_MS:
                    cause = f"its frames cannot be used: {entry.detail}"
                    self._record_interruption(timestamp, cause, rules.offline(timestamp, cause))
            case "gap":
                self._record_gap(timestamp, entry.detail)
            case "offline":
                self._record_interruption(timestamp, entry.detail, rules.offline(timestamp, entry.detail))

    def _process_result(self, entry: Entry) -> None:
        if self._gap_reason and self.last_frame_id:
            since = (self.last_frame_id + self._last_frame_offset) / 1000
            if since >= entry.wall_time:  # the clock stepped back during the gap, so date its start by the new clock
                since = (self.last_frame_id + entry.offset) / 1000
            self._writes += build_gap_writes(self.camera_id, since, entry.wall_time, self._gap_reason)
            metrics.GAPS.inc()
        self.last_frame_id, self._last_frame_offset = entry.id, entry.offset
        self._gap_reason, self._unusable_since_id = None, 0
        if self.is_stalled:  # a replayed frame can be older than the alarm, so the end event gets the current time
            timestamp = self.action_log.find_timestamp("end_stall", entry.id) or self._get_current_timestamp()
            self._apply_action("end_stall", "", timestamp)
        result = FrameResult.unpack(entry.detail)
        if events := self.rules.update(result):
            self.events += events
            self._writes += explain_alarms(events, result, self.rules)
        for observer in self.observers.values():
            observer.on_frame(result, self.rules, events)
        counters = self.counters
        counters.offered_count += 1
        counters.processed_count += 1
        counters.work += FRAME_WORK + len(result.blobs)

    def _apply_action(self, action_type: ActionType, argument: str, timestamp: float) -> bool:
        """Return whether the action emitted an event."""
        match action_type:
            case "dismiss":
                events = self.rules.dismiss(argument, timestamp)
            case "start_stall":
                if events := self.rules.report_stall(timestamp, argument):
                    self.is_stalled = True
                    self.observers["evidence"].on_interruption(self.cursor.position / 1000, self.rules, events)
            case "end_stall":
                self.is_stalled, events = False, self.rules.report_stall(timestamp, None)
        if events:
            self.events += events
            action = Action(action_type, argument, timestamp, self.cursor.position, self.rules.sequence)
            self.action_log.applied.append(action)
        return bool(events)

    def _record_gap(self, timestamp: float, reason: str) -> None:
        self.rules.gap(timestamp)
        self._record_interruption(timestamp, reason, [])

    def _record_interruption(self, timestamp: float, reason: str, events: list[Event]) -> None:
        self._gap_reason = self._gap_reason or reason
        self.events += events
        for observer in self.observers.values():
            observer.on_interruption(timestamp, self.rules, events)

    def _get_current_timestamp(self) -> float:
        """Return the current time in seconds on the camera's stream clock."""
        return round(time.time() - self.rules.clock_offset, 3)


type EventsState = ConsumerState[CameraProcessor]
