"""Accumulates observed time, line crossings, occupancy, visits, heat maps and finished tracks.

All values are integer counts or milliseconds, so the totals do not depend on when commits occur.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sammi.config.camera import CameraConfig
from sammi.result import FrameResult
from sammi.rules import Event, Rules
from sammi.serialization import check_keys
from sammi_services.events.observer import Observer, ObserverSettings
from sammi_services.store.analytics import shape_index
from sammi_services.store.analytics.expiry import register_history
from sammi_services.store.analytics.heatmaps import TICK_MS, HeatmapWriter, PositionSample
from sammi_services.store.analytics.settings import DAY_MS, MINUTE_MS
from sammi_services.store.analytics.time_series import Series, SeriesType, SeriesWriter
from sammi_services.store.analytics.tracks import build_track_writes, rewind_tracks
from sammi_services.store.connection import Command, Store
from sammi_services.store.generations import Generation

CAMERA_SERIES = Series("camera")
INITIAL_STATE: dict[str, Any] = {
    "last_frame_time": 0,
    "rules_clock": None,
    "clock_offset": 0,
    "last_track_id": 0,
    "last_time_jump": (0, 0),
    "frame_size": (0, 0),
    "occupancy": {},
    "crossings": {},
    "heatmaps": None,
    "history_id": None,
    "shapes": None,
}


class AnalyticsRecorder(Observer):
    """Times are Unix milliseconds."""

    def __init__(self, config: CameraConfig, settings: ObserverSettings, state: Any) -> None:
        super().__init__(config, settings, state)
        state = INITIAL_STATE if state is None else state
        check_keys(state, INITIAL_STATE, "analytics state")
        self._last_frame_time: int = state["last_frame_time"]
        self._frame_size: tuple[int, int] = tuple(state["frame_size"])
        self._last_track_id: int = state["last_track_id"]  # in the stream of finished tracks
        # The frame times before and after the last interval of over a minute, which may have been a clock step.
        self._last_time_jump: tuple[int, int] = tuple(state["last_time_jump"])
        # The last values of the rules' properties. The clock does not advance during unobserved time.
        self._rules_clock: float | None = state["rules_clock"]
        self._clock_offset: float = state["clock_offset"]
        self._occupancy: dict[str, int] = dict(state["occupancy"])
        self._crossings: dict[str, dict[str, int]] = dict(state["crossings"])

        self._accumulated_until = self._last_frame_time  # observed time and occupancy are counted up to this time
        self._registered_day = 0
        self._counts: dict[tuple[Series, int], Counter[str]] = defaultdict(Counter)
        self._position_samples: list[PositionSample] = []
        self._track_writes: list[Command] = []
        self._open_history(state["history_id"] or config.id, state["heatmaps"])
        self._stored_shapes = shape_index.decode_index(state["shapes"])
        self._shapes = shape_index.update_index(self._stored_shapes, config)

    async def initialize(self, store: Store, generation: Generation) -> None:
        self._open_history(generation.history_id, None)
        [self._stored_shapes] = await shape_index.read_indexes(store, [self._history_id])
        self._shapes = shape_index.update_index(self._stored_shapes, self.config)

    def on_frame(self, result: FrameResult, rules: Rules, events: Sequence[Event]) -> None:
        clock, clock_offset = rules.clock, rules.clock_offset
        frame_time, previous_time = round((result.timestamp + clock_offset) * 1000), self._last_frame_time
        if previous_time and frame_time - previous_time > MINUTE_MS:
            self._last_time_jump = previous_time, frame_time
        if clock == self._rules_clock or self._rules_clock is None or clock_offset != self._clock_offset:
            # The interval before this frame was not observed, or has no valid wall-clock duration.
            self._clock_offset = clock_offset
            self._accumulate_time()
            if self._rules_clock is None:
                self._crossings = rules.line_counts
            self._accumulated_until = previous_time = frame_time
        self._last_frame_time, self._rules_clock = frame_time, clock
        self._record_changes(rules)
        self._frame_size = result.width, result.height
        if self._crossings and (crossings := rules.line_counts) != self._crossings:
            self._record_crossings(crossings)
        if result.blobs and (tick_count := frame_time // TICK_MS - previous_time // TICK_MS):
            min_timestamp = result.timestamp - TICK_MS / 1000  # excludes tracks that are retained without a detection
            if boxes := [track.box for track in rules.tracks if track.until > min_timestamp]:
                self._position_samples.append((frame_time, tick_count, self._frame_size, boxes))

    def on_interruption(self, timestamp: float, rules: Rules, events: Sequence[Event]) -> None:
        self._record_changes(rules)

    def on_reconfigure(self, timestamp: float, rules: Rules, events: Sequence[Event]) -> None:
        self._accumulate_time()
        self._shapes = shape_index.update_index(self._shapes, self.config)
        self._record_changes(rules)
        self._crossings = rules.line_counts

    def drain_writes(self) -> list[Command]:
        self._accumulate_time()
        writes, self._track_writes = self._track_writes, []
        writes += self._series_writer.build_commands(self._counts)
        writes += self._heatmap_writer.build_commands(self._position_samples)
        if self._shapes != self._stored_shapes:
            writes.append(shape_index.create_index_write(self._history_id, self._shapes))
            self._stored_shapes = self._shapes
        self._counts.clear()
        self._position_samples.clear()
        return writes

    def get_state(self) -> Any:
        return {
            "last_frame_time": self._last_frame_time,
            "rules_clock": self._rules_clock,
            "clock_offset": self._clock_offset,
            "last_track_id": self._last_track_id,
            "last_time_jump": self._last_time_jump,
            "frame_size": self._frame_size,
            "occupancy": self._occupancy,
            "crossings": self._crossings,
            "heatmaps": self._heatmap_writer.get_state(),
            "history_id": self._history_id,
            "shapes": shape_index.encode_index(self._shapes),
        }

    async def after_commit(self, store: Store) -> None:
        if self._registered_day != self._last_frame_time // DAY_MS:
            await register_history(store, self._history_id, self._last_frame_time)
            self._registered_day = self._last_frame_time // DAY_MS
        # Only a step back that undoes a step forward proves the later IDs wrong. Any other may itself be wrong.
        jump_start, jump_end = self._last_time_jump
        if jump_start <= self._last_frame_time < jump_end <= self._last_track_id and not self._track_writes:
            await rewind_tracks(store, self._history_id, self._last_frame_time)
            self._last_track_id = self._last_frame_time

    def _open_history(self, history_id: str, heatmap_state: Any) -> None:
        self._history_id = history_id
        self._series_writer = SeriesWriter(history_id, self.settings.analytics)
        self._heatmap_writer = HeatmapWriter(history_id, heatmap_state, self.settings.analytics)

    def _get_series(self, series_type: SeriesType, name: str) -> Series:
        return Series(series_type, self._shapes[series_type][name].series)

    def _get_row(self, series: Series, time: int) -> Counter[str]:
        """Return the uncommitted counts of `series` for the minute that contains `time`."""
        return self._counts[series, time - time % MINUTE_MS]

    def _record_changes(self, rules: Rules) -> None:
        """Record the occupancy, finished visits and finished tracks, which any call of `rules` may change."""
        if (self._occupancy or self.config.zones) and (occupancy := rules.occupancy) != self._occupancy:
            self._accumulate_time()
            self._occupancy = occupancy
        for visit in rules.finished_visits:
            zone = next((zone for zone in self.config.zones if zone.name == visit.zone), None)
            if zone and visit.duration_seconds >= zone.occupied_after:
                row = self._get_row(self._get_series("zone", zone.name), self._last_frame_time)
                dwell_ms = round(visit.duration_seconds * 1000)
                row.update(visits=1, dwell=dwell_ms)
                row["max_dwell"] = max(row["max_dwell"], dwell_ms)
        if tracks := rules.finished_tracks:
            self._get_row(CAMERA_SERIES, self._last_frame_time)["tracks"] += len(tracks)
            track_id = self._last_track_id = max(self._last_track_id, self._last_frame_time)
            self._track_writes += build_track_writes(
                self._history_id, track_id, tracks, self._frame_size, self._clock_offset, self.settings.analytics
            )

    def _record_crossings(self, crossings: dict[str, dict[str, int]]) -> None:
        for line, counts in crossings.items():
            for direction, count in counts.items():
                if increment := count - self._crossings[line][direction]:
                    side = shape_index.OPPOSITE_SIDE[direction] if self._shapes["line"][line].reversed else direction
                    self._get_row(self._get_series("line", line), self._last_frame_time)[side] += increment
        self._crossings = crossings

    def _accumulate_time(self) -> None:
        """Add the time up to the last frame, during which the occupancy was constant, to each minute's counts."""
        while self._accumulated_until < self._last_frame_time:
            start = self._accumulated_until
            self._accumulated_until = min(self._last_frame_time, start - start % MINUTE_MS + MINUTE_MS)
            duration_ms = self._accumulated_until - start
            self._get_row(CAMERA_SERIES, start)["observed"] += duration_ms
            for line in self._crossings:
                self._get_row(self._get_series("line", line), start)["observed"] += duration_ms
            for zone, count in self._occupancy.items():
                row = self._get_row(self._get_series("zone", zone), start)
                row["observed"] += duration_ms
                if count:
                    row.update(presence=count * duration_ms, occupied=duration_ms)
                    row["max_occupancy"] = max(row["max_occupancy"], count)
