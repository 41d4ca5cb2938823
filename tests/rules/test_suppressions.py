"""Suppression by appearance and region, from JPEG frames to events."""

import io

import numpy as np
import pytest
from PIL import Image

from sammi import Detector, FrameResult, Rules
from sammi.config.rules import RuleSettings
from sammi.config.suppression import Suppression
from testkit.result_builders import make_object, run_rules

WIDTH, HEIGHT, FPS = 256, 192, 2
SETTINGS = {"abandoned_after": 6, "min_confidence": 0.02, "disabled": ["motion", "object.removed"]}
RED, BLUE = (150, 20, 20), (20, 30, 150)


def generate_results(object_colour, left=98, gain=1.0):
    """Yield the unpacked results of a floor on which an object appears after 10 s."""
    detector, random = Detector(), np.random.default_rng(1)
    for index in range(30 * FPS):
        pixels = random.normal(170, 2, (HEIGHT, WIDTH, 1)).repeat(3, axis=2)
        pixels[::16] -= 40
        if index >= 10 * FPS:
            pixels[96:128, left : left + 36] = object_colour
        Image.fromarray((pixels * gain).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=85)
        yield FrameResult.unpack(detector.process(file.getvalue(), index / FPS).pack())


def get_start_times(rules, results):
    return [event.timestamp for result in results for event in rules.update(result) if event.phase == "start"]


@pytest.fixture(scope="module")
def suppression():
    rules = Rules(**SETTINGS)
    assert get_start_times(rules, generate_results(RED))
    (candidate,) = rules.candidates
    return Suppression(
        id=candidate.subject,
        event_type="object.abandoned",
        region=np.divide(candidate.box, (WIDTH, HEIGHT) * 2).tolist(),
        appearance=candidate.appearance.hex(),
        expires_at=1000,
    )


@pytest.mark.parametrize(("left", "gain"), [(98, 1.0), (102, 1.0), (98, 0.6)])
def test_same_object_is_suppressed_when_shifted_or_darker(suppression, left, gain):
    rules = Rules(**SETTINGS, suppressions=[suppression])
    assert get_start_times(rules, generate_results(RED, left, gain)) == []
    assert [candidate.reason for candidate in rules.candidates] == ["false_alarm"]


@pytest.mark.parametrize("other", [(BLUE, 98), ((40, 40, 40), 98), (RED, 180)])
def test_other_object_or_other_region_is_reported(suppression, other):
    assert len(get_start_times(Rules(**SETTINGS, suppressions=[suppression]), generate_results(*other))) == 1


def test_object_that_replaces_suppressed_object_is_reported(suppression):
    box, appearance = (240, 240, 100, 80), bytes.fromhex(suppression.appearance)  # the region in a 640×480 frame
    actors = [make_object(box, 5, 40, appearance=appearance), make_object(box, 41, appearance=appearance[::-1])]
    (event,) = run_rules(Rules(**SETTINGS, suppressions=[suppression]), actors, 55, fps=FPS)
    assert event.timestamp > 41


@pytest.mark.parametrize(("changed_at", "adjacent_area"), [(18, 4000), (30, 0)])
def test_suppression_holds_when_passer_by_or_light_changes_appearance(suppression, changed_at, adjacent_area):
    box, appearance = (240, 240, 100, 80), bytes.fromhex(suppression.appearance)
    changed = make_object(box, 5, appearance=appearance[::-1], adjacent_area=adjacent_area)
    actors = [make_object(box, 5, changed_at, appearance=appearance), lambda time: changed(time) * (time >= changed_at)]
    rules = Rules(**SETTINGS, suppressions=[suppression])
    assert run_rules(rules, actors, 40, fps=FPS) == []
    assert [candidate.reason for candidate in rules.candidates] == ["false_alarm"]


def test_suppressed_object_is_reported_at_expiry(suppression):
    rules = Rules(**SETTINGS, suppressions=[suppression.model_copy(update={"expires_at": 25})])
    assert get_start_times(rules, generate_results(RED)) == [25]


def test_suppressed_object_is_reported_after_restore_without_suppression(suppression):
    rules, results = Rules(**SETTINGS, suppressions=[suppression]), list(generate_results(RED))
    assert get_start_times(rules, results[:50]) == []
    restored = Rules.restore(rules.checkpoint())
    assert get_start_times(restored, results[50:54]) == []
    restored.configure(RuleSettings(**SETTINGS), results[53].timestamp)
    assert get_start_times(restored, results[54:]) == [27]
