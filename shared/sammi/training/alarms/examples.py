"""Replays detector results through the rules, to collect training examples or to count alarms."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sammi.result import FrameResult
from sammi.rules import Event, Rules
from sammi.rules.stationary.candidate import Presence
from sammi.rules.stationary.features import get_features
from sammi.rules.stationary.lifecycle import CONFIRMATION_SECONDS
from sammi.tracking.frame_context import FrameContext
from sammi.training.alarms.clips import ABANDONED, REMOVED, SHORT_DELAY_SECONDS, TimedLabel

SAMPLE_INTERVAL_SECONDS = 1.0
MAX_SAMPLES = 60  # of one candidate
FALSE_ALARM_TYPES = {ABANDONED, REMOVED, "sammi.camera.tampered", "sammi.camera.moved"}


class Example(NamedTuple):
    """The features of one candidate, sampled while its delay had elapsed."""

    kind: str
    label_index: int | None  # of the label that it matches; None for a negative example
    samples: list[dict[str, float]]


def collect_examples(results: Iterable[FrameResult], labels: Sequence[TimedLabel]) -> list[Example]:
    """Return an example for each candidate that the alarm model would have had to decide."""
    # No candidate reaches this confidence, so the examples do not depend on the current model.
    rules = Rules(abandoned_after=SHORT_DELAY_SECONDS, min_confidence=1 - 1e-9)
    samples: dict[tuple[str, str, int | None], list[dict[str, float]]] = defaultdict(list)
    next_sample_time = 0.0
    for result in results:
        rules.update(result)
        if result.timestamp < next_sample_time:
            continue
        next_sample_time = result.timestamp + SAMPLE_INTERVAL_SECONDS
        frame = FrameContext(width=result.width, height=result.height, block_size=result.block_size)
        for candidate in rules.all_candidates:
            is_due = (
                candidate.unattended_seconds >= SHORT_DELAY_SECONDS
                and candidate.observed_seconds >= CONFIRMATION_SECONDS
            )
            if not is_due or candidate.presence is not Presence.VISIBLE or candidate.reason == "size":
                continue
            event_type = ABANDONED if candidate.kind == "left" else REMOVED
            matches = [label for label in labels if label.matches(event_type, candidate.box, result.timestamp)]
            label_index = next((labels.index(label) for label in matches if not label.is_optional), None)
            # A labelled object before or after its interval is neither a positive nor a negative example.
            if label_index is not None or not any(
                label.matches(label.type, candidate.box, label.start) for label in labels
            ):
                samples[candidate.subject, candidate.kind, label_index].append(get_features(candidate, frame))
    return [Example(kind, index, rows[:MAX_SAMPLES]) for (_, kind, index), rows in samples.items() if len(rows) > 1]


class AlarmMatches(NamedTuple):
    """The outcome of one clip. An optional label is neither found nor missed."""

    found: list[TimedLabel]
    missed: list[TimedLabel]
    false: list[Event]

    def count_outcomes(self) -> Counter[str]:
        """Return the length of each field, by its name."""
        return Counter({name: len(items) for name, items in self._asdict().items()})


def match_alarms(results: Iterable[FrameResult], labels: Sequence[TimedLabel], rules: Rules) -> AlarmMatches:
    """Pass `results` through `rules`, and pair the alarms with `labels`. Each label excuses one alarm."""
    events = (event for result in results for event in rules.update(result))
    alarms = [event for event in events if event.type in FALSE_ALARM_TYPES and event.phase == "start"]
    outcome = AlarmMatches([], [], alarms)
    for label in labels:
        matches = [alarm for alarm in alarms if alarm.box and label.matches(alarm.type, alarm.box, alarm.timestamp)]
        if matches:
            alarms.remove(matches[0])
        if not label.is_optional:
            (outcome.found if matches else outcome.missed).append(label)
    return outcome


def compute_f1(counts: Counter[str]) -> float:
    """Return the F1 of `AlarmMatches.count_outcomes`, or of a sum of them. It is 0 if nothing was found."""
    return 2 * counts["found"] / max(2 * counts["found"] + counts["missed"] + counts["false"], 1)
