import pytest

from sammi import Rules
from sammi.result import ViewStatus
from testkit.result_builders import make_pedestrian, run_rules, summarize_events


def make_covered_view(*spans):
    return lambda time: ViewStatus("covered" if any(start <= time < end for start, end in spans) else None)


def test_tampered_starts_once_and_ends_on_recovery():
    events = run_rules(Rules(), [], 80, view=make_covered_view((5, 30), (31, 65)))
    assert summarize_events(events) == ["camera.tampered start", "camera.tampered end recovered"]
    assert [event.timestamp for event in events] == pytest.approx([10, 67], abs=0.3)
    assert (events[0].since, events[0].details) == (5, {"cause": "covered"})


def test_brief_obstructions_do_not_accumulate():
    assert run_rules(Rules(), [], 100, view=make_covered_view(*[(start, start + 1) for start in range(5, 95, 5)])) == []


def test_offline_starts_once_and_ends_on_next_frame():
    rules = Rules()
    run_rules(rules, [make_pedestrian((0, 20, 300), (8, 620, 300))], 4)
    events = (
        rules.offline(9, "connection refused") + rules.offline(20, "timed out") + run_rules(rules, [], 40, start=34)
    )
    assert summarize_events(events) == ["motion end view_lost", "camera.offline start", "camera.offline end recovered"]
    assert events[2].details == {"cause": "connection refused", "duration": 25}


def test_consecutive_relearns_emit_one_moved_event():
    events = run_rules(Rules(), [], 30, view=lambda time: ViewStatus(relearned="moved" if time in (5, 7, 10) else None))
    assert summarize_events(events) == ["camera.moved start", "camera.moved end relearned"]


def test_relearn_for_resize_emits_no_moved_event():
    assert run_rules(Rules(), [], 30, view=lambda time: ViewStatus(relearned="resized" if time == 5 else None)) == []
