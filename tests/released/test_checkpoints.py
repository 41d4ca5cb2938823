"""Every later release must restore the checkpoints that a release wrote, and resume from them.

The files are never rewritten. A release that changes a format adds a directory:

    python -m tests.released.test_checkpoints 0.3.0
"""

import sys
from pathlib import Path

import pytest

from sammi import Detector, Rules
from sammi.synthetic import Noise, Scene
from testkit.scenes import LEFT_BAG

RELEASES = sorted(path.parent.name for path in Path(__file__).parent.glob("*/refined.detector"))
METHODS = ("refined", "sammi", "zhu")
CHECKPOINT_SECONDS = 15  # scene time; the bag was dropped at 6 s, and its owner has left
SCENE = Scene(LEFT_BAG, [Noise()], duration=45, fps=5)


def write_checkpoints(directory):
    directory.mkdir()
    for method in METHODS:
        detector, rules = Detector(method=method), Rules(camera="hall")
        for result in detector.process_many(frame for frame in SCENE.iter_frames() if frame[1] < CHECKPOINT_SECONDS):
            rules.update(result)
        (directory / f"{method}.detector").write_bytes(detector.checkpoint())
        (directory / f"{method}.rules").write_bytes(rules.checkpoint())


@pytest.fixture(scope="module")
def remaining_frames():
    return [
        (SCENE.render_jpeg(timestamp), timestamp)
        for timestamp in SCENE.get_timestamps()
        if timestamp >= CHECKPOINT_SECONDS
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("release", RELEASES)
def test_released_checkpoint_restores_background_and_alarm_timer(release, method, remaining_frames):
    checkpoint_path = Path(__file__).parent / release / method
    detector = Detector.restore(checkpoint_path.with_suffix(".detector").read_bytes())
    rules = Rules.restore(checkpoint_path.with_suffix(".rules").read_bytes())
    assert (detector.settings.method, rules.camera) == (method, "hall")

    results = detector.process_many(remaining_frames)
    alarms = [event for result in results for event in rules.update(result) if event.type == "sammi.object.abandoned"]
    assert results[0].frame == 5 * CHECKPOINT_SECONDS + 1
    assert results[0].ages.max() == pytest.approx(CHECKPOINT_SECONDS)
    assert [alarm.timestamp for alarm in alarms] == ([] if method == "zhu" else [pytest.approx(38, abs=2)])


if __name__ == "__main__":
    write_checkpoints(Path(__file__).parent / sys.argv[1])
