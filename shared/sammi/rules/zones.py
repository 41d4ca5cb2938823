"""The zone rule: occupancy, visits, loitering and intrusion."""

from dataclasses import dataclass, field

from sammi.config.rules import Zone
from sammi.rules.emitter import EventEmitter
from sammi.tracking.geometry import PolygonIndex, bounding_box
from sammi.tracking.track import Track

EXIT_TIMEOUT_SECONDS = 1.0  # a visit ends after this time outside the zone, so jitter at the edge does not end it
OCCUPANCY_DEBOUNCE_SECONDS = 2.0  # a new count must be stable for this long before an update event
INTRUSION_END_SECONDS = 30.0  # an intrusion ends once its zone has been empty this long; lower gives more alarms


@dataclass(slots=True)
class Visit:
    """One track's continuous presence in one zone."""

    zone: str
    track_id: int
    since: float  # timestamp of the entry
    duration_seconds: float = 0.0  # observed so far
    entered_at: float = 0.0  # `FrameContext.clock` at the entry
    loitering_subject: str = ""  # empty until its `zone.loitering` event starts


@dataclass(slots=True)
class ZoneRule:
    visits: dict[int, Visit] = field(default_factory=dict)  # by track ID
    occupancy: int = 0  # visits that have lasted for `occupied_after`
    occupancy_changed_at: float = 0.0  # `FrameContext.clock`
    subject: str = ""
    intrusion_subject: str = ""

    def update(self, zone: Zone, polygon: PolygonIndex, tracks: list[Track], emitter: EventEmitter) -> list[Visit]:
        """Update the visits and events of `zone`, and return the ended visits that lasted for `occupied_after`."""
        context = emitter.context
        inside = []
        for track in tracks:
            x, y = track.ground_point
            # A visit outlasts a change of class, so that one wrong class does not end it.
            is_counted = track.label in zone.classes or track.id in self.visits
            if is_counted and polygon.contains(x / context.width, y / context.height):
                inside.append(track)
                self._update_visit(zone, track, emitter)
        ended = [
            visit
            for visit in self.visits.values()
            if context.clock - visit.entered_at - visit.duration_seconds > EXIT_TIMEOUT_SECONDS
        ]
        for visit in ended:
            del self.visits[visit.track_id]
            emitter.end_event(visit.loitering_subject, "left")
        self._update_occupancy(zone, inside, emitter)
        self._update_intrusion(zone, inside, emitter)
        return [visit for visit in ended if visit.duration_seconds >= zone.occupied_after]

    def end_events(self, reason: str, emitter: EventEmitter) -> None:
        """End the zone's events with `reason`."""
        for visit in self.visits.values():
            emitter.end_event(visit.loitering_subject, reason)
        emitter.end_event(self.intrusion_subject, reason)
        emitter.end_event(self.subject, reason)

    def end_visits(self, track_ids: set[int], reason: str, emitter: EventEmitter) -> None:
        """End the visits of `track_ids`, and the zone's events if no other visit remains."""
        if visits := [self.visits.pop(track_id) for track_id in sorted(track_ids & self.visits.keys())]:
            for visit in visits:
                emitter.end_event(visit.loitering_subject, reason)
            if not self.visits:
                self.end_events(reason, emitter)

    def _update_visit(self, zone: Zone, track: Track, emitter: EventEmitter) -> None:
        context = emitter.context
        visit = self.visits.get(track.id)
        if visit is None:
            visit = self.visits[track.id] = Visit(zone.name, track.id, context.timestamp, entered_at=context.clock)
        visit.duration_seconds = context.clock - visit.entered_at
        # An undetected track persists until its timeout, and that time must not start an alarm.
        observed_seconds = track.last_seen_at - visit.entered_at
        if (
            zone.loitering_after
            and observed_seconds >= zone.loitering_after
            and visit.loitering_subject not in emitter.open_events
        ):
            visit.loitering_subject = emitter.start_event(
                "zone.loitering", visit.since, track.box, zone=zone.name, track=track.id, label=track.label
            )

    def _update_intrusion(self, zone: Zone, inside: list[Track], emitter: EventEmitter) -> None:
        if self.intrusion_subject in emitter.open_events:
            is_recent = self.visits or emitter.context.clock - self.occupancy_changed_at < INTRUSION_END_SECONDS
            if not (is_recent and zone.alarm_on_entry):
                emitter.end_event(self.intrusion_subject, "empty" if zone.alarm_on_entry else "reconfigured")
        elif zone.alarm_on_entry and inside:
            track = max(inside, key=lambda track: track.last_seen_at - self.visits[track.id].entered_at)
            visit = self.visits[track.id]
            if track.last_seen_at - visit.entered_at >= zone.occupied_after:  # observed time, as for loitering
                self.intrusion_subject = emitter.start_event(
                    "zone.intrusion", visit.since, track.box, zone=zone.name, track=track.id, label=track.label
                )

    def _update_occupancy(self, zone: Zone, inside: list[Track], emitter: EventEmitter) -> None:
        clock = emitter.context.clock
        counted_visits = [visit for visit in self.visits.values() if visit.duration_seconds >= zone.occupied_after]
        if len(counted_visits) != self.occupancy:
            self.occupancy, self.occupancy_changed_at = len(counted_visits), clock
        box = bounding_box(track.box for track in inside) if inside else None
        if open_event := emitter.open_events.get(self.subject):
            if not self.visits:
                emitter.end_event(self.subject, "empty")
            elif (
                counted_visits
                and self.occupancy != open_event.details["count"]
                and clock - self.occupancy_changed_at >= OCCUPANCY_DEBOUNCE_SECONDS
            ):
                emitter.update_event(self.subject, box, count=self.occupancy)
        elif counted_visits and inside:
            self.subject = emitter.start_event(
                "zone.occupied", counted_visits[0].since, box, zone=zone.name, count=self.occupancy
            )
