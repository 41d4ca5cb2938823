import pytest
import yaml

from sammi import ConfigError
from sammi.config.rules import RuleSettings

TRIANGLE = [[0, 0], [1, 0], [1, 1]]
ZONE = {"name": "door", "polygon": TRIANGLE}
LINE = {"name": "gate", "from": [0, 0], "to": [1, 1]}


@pytest.mark.parametrize(
    ("yaml_value", "expected"),
    [("18:30", "18:30"), ("'18:30'", "18:30"), ("08:00", "08:00"), ("8:05", "08:05"), ("9", "09:00")],
)
def test_schedule_time_is_normalized_from_yaml_string_or_integer(yaml_value, expected):
    settings = RuleSettings.from_settings(**yaml.safe_load(f"schedules: [{{from: {yaml_value}, days: [Monday, TUE]}}]"))
    assert (settings.schedules[0].start, settings.schedules[0].days) == (expected, ("mon", "tue"))


def test_settings_round_trip_through_json():
    settings = RuleSettings.from_settings(
        zones=[ZONE], lines=[LINE], schedules=[{"names": ["gate"], "to": "06:00"}], snoozed_until="2027-01-04 10:00"
    )
    assert RuleSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"abandoned_after": 0}, "abandoned_after"),
        ({"ignore": [[[0, 0], [640, 0], [640, 480]]]}, "less than or equal to 1"),
        ({"ignore": [[[0, 0], [0.5, 0.5], [1, 1]]]}, "collinear"),
        ({"ignore": [TRIANGLE * 86]}, "at most 256"),
        ({"zones": [ZONE, ZONE]}, "two zones are named 'door'"),
        ({"zones": [ZONE | {"name": str(number)} for number in range(64)], "lines": [LINE]}, "at most 64"),
        ({"lines": [LINE | {"to": [0, 0]}]}, "same point"),
        ({"schedules": [{"names": ["dor"]}], "zones": [ZONE]}, "names 'dor'"),
        ({"schedules": [{"from": "6 pm"}]}, "24-hour clock"),
        ({"schedules": [{"days": ["t"]}]}, "'mon'"),
        ({"timezone": "Mars/Olympus"}, "IANA"),
        ({"timezone": "../etc"}, "IANA"),
        ({"disabled": ["abandoned"]}, "object.abandoned"),
        ({"min_object_size": 0.5}, "less than max_object_size"),
    ],
)
def test_invalid_setting_error_names_cause(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        RuleSettings.from_settings(**settings)
