import json
import runpy
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image

from sammi import Detector, read_frames
from sammi.evaluation.detectors import Detections
from sammi.evaluation.event_metrics import EventLabel, match_alarms
from sammi.evaluation.mask_metrics import ConfusionCounts, GroundTruth
from sammi.scene.components import find_components
from sammi.synthetic import Bag, Noise, Scene, make_stationary_path
from sammi_services.cli.main import main

ABANDONED = "sammi.object.abandoned"


def run_evaluate(capsys, *arguments):
    assert main(["evaluate", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@given(arrays(bool, (9, 11)))
def test_connected_components_match_opencv(grid):
    _, table = find_components(grid.view(np.uint8))
    actual = [[left, top, right - left, bottom - top, size] for left, top, right, bottom, size, _ in table.tolist()]
    assert sorted(actual) == sorted(cv2.connectedComponentsWithStats(grid.view(np.uint8))[2][1:].tolist())


def test_shadow_counts_as_background_and_unknown_is_excluded():
    ground_truth = GroundTruth(np.array([[255, 255, 255, 255, 0, 50, 85, 170]], np.uint8))
    counts = ConfusionCounts()
    counts.add(Detections([], lambda: np.array([[1, 1, 1, 0, 1, 1, 1, 1]], bool)), ground_truth)
    metrics = counts.compute_metrics()
    assert (metrics["precision"], metrics["recall"], metrics["f"]) == (3 / 5, 3 / 4, 6 / 9)
    assert metrics["tracking_suitability"] is None


def test_tracking_suitability_pairs_one_blob_with_each_object():
    mask = np.zeros((40, 100), np.uint8)
    mask[5:35, 5:20] = mask[5:35, 30:45] = 255
    mask[18:20, 5:20] = 170
    mask[:, 80:] = 85
    fragments, complete_box = [(5, 5, 15, 10), (5, 22, 15, 10)], (28, 4, 20, 30)
    spurious, outside = (60, 0, 8, 8), (90, 0, 8, 8)
    counts = ConfusionCounts()
    counts.add(Detections([*fragments, complete_box, spurious, outside], lambda: mask == 255), GroundTruth(mask))
    assert counts.compute_metrics()["tracking_suitability"] == 2 / 4


def test_all_methods_and_baselines_are_scored_on_all_sequences(dataset_directory, capsys):
    masks = run_evaluate(capsys, dataset_directory)["masks"]
    assert {"sammi", "mog2", "knn"} <= masks.keys()
    for scores in masks.values():
        hall, road = scores["sequences"]["hall"], scores["sequences"]["road"]
        assert scores["mean"]["f"] == pytest.approx((hall["f"] + road["f"]) / 2)
        assert min(hall["f"], road["f"]) > 0.4
        assert hall["fps"] > 0
    assert masks["mog2"]["mean"]["model_bytes"] > 10 * masks["sammi"]["mean"]["model_bytes"] > 0


def test_f_measure_matches_independent_scorer(reference, tmp_path, capsys):
    sequence = reference / "footage/masks/IBMtest2"
    detector = Detector(method="sammi", iterations=1)
    for number, frame in enumerate(read_frames(sequence / "input"), 1):
        Image.fromarray(detector.process(*frame).mask()).save(tmp_path / f"bin{number:06}.png")
    expected = runpy.run_path(str(reference / "tools/score.py"))["f_measure"](sequence, tmp_path)
    report = run_evaluate(capsys, sequence, "--method", "sammi:iterations=1")
    assert report["masks"]["sammi:iterations=1"]["mean"]["f"] == expected


def test_temporal_roi_applies_with_any_encoding_and_letter_case(dataset_directory, tmp_path, capsys):
    copy = shutil.copytree(dataset_directory / "hall", tmp_path / "hall")
    (copy / "temporalROI.txt").unlink()
    (copy / "TemporalROI.TXT").write_text("1 5\r\n", "utf-16")
    (copy / "groundtruth").rename(copy / "GroundTruth")
    assert run_evaluate(capsys, copy, "--method", "sammi")["masks"]["sammi"]["mean"]["recall"] is None
    assert main(["evaluate", str(copy), "--method", "sammi"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[2] == "-"


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda root: (root / "input/in000009.jpg").unlink(), "gt000009.png has no frame"),
        (lambda root: (root / "input/in000009.jpg").write_bytes(b"\xff\xd8junk"), "in000009.jpg"),
        (lambda root: (root / "groundtruth/gt000009.png").write_text("junk"), "gt000009.png cannot be read"),
        (
            lambda root: Image.new("L", (8, 8)).save(root / "groundtruth/gt000009.png"),
            "is 8×8, but its frame is 156×116",
        ),
        (lambda root: (root / "temporalROI.txt").write_text("900 999"), "no masks within temporalROI.txt"),
        (lambda root: shutil.rmtree(root / "groundtruth"), "contains no sequence"),
    ],
)
def test_corrupt_sequence_is_rejected_with_cause(dataset_directory, tmp_path, capsys, corrupt, cause):
    corrupt(shutil.copytree(dataset_directory / "hall", tmp_path / "hall"))
    assert main(["evaluate", str(tmp_path), "--method", "sammi"]) == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        ("magic", "no method 'magic'"),
        ("sammi:iterations=9", "iterations"),
        ("sammi:3", "NAME=VALUE"),
        ("knn:k=1", "no settings"),
    ],
)
def test_invalid_method_spec_is_rejected_with_cause(dataset_directory, capsys, method, cause):
    assert main(["evaluate", str(dataset_directory), "--method", method]) == 1
    assert cause in capsys.readouterr().err


