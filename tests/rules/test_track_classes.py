"""Classes of tracks, and the lines and zones that are limited to some."""

import pytest

from sammi import ConfigError, Rules
from sammi.classification.interface import ClassScores
from testkit.result_builders import make_pedestrian, run_rules

GATE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
HALL = {"name": "hall", "polygon": [[0.2, 0], [0.8, 0], [0.8, 1], [0.2, 1]]}
PERSON = make_pedestrian((0, 60, 300), (7, 580, 300))
CAR = make_pedestrian((10, 120, 300), (14, 520, 300), size=(200, 80))


def list_labels(events):
    return [event.details["label"] for event in events if event.type == "sammi.line.crossed"]


def add_scores(actor, scores):
    return lambda time: [blob._replace(scores=scores) for blob in actor(time)]


def test_crossings_have_class_from_shape_and_learned_perspective():
    assert list_labels(run_rules(Rules(lines=[GATE]), [PERSON, CAR], 17)) == ["person", "vehicle"]


@pytest.mark.parametrize(
    ("scores", "label"), [(ClassScores(0, 1, 0, 0, 0), "person"), (ClassScores(0, 0, 1, 0, 0), "vehicle")]
)
def test_compact_track_without_scores_has_usual_class_of_view(scores, label):
    first, second = (make_pedestrian((start, 60, 300), (start + 5, 580, 300), size=(48, 48)) for start in (0, 9))
    assert list_labels(run_rules(Rules(lines=[GATE]), [add_scores(first, scores), second], 17)) == [label, label]


@pytest.mark.parametrize("label", ["person", "vehicle"])
def test_line_and_zone_with_one_class_ignore_other_tracks(label):
    rules = Rules(lines=[GATE | {"classes": [label]}], zones=[HALL | {"classes": [label]}])
    events = run_rules(rules, [PERSON, CAR], 18)
    assert list_labels(events) == [label]
    assert rules.line_counts == {"gate": {"left": 1, "right": 0}}
    (start,) = (event for event in events if event.type == "sammi.zone.occupied" and event.phase == "start")
    assert (start.timestamp < 10) == (label == "person")


@pytest.mark.parametrize("classes", [[], ["bicycle"]])
def test_empty_or_unknown_classes_raise_config_error(classes):
    with pytest.raises(ConfigError, match="classes"):
        Rules(lines=[GATE | {"classes": classes}])
