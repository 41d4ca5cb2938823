"""`sammi evaluate` on labelled tracks."""

import json

import pytest

from sammi.errors import SourceError
from sammi.evaluation.crossing_metrics import DEFAULT_LINES, Crossing, find_passages, match_crossings
from sammi.evaluation.track_dataset import TrackSequence, find_track_sequences, read_track_labels
from sammi.evaluation.track_metrics import TrackingRun, measure_run, summarize_measurements
from sammi.synthetic import Noise, Pedestrian, Scene
from sammi_services.cli.main import main

SIZE = (100, 100)
MIDDLE_LINE = [line for line in DEFAULT_LINES if line.name == "x50"]


def make_boxes(*xs):
    return {frame: {7: (x - 5, 70, 10, 20)} for frame, x in enumerate(xs, 1)}


def write_labels(path, boxes):
    rows = [(frame, track_id, *box) for frame, tracks in boxes.items() for track_id, box in tracks.items()]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("xs", "reported", "expected"),
    [
        ((40, 50, 60), [("right", 3)], (1, 0, 0)),
        ((40, 50, 60), [("left", 3)], (0, 1, 1)),
        ((40, 50, 60), [("right", 14)], (0, 1, 1)),
        ((40, 50, 60), [("right", 2), ("right", 3)], (1, 0, 1)),
        ((40, 51, 40), [("right", 2), ("left", 3)], (0, 0, 0)),
        ((40, 45, 40), [("right", 2)], (0, 0, 1)),
    ],
)
def test_crossing_matches_by_direction_and_time(xs, reported, expected):
    crossings = [Crossing("x50", direction, frame) for direction, frame in reported]
    counts = match_crossings(find_passages(make_boxes(*xs), SIZE, MIDDLE_LINE), crossings, fps=10)
    assert (counts["found"], counts["missed"], counts["false"]) == expected


def test_identity_switch_at_half_time_halves_idf1(tmp_path):
    labels = make_boxes(10, 12, 14, 16)
    write_labels(tmp_path / "a.gt.txt", labels)
    boxes = {frame: {1 if frame <= 2 else 2: tracks[7]} for frame, tracks in labels.items()}
    run = TrackingRun(size=SIZE, fps=10, boxes=boxes, occupancy={1: [1], 2: [1], 3: [2], 4: [1]})
    scores = summarize_measurements([measure_run(run, TrackSequence("a", tmp_path, tmp_path / "a.gt.txt"))])
    assert (scores["idf1"], scores["hota"], scores["occupancy_error"]) == pytest.approx((0.5, 0.5**0.5, 0.25))


def test_row_with_flag_0_is_ignored(tmp_path):
    (path := tmp_path / "gt.txt").write_text("1,1,0,0,5,5,1,1,1\n\n1,2,0,0,5,5,0,7,1\n")
    assert read_track_labels(path) == {1: {1: (0, 0, 5, 5)}}


@pytest.mark.parametrize("row", ["frame,id,x,y,w,h", "1,1,0,0,5", "0,1,0,0,5,5", "1,1,nan,0,5,5"])
def test_invalid_row_raises_source_error_with_line_number(tmp_path, row):
    (path := tmp_path / "gt.txt").write_text(f"1,1,0,0,5,5\n{row}\n")
    with pytest.raises(SourceError, match="line 2"):
        read_track_labels(path)


def test_labels_without_video_raise_source_error(tmp_path):
    (tmp_path / "hall.gt.txt").touch()
    with pytest.raises(SourceError, match="no video named hall"):
        find_track_sequences(tmp_path)


def test_command_scores_motchallenge_directory(tmp_path, capsys):
    person = Pedestrian([(1, -0.1, 0.9), (7, 1.1, 0.9)], height=0.4)
    scene, directory, boxes = Scene([person], [Noise()], duration=8, fps=5), tmp_path / "hall", {}
    (directory / "img1").mkdir(parents=True)
    (directory / "gt").mkdir()
    (directory / "seqinfo.ini").write_text("[Sequence]\nframeRate=5\n")
    for number, (jpeg, time) in enumerate(scene.iter_frames(), 1):
        (directory / "img1" / f"{number:06}.jpg").write_bytes(jpeg)
        boxes[number] = {1: scene.get_box(person, time)} if 1.5 < time < 6.5 else {}
    write_labels(directory / "gt" / "gt.txt", boxes)
    assert main(["evaluate", str(tmp_path), "--method", "refined", "--json", str(tmp_path / "scores.json")]) == 0
    assert "HOTA" in capsys.readouterr().out
    scores = json.loads((tmp_path / "scores.json").read_text())["tracks"]["refined"]["sequences"]["hall"]
    assert (scores["found"], scores["missed"], scores["false"]) == (3, 0, 0)
    assert scores["idf1"] > 0.7 and scores["occupancy_error"] < 0.3
