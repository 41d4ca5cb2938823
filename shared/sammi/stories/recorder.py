"""Follows a camera's tracks and stationary candidates, and builds each alarm's story."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from sammi.result import Box, FrameResult
from sammi.rules import Event, Rules
from sammi.rules.stationary.candidate import Presence
from sammi.stories import inference
from sammi.stories.story import Action, Path, Role, Sample, Step, Story
from sammi.stories.track_log import TrackLog

SAMPLE_INTERVAL_SECONDS = 0.25  # shorter gives smoother paths and larger checkpoints
FOLLOW_SECONDS = 60.0  # after an event, for which the people in its story are followed
REBUILD_INTERVAL_SECONDS = 2.0  # of a story whose people are followed
MAX_OWNER_IDS = 16  # of one candidate
MAX_MOVEMENTS = 9  # departures and returns in one story; the last are kept
MAX_COLLECTION_SECONDS = 12.0  # before an alarm's end, within which the object was taken
VISIBILITY_MARGIN_SECONDS = 1.5  # before an object was last visible, from which its taker may have been at it

# By event type: the role of its track, and the action at its `since`.
CAUSES: dict[str, tuple[Role, Action]] = {
    "sammi.object.abandoned": ("owner", "put_down"),
    "sammi.object.removed": ("taker", "taken"),
    "sammi.vehicle.stopped": ("subject", "stopped"),
    "sammi.person.down": ("subject", "lay_down"),
    "sammi.zone.loitering": ("subject", "entered"),
    "sammi.zone.intrusion": ("subject", "entered"),
}


@dataclass(slots=True)
class _Episode:
    """What happened at one box, from which a story's steps are derived. Times are the frames' timestamps."""

    role: Role
    action: Action
    box: Box
    since: float
    track_ids: list[int] = field(default_factory=list)  # of those who may have done it, in order of association
    departure_ids: list[int] = field(default_factory=list)  # those of them that the rules now regard as its owners
    visible_at: float = 0.0  # when the object was last visible
    event_at: float | None = None  # set from an event until its tracks are no longer followed
    departure_time: float | None = None  # retained from the completed part
    step_count: int = 0  # of the story that was last returned
    story: dict[str, Any] | None = None  # the completed part, once an alarm has started


_EPISODE_FIELDS = [episode_field.name for episode_field in fields(_Episode)]


class StoryRecorder:
    """Reads no clock, so equal calls return equal stories. `state` is an earlier result of `get_state`."""

    def __init__(self, state: Any = None) -> None:
        state = state or {"tracks": (), "episodes": {}, "sampled_at": None, "frame_size": (0, 0)}
        self._log, self._sampled_at = TrackLog(state["tracks"]), state["sampled_at"]
        self._frame_size: inference.Size = tuple(state["frame_size"])
        self._episodes = {
            subject: _Episode(**values | {"box": tuple(values["box"])}) for subject, values in state["episodes"].items()
        }

    def get_state(self) -> Any:
        """Return plain data for a checkpoint."""
        episodes = {
            subject: {name: getattr(episode, name) for name in _EPISODE_FIELDS}
            for subject, episode in self._episodes.items()
        }
        return {
            "tracks": self._log.get_state(),
            "episodes": episodes,
            "sampled_at": self._sampled_at,
            "frame_size": self._frame_size,
        }

    def update(self, result: FrameResult, rules: Rules, events: Sequence[Event]) -> list[Story]:
        """Call it after each `rules.update`, with its `events`. Returns the stories that began or changed."""
        timestamp = result.timestamp
        if not events and self._sampled_at is not None and 0 <= timestamp - self._sampled_at < SAMPLE_INTERVAL_SECONDS:
            return []
        is_rebuild_due = timestamp // REBUILD_INTERVAL_SECONDS != (self._sampled_at or 0) // REBUILD_INTERVAL_SECONDS
        self._sampled_at, self._frame_size = timestamp, (result.width, result.height)
        tracks = rules.tracks
        if not (tracks or events or self._episodes or self._log.samples or rules.all_candidates):
            return []
        self._log.record_tracks(tracks)
        live_ids = {track.id for track in tracks}
        self._observe_candidates(timestamp, rules)
        changed_subjects = [event.subject for event in events if self._apply_event(event, timestamp, rules, live_ids)]
        stories, candidate_subjects = [], {candidate.subject for candidate in rules.all_candidates}
        for subject, episode in list(self._episodes.items()):
            if episode.event_at is not None:
                is_complete = timestamp - episode.event_at >= FOLLOW_SECONDS or live_ids.isdisjoint(episode.track_ids)
                if is_complete or is_rebuild_due or subject in changed_subjects:
                    story = self._build_story(episode, rules.clock_offset, live_ids, is_complete)
                    if is_complete or len(story.steps) != episode.step_count:
                        episode.step_count = len(story.steps)
                        stories.append(story)
            if (
                episode.event_at is None
                and not rules.is_open(subject)
                and (episode.story or subject not in candidate_subjects)
            ):
                del self._episodes[subject]
        self._log.delete_expired(timestamp, {key for episode in self._episodes.values() for key in episode.track_ids})
        return stories

    def flush(self, rules: Rules) -> list[Story]:
        """Return the stories whose tracks are still followed, as at the end of a recording."""
        live_ids = {track.id for track in rules.tracks}
        episodes = (episode for episode in self._episodes.values() if episode.event_at is not None)
        return [self._build_story(episode, rules.clock_offset, live_ids, True) for episode in episodes]

    def is_following(self, subject: str) -> bool:
        """Return whether `subject` is a candidate, or has a story that may still change."""
        return subject in self._episodes

    def find_departure_time(self, subject: str) -> float | None:
        """Return the timestamp at which the owner or taker of a candidate last left it, or None."""
        if not (episode := self._episodes.get(subject)):
            return None
        departure_times = [step.timestamp for step in self._list_movements(episode) if step.action == "left"]
        return max(departure_times, default=episode.departure_time)

    def _observe_candidates(self, timestamp: float, rules: Rules) -> None:
        for candidate in rules.all_candidates:
            role, action = CAUSES[f"sammi.{candidate.event_type}"]
            if not (episode := self._episodes.get(candidate.subject)):
                if not (candidate.is_pending or rules.is_open(candidate.subject)):
                    continue
                episode = self._episodes[candidate.subject] = _Episode(role, action, candidate.box, candidate.since)
            if candidate.presence is Presence.VISIBLE:
                episode.visible_at = timestamp
            if not episode.story:
                episode.role, episode.action, episode.box, episode.since = role, action, candidate.box, candidate.since
                episode.departure_ids = list(candidate.owners.track_ids)
                track_ids = list(
                    dict.fromkeys(filter(None, [candidate.track, *episode.track_ids, *episode.departure_ids]))
                )
                del track_ids[1 : 1 + max(len(track_ids) - MAX_OWNER_IDS, 0)]
                episode.track_ids = track_ids

    def _apply_event(self, event: Event, timestamp: float, rules: Rules, live_ids: Collection[int]) -> bool:
        """Start following an alarm's cause or an object's collection. Return whether `event` is one of them."""
        if event.type not in CAUSES or not event.box:
            return False
        previous = self._episodes.get(event.subject)
        story = Story(event.camera, event.subject, event.type, event.width, event.height, event.box)
        if event.phase == "start":
            episode = previous or _Episode(*CAUSES[event.type], event.box, event.since - rules.clock_offset)
            if not episode.track_ids and event.details.get("track"):
                episode.track_ids = [event.details["track"]]
            story.steps.append(Step(event.timestamp, "alarm"))
        elif event.reason == "collected":
            if previous and previous.story:
                is_followed = previous.event_at is not None
                story = (
                    self._build_story(previous, rules.clock_offset, live_ids, True)
                    if is_followed
                    else Story.from_dict(previous.story)
                )
            visible_at = previous.visible_at if previous else 0.0
            start = max(visible_at - VISIBILITY_MARGIN_SECONDS, timestamp - MAX_COLLECTION_SECONDS)
            track_id, since = inference.find_taker(
                self._get_tracks(self._log.samples), event.box, start, timestamp
            ) or (None, None)
            since = since or (visible_at if visible_at > start else timestamp)
            episode = _Episode("taker", "taken", event.box, since, [track_id] if track_id else [])
            # A taker who is the owner is described once, from the collection on.
            story.steps = [
                step for step in story.steps if step.timestamp <= since + rules.clock_offset or not step.role
            ]
        else:
            return False
        episode.event_at, episode.story = timestamp, story.to_dict()
        self._episodes[event.subject] = episode
        return True

    def _list_movements(self, episode: _Episode) -> list[Step]:
        if episode.role == "subject":
            return []
        tracks = self._get_tracks([*episode.departure_ids, *episode.track_ids])
        paths = (Path(episode.role, track_id, samples) for track_id, samples in tracks.items())
        movements = (inference.list_movements(path, episode.box, episode.since, self._frame_size) for path in paths)
        return next(filter(None, movements), [])

    def _get_tracks(self, track_ids: Iterable[int]) -> dict[int, list[Sample]]:
        samples = self._log.samples
        return {
            track_id: inference.remove_fragments(samples[track_id]) for track_id in track_ids if track_id in samples
        }

    def _build_story(
        self, episode: _Episode, clock_offset: float, live_ids: Collection[int], is_complete: bool
    ) -> Story:
        """Return the completed part with the episode's steps. With `is_complete`, that becomes the completed part."""
        assert episode.story
        story, tracks, role = Story.from_dict(episode.story), self._get_tracks(episode.track_ids), episode.role
        movements = self._list_movements(episode)[-MAX_MOVEMENTS:]
        departure_id = movements[0].track if movements else None
        preferred_ids = sorted(tracks, key=lambda track_id: track_id != departure_id)
        arrival_id = inference.find_arrival(tracks, preferred_ids, episode.box, episode.since)
        actor_id = arrival_id or departure_id or next(iter(tracks), None)
        is_known = any(path.track == actor_id for path in story.paths)
        steps = [Step(episode.since, episode.action, role, actor_id), *movements]
        if (
            actor_id
            and not is_known
            and (arrival_id or departure_id or role == "subject")
            and tracks[actor_id][0][0] < episode.since
        ):
            steps.insert(0, Step(tracks[actor_id][0].timestamp, "appeared", role, actor_id))
        for track_id in dict.fromkeys(filter(None, (actor_id, departure_id))):
            samples = tracks[track_id]
            if track_id != (departure_id or actor_id):  # another track continues this person
                samples = [sample for sample in samples if sample.timestamp <= movements[0].timestamp] or samples[:1]
            elif track_id not in live_ids and (departure_id or episode.action == "entered"):
                steps.append(inference.describe_end(Path(role, track_id, samples), self._frame_size))
            story.paths.append(Path(role, track_id, [Sample(time + clock_offset, box) for time, box in samples]))
        story.steps += [step._replace(timestamp=step.timestamp + clock_offset) for step in steps]
        story.steps.sort(key=lambda step: step.timestamp)
        if is_complete:
            episode.departure_time = self.find_departure_time(story.subject)
            episode.story, episode.event_at, episode.track_ids, episode.departure_ids = story.to_dict(), None, [], []
        return story