def test_alarm_matches_one_label_by_type_frame_and_iou():
    box = (100, 100, 40, 40)
    alarms = [
        SimpleNamespace(type=event_type, frame=frame, box=alarm_box)
        for event_type, frame, alarm_box in [
            (ABANDONED, 15, (104, 96, 48, 48)),
            (ABANDONED, 16, box),
            (ABANDONED, 21, box),
            (ABANDONED, 15, (135, 100, 40, 40)),
            ("sammi.object.removed", 15, box),
        ]
    ]
    labels = [
        EventLabel(type=ABANDONED, box=box, frames=(10, 20)),
        EventLabel(type=ABANDONED, box=box, frames=(50, 60)),
    ]
    matches = match_alarms(labels, alarms)
    assert [alarm["frame"] for alarm in matches["found"]] == [16]
    assert [label["frames"] for label in matches["missed"]] == [(50, 60)]
    assert len(matches["false"]) == 4
    assert match_alarms([], []) == {"found": [], "missed": [], "false": []}


def test_events_are_scored_against_label_file(tmp_path, capsys):
    bag = Bag(make_stationary_path(0.5, 0.7, 4))
    scene = Scene([bag], [Noise()], duration=18, fps=5)
    (tmp_path / "bag.mjpeg").write_bytes(b"".join(jpeg for jpeg, _ in scene.iter_frames()))
    labels = tmp_path / "events.json"
    ground_truth = {"bag.mjpeg": [{"type": ABANDONED, "box": scene.get_box(bag, 9), "frames": [40, 90]}]}
    labels.write_text(json.dumps(ground_truth), "utf-8-sig")
    short_delay_method, long_delay_method = "sammi:abandoned_after=6", "sammi:abandoned_after=60"
    events = run_evaluate(capsys, labels, "--fps", 5, "--method", short_delay_method, "--method", long_delay_method)[
        "events"
    ]
    assert [events[short_delay_method]["total"][count] for count in ("found", "missed", "false")] == [1, 0, 0]
    assert events[long_delay_method]["total"]["missed"] == 1
    assert main(["evaluate", str(labels), "--fps", "5", "--method", long_delay_method]) == 0
    assert f"missed {ABANDONED} in frames 40 to 90" in capsys.readouterr().out
