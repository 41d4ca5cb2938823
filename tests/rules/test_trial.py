"""Comparing current and proposed settings on the same results."""

from datetime import datetime

import pytest

from sammi.config.rules import RuleSettings
from sammi.tuning.trial import Trial
from testkit.processor_harness import make_drop_actors
from testkit.result_builders import generate_results

FLOOR = {"name": "floor", "polygon": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]}


def run_trial(current, proposed):
    trial = Trial(RuleSettings(**current), RuleSettings(**proposed))
    for result in generate_results(make_drop_actors(5, 30), 45, fps=5):
        trial.update(result, clock_offset=1000)
    return trial.build_report()


def test_shorter_delay_adds_alarm_and_says_why_it_was_absent():
    report = run_trial({}, {"zones": [FLOOR | {"abandoned_after": 10}]})
    (alarm,) = report.alarms
    assert (alarm.outcome, alarm.zone, alarm.current_time) == ("added", "floor", None)
    assert alarm.summary == "Not reported yet: 20 s of its 30 s delay remain."
    assert (report.frames, report.since) == (225, "1970-01-01T00:16:40.000Z")
    assert report.counts["sammi.zone.occupied"].current == 0 < report.counts["sammi.zone.occupied"].proposed


def test_stricter_setting_removes_alarm_even_if_camera_is_snoozed():
    current = {"abandoned_after": 10, "snoozed_until": "2100-01-01"}
    (alarm,) = run_trial(current, current | {"min_object_size": 0.01}).alarms
    assert (alarm.outcome, alarm.summary) == ("removed", "Not reported: it covers less than 1% of the frame.")


def test_alarm_at_another_time_is_retained():
    (alarm,) = run_trial({"abandoned_after": 5}, {"abandoned_after": 20}).alarms
    delay = datetime.fromisoformat(alarm.proposed_time) - datetime.fromisoformat(alarm.current_time)
    assert (alarm.outcome, delay.total_seconds()) == ("retained", pytest.approx(15, abs=0.3))
