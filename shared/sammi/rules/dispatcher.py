"""Passes each frame to the tracker and the rules, and resets them."""

from sammi.config.rules import RuleSettings
from sammi.event_types import OPEN_CANDIDATE_TYPES
from sammi.foreground import TRACKING_RATE, is_tracking_due
from sammi.result import CHECK_INTERVAL_SECONDS, Blob, FrameResult
from sammi.rules.blob_filter import BlobFilter
from sammi.rules.emitter import EventEmitter
from sammi.rules.lines import match_line_rules
from sammi.rules.state import RulesState
from sammi.rules.stationary.candidate import Candidate
from sammi.rules.stationary.context import RuleContext
from sammi.rules.stationary.lifecycle import is_excluded_by_settings
from sammi.rules.stationary.rule import UPDATE_INTERVAL_SECONDS, StationaryRule
from sammi.rules.stationary.zone_settings import is_confident
from sammi.rules.zones import Visit, ZoneRule
from sammi.tracking.geometry import PolygonIndex
from sammi.tracking.history import TrackHistory
from sammi.tracking.observation import Observation, select_scenery
from sammi.tracking.track import Track

FILTER_SETTINGS = ("ignore", "min_size")  # A change of one of these can exclude an existing track.


class RuleDispatcher:
    """Updates `state` in place, and emits events through `emitter`."""

    def __init__(self, state: RulesState, emitter: EventEmitter) -> None:
        self._state, self._emitter = state, emitter
        self.finished_visits: list[Visit] = []  # since the last `clear_finished`
        self.apply_settings(emitter.settings)

    def list_tracks(self) -> list[Track]:
        """Return the confirmed tracks."""
        return self._state.tracker.list_confirmed()

    def list_visits(self) -> list[Visit]:
        """Return the current visits of all zones."""
        return [visit for rule in self._state.zones.values() for visit in rule.visits.values()]

    def is_plausible(self, candidate: Candidate) -> bool:
        """Return whether `candidate` is pending, and confident enough to raise an event."""
        return candidate.is_pending and is_confident(
            candidate, self._emitter.settings, self._zones, self._state.context
        )

    def process_frame(self, result: FrameResult, method_changed: bool) -> None:
        """Advance the clock to `result`, and run every rule that is due."""
        state, emitter, view = self._state, self._emitter, result.view
        context = state.context
        elapsed_seconds = state.measure_elapsed(result.timestamp)
        is_tracked = result.foreground is not None or is_tracking_due(context.timestamp, result.timestamp)
        previous_size = context.width, context.height
        is_resized = context.width and previous_size != (result.width, result.height)
        context.timestamp, context.frame = float(result.timestamp), result.frame
        if view.relearned or is_resized or method_changed:
            self.reset_scene("reconfigured" if method_changed else "view_changed")
        context.width, context.height, context.block_size = result.width, result.height, result.block_size
        if is_resized:
            state.health.report_resize(*previous_size, emitter)
        state.health.update(view, elapsed_seconds, emitter)
        if state.health.update_frozen(result.repeated, elapsed_seconds, emitter):
            self.reset_tracks("view_lost")
        if not view.obstructed:
            previous_clock, context.clock = context.clock, context.clock + elapsed_seconds
            is_resumed = state.is_interrupted or state.is_obstructed
            if not (is_tracked or is_resumed):
                state.tracker.extend_detections(previous_clock, context)
            self._process_blobs(result, is_tracked or is_resumed, is_resumed)
        elif state.health.tampered_subject in emitter.open_events:
            self.reset_tracks("view_lost")
        state.is_interrupted, state.is_obstructed = False, bool(view.obstructed)

    def apply_settings(self, settings: RuleSettings) -> None:
        """Replace the settings, and end the events that `settings` exclude with the reason `reconfigured`."""
        state, emitter = self._state, self._emitter
        previous = emitter.settings
        polygons = {zone.name: zone.polygon for zone in settings.zones}
        for zone in previous.zones:
            if polygons.get(zone.name) != zone.polygon:
                state.zones.pop(zone.name).end_events("reconfigured", emitter)
        endpoints = {(line.start, line.end) for line in settings.lines}
        state.is_interrupted |= any((line.start, line.end) not in endpoints for line in previous.lines)
        state.zones = {name: state.zones.get(name) or ZoneRule() for name in polygons}
        state.lines = match_line_rules(state.lines, previous.lines, settings.lines)
        emitter.end_events(settings.disabled, "reconfigured")
        emitter.settings = settings
        self._filter = BlobFilter(settings, state.context)
        self._zones = [(zone, PolygonIndex(zone.polygon)) for zone in settings.zones]
        if settings != previous:
            state.stationary.end_where(self._is_candidate_excluded, "reconfigured", emitter)
        if any(getattr(previous, name) != getattr(settings, name) for name in FILTER_SETTINGS):
            self._remove_excluded_tracks()

    def clear_finished(self) -> None:
        """Discard the tracks and visits that earlier calls ended."""
        if self._state.tracker.finished or self.finished_visits:
            self._state.tracker.finished, self.finished_visits = [], []

    def reset_tracks(self, reason: str) -> None:
        """End all tracks and visits, and end their events with `reason`."""
        state = self._state
        state.tracker.clear()
        self.finished_visits += self.list_visits()
        state.zones = {name: ZoneRule() for name in state.zones}
        self._emitter.end_events(("motion", "zone.intrusion", "zone.loitering", "zone.occupied"), reason)

    def reset_scene(self, reason: str) -> None:
        """Discard all tracks and stationary objects, and end their events with `reason`."""
        self.reset_tracks(reason)
        state = self._state
        state.tracker.reset_view()
        state.history = TrackHistory()
        state.stationary = StationaryRule(started_at=state.context.clock, updated_at=state.context.clock)
        self._emitter.end_events(OPEN_CANDIDATE_TYPES, reason)

    def _process_blobs(self, result: FrameResult, is_tracked: bool, is_resumed: bool) -> None:
        """Update the tracker and the lines. `is_resumed` is true for the first frame after a gap or an obstruction."""
        state, emitter = self._state, self._emitter
        context, tracker, candidates = state.context, state.tracker, state.stationary.candidates
        moving, stationary = self._filter.split_blobs(result.blobs, candidates) if result.blobs else ([], [])
        if is_resumed:
            tracker.handle_gap(context)
            state.stationary.resume(self.is_plausible)
        if candidates:
            state.stationary.update_absorbed(result, emitter)
        tracker.record_scores(moving)
        if is_tracked and (moving or tracker.tracks or tracker.lost):
            settings = emitter.settings
            scenery = select_scenery(stationary, state.stationary.select_trackable(stationary)) if stationary else []
            min_area = self._filter.get_min_area()
            tracker.update(Observation(result.foreground, result.blobs, scenery, min_area, settings.ignore), context)
            tracks, interval = self.list_tracks(), max(state.frame_interval, 1 / TRACKING_RATE)
            for line in settings.lines:
                state.lines[line.name].update(line, tracks, tracker.finished, interval, emitter, is_resumed)
        if context.clock - state.evaluated_at >= CHECK_INTERVAL_SECONDS:
            self._evaluate_periodic_rules(result, moving, stationary)

    def _evaluate_periodic_rules(self, result: FrameResult, moving: list[Blob], stationary: list[Blob]) -> None:
        """Run the rules whose delays are in seconds, and which therefore need not run on every frame."""
        state, emitter = self._state, self._emitter
        context, tracker = state.context, state.tracker
        state.evaluated_at = context.clock
        for old_id, new_id in tracker.lineage:
            state.stationary.propagate_owner(old_id, new_id)
        tracker.lineage.clear()
        tracks = self.list_tracks()
        state.history.record_tracks(tracks, context.clock)
        state.motion.update(tracks, emitter)
        if context.clock - state.stationary.updated_at >= UPDATE_INTERVAL_SECONDS:
            self._update_candidates(result, moving, stationary, tracks)
        for zone, polygon in self._zones:
            self.finished_visits += state.zones[zone.name].update(zone, polygon, tracks, emitter)

    def _update_candidates(
        self, result: FrameResult, moving: list[Blob], stationary: list[Blob], tracks: list[Track]
    ) -> None:
        state, rule = self._state, self._state.stationary
        elapsed_seconds, rule.updated_at = state.context.clock - rule.updated_at, state.context.clock
        uncovered = self._filter.split_blobs(result.uncovered)[1] if result.uncovered else []
        if stationary or uncovered or rule.candidates:
            inputs = RuleContext(
                frame=state.context,
                moving=moving,
                stationary=stationary,
                uncovered=uncovered,
                tracks=tracks,
                history=state.history,
                zones=self._zones,
                elapsed=elapsed_seconds,
                absorb_after=result.absorb_after,
            )
            rule.update(inputs, self._emitter)

    def _is_candidate_excluded(self, candidate: Candidate) -> bool:
        """Return whether new settings exclude `candidate`. It is found again if they are reverted."""
        is_filtered = self._filter.is_excluded(candidate.box, candidate.area, is_stationary=True)
        settings, context = self._emitter.settings, self._state.context
        return is_filtered or (
            candidate.reported and is_excluded_by_settings(candidate, settings, self._zones, context)
        )

    def _remove_excluded_tracks(self) -> None:
        state = self._state
        if excluded_ids := {
            track.id for track in self.list_tracks() if self._filter.is_excluded(track.box, track.area)
        }:
            state.tracker.remove_tracks(excluded_ids)
            for rule in state.zones.values():
                rule.end_visits(excluded_ids, "reconfigured", self._emitter)
            if not self.list_tracks():
                self._emitter.end_events(("motion",), "reconfigured")
