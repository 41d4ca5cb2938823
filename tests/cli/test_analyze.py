import json
import os
import signal
import threading
import time

import av
import numpy as np
import pytest
from PIL import Image

from sammi import Detector, Rules, read_frames
from sammi.synthetic import Bag, Pedestrian, Scene, make_drop_path
from sammi_services.cli.main import main
from testkit.fake_sources import JPEG_A, MULTIPART_HEADERS, encode_part, encode_parts, run_fake_server
from testkit.polling import wait_until


@pytest.fixture(scope="module")
def abandoned_bag_frames():
    owner = Pedestrian([(2, -0.1, 0.75), (6, 0.5, 0.75), (8, 0.5, 0.75), (12, 1.1, 0.75)])
    scene = Scene([owner, Bag(make_drop_path(owner, 7))], duration=26, size=(320, 240))
    return [jpeg for jpeg, _ in scene.iter_frames(fps=5)]


@pytest.fixture
def clip(tmp_path, abandoned_bag_frames):
    (path := tmp_path / "lobby.mjpeg").write_bytes(encode_parts(frames=abandoned_bag_frames))
    return path


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def analyze(output_directory):
    return lambda *args: main(["analyze", *map(str, args), "--out", str(output_directory)])


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_story_is_reported_and_video_is_annotated(analyze, clip, output_directory):
    assert analyze(clip, "--fps", 5, "--abandoned-after", 8, "--video") == 0
    [story], [alarm] = read_json_lines(output_directory / "stories.jsonl"), read_start_events(output_directory)
    assert story["subject"] == alarm["subject"]
    assert [step["action"] for step in story["steps"]] == ["appeared", "put_down", "left", "exited", "alarm"]
    report = (output_directory / "report.html").read_text()
    assert "The owner walked off" in report and report.count("<figure>") == 3
    with av.open(output_directory / "annotated.mp4") as video:
        frames = list(video.decode(video=0))
    assert frames[-1].time == pytest.approx(25.8)
    x, y, _, height = alarm["data"]["box"]
    redness = [
        red - green for red, green, _ in (frames[index].to_image().getpixel((x, y + height // 2)) for index in (0, -1))
    ]
    assert redness[1] > redness[0] + 25

    assert analyze(clip, "--duration", 1) == 0
    assert not (output_directory / "annotated.mp4").exists()


def read_start_events(output_directory, event_type="sammi.object.abandoned"):
    return [
        event
        for event in read_json_lines(output_directory / "events.jsonl")
        if (event["type"], event["data"]["phase"]) == (event_type, "start")
    ]


@pytest.mark.parametrize(
    ("delay", "expected"), [(5, (True, "reported", None)), (60, (False, "waiting", "abandoned_after"))]
)
def test_candidates_file_gives_states_and_reason(analyze, clip, output_directory, delay, expected):
    assert analyze(clip, "--fps", 5, "--abandoned-after", delay) == 0
    bag = max(read_json_lines(output_directory / "candidates.jsonl"), key=lambda line: line["confidence"])
    assert (bag["reported"], bag["reason"], bag["setting"]) == expected
    assert (bag["label"], bag["states"][-1]["ownership"]) == ("object", "departed")
    assert bag["states"][0]["lifecycle"] == "tentative"


def test_output_files_match_library_results(analyze, clip, output_directory, capsys):
    assert analyze(clip, "--fps", 5, "--abandoned-after", 5, "--masks") == 0
    detector, rules = Detector(), Rules(abandoned_after=5)
    results = detector.process_many(read_frames(clip, fps=5))
    events = [event for result in results for event in rules.update(result)]
    events += rules.close(results[-1].timestamp, "source_ended")
    assert read_json_lines(output_directory / "events.jsonl") == [event.to_dict() for event in events]
    assert [
        [tuple(blob["box"]) for blob in line["blobs"]] for line in read_json_lines(output_directory / "frames.jsonl")
    ] == [[blob.box for blob in result.blobs] for result in results]
    assert np.array_equal(Image.open(output_directory / "masks/bin000030.png"), results[29].mask() * 255)
    assert len(read_start_events(output_directory)) == 1
    assert "Abandoned object (frame" in capsys.readouterr().out
    assert "Abandoned object" in (output_directory / "report.html").read_text()


def test_invalid_frames_are_reported_and_keep_frame_numbers(
    analyze, abandoned_bag_frames, tmp_path, output_directory, capsys
):
    (directory := tmp_path / "input").mkdir()
    for number, jpeg in enumerate(abandoned_bag_frames, 1):
        (directory / f"in{number}.jpg").write_bytes({2: jpeg[:2000], 4: b"<html>"}.get(number, jpeg))
    (output_directory / "masks").mkdir(parents=True)
    for existing_name in ("bin000002.png", "mine.png"):
        (output_directory / "masks" / existing_name).touch()
    assert analyze(directory, "--fps", 5, "--masks", "--abandoned-after", 5) == 0
    frames = read_json_lines(output_directory / "frames.jsonl")
    assert [line["frame"] for line in frames] == list(range(1, len(abandoned_bag_frames) + 1))
    assert [line["file"] for line in frames if "error" in line] == ["in2.jpg", "in4.jpg"]
    masks = sorted(path.stem for path in (output_directory / "masks").iterdir())
    assert [*masks[:3], masks[-1]] == ["bin000001", "bin000003", "bin000005", "mine"]
    bag = read_start_events(output_directory)[0]
    assert bag["time"] == f"1970-01-01T00:00:{(bag['data']['frame'] - 1) / 5:06.3f}Z"
    assert "Skipped frame 2 (in2.jpg): the frame is truncated" in capsys.readouterr().err


def test_frame_without_end_marker_is_accepted_only_if_complete(analyze, tmp_path, output_directory):
    (path := tmp_path / "a.mjpeg").write_bytes(
        encode_part(JPEG_A[:-2]) + encode_part(JPEG_A[:-12], length=len(JPEG_A)) + encode_part(JPEG_A)
    )
    assert analyze(path) == 0
    assert ["error" in line for line in read_json_lines(output_directory / "frames.jsonl")] == [False, True, False]


def test_options_override_selected_camera_config(analyze, clip, tmp_path, output_directory, capsys):
    (config := tmp_path / "site.yaml").write_text(
        "defaults: {abandoned_after: 5, timezone: Asia/Tokyo}\n"
        "cameras:\n"
        "- {id: lobby, url: 'http://me:${NOT_SET}@cam/', schedules: [{from: 22:00, to: 06:00}]}\n"
        "- {id: yard, abandoned_after: 500}\n"
    )
    common_arguments = clip, "--fps", 5, "--config", config
    assert analyze(*common_arguments) == 0
    assert read_start_events(output_directory)[0]["source"] == "/cameras/lobby"  # by the file's name
    assert "Schedules and snoozing were not applied" in capsys.readouterr().err
    assert (analyze(*common_arguments, "--start", "2027-01-04 12:00"), read_start_events(output_directory)) == (0, [])
    assert analyze(*common_arguments, "--start", "2027-01-04 23:00") == 0
    assert read_start_events(output_directory)[0]["time"].startswith("2027-01-04T14:00:")
    assert (analyze(*common_arguments, "--camera", "yard"), read_start_events(output_directory)) == (0, [])
    assert (
        analyze(*common_arguments, "--camera", "yard", "--set", "abandoned_after=5", "--set", "disabled=[motion]") == 0
    )
    assert {event["type"] for event in read_json_lines(output_directory / "events.jsonl")} == {"sammi.object.abandoned"}
    assert analyze(*common_arguments, "--camera", "hall") == 1
    assert "--camera: lobby, yard" in capsys.readouterr().err


def test_duration_and_max_fps_keep_source_frame_numbers(analyze, clip, output_directory):
    assert analyze(clip, "--fps", 5, "--duration", 3, "--set", "max_fps=1") == 0
    assert [line["frame"] for line in read_json_lines(output_directory / "frames.jsonl")] == [1, 4, 9, 14]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["missing.mjpeg"], "missing.mjpeg: no such file"),
        ([__file__], "no frames found"),
        (["ftp://me:hunter2@cam/"], "must start with http://"),
        ([], "give a SOURCE"),
        ([__file__, "--set", "abandond_after=5"], "did you mean `abandoned_after`"),
        ([__file__, "--abandoned-after", "5s"], "abandoned_after: expected a number"),
        ([__file__, "--method", "mog"], "method: Input should be"),
        ([__file__, "--method", "zhu", "--abandoned-after", 30], "cannot find abandoned"),
    ],
)
def test_invalid_arguments_are_explained_and_keep_existing_output(analyze, output_directory, capsys, args, message):
    output_directory.mkdir()
    (output_directory / "events.jsonl").write_text("earlier")
    assert analyze(*args) == 1
    assert message in (error_output := capsys.readouterr().err)
    assert "hunter2" not in error_output
    assert (output_directory / "events.jsonl").read_text() == "earlier"


def stream_endless_frames(_):
    yield MULTIPART_HEADERS
    for _ in range(6000):
        time.sleep(0.01)
        yield encode_part(JPEG_A)


def is_output_complete(output_directory):
    frames = [line["frame"] for line in read_json_lines(output_directory / "frames.jsonl")]
    return frames == list(range(1, len(frames) + 1)) and (output_directory / "report.html").read_text().endswith(
        "</html>"
    )


def test_live_run_ends_after_duration_and_leaks_no_password(analyze, output_directory, capsys):
    with run_fake_server(stream_endless_frames) as camera:
        assert analyze(camera.url.replace("//", "//me:hunter2@") + "?token=hunter2", "--duration", 0.3) == 0
    assert is_output_complete(output_directory)
    assert "hunter2" not in "".join([*capsys.readouterr(), *(path.read_text() for path in output_directory.iterdir())])


def test_sigint_ends_live_run_with_complete_output(analyze, output_directory):
    def send_sigint():
        wait_until((output_directory / "frames.jsonl").exists)
        os.kill(os.getpid(), signal.SIGINT)

    with run_fake_server(MULTIPART_HEADERS + encode_parts(), keep_open=True) as camera:
        threading.Thread(target=send_sigint, daemon=True).start()
        assert analyze(camera.url, "--set", "frame_timeout=200") == 0
    assert is_output_complete(output_directory)


def test_frame_timeout_fails_run_and_keeps_received_frames(analyze, output_directory, capsys):
    with run_fake_server(MULTIPART_HEADERS + encode_parts(), keep_open=True) as camera:
        assert analyze(camera.url, "--set", "frame_timeout=1") == 1
    assert is_output_complete(output_directory)
    assert len(read_json_lines(output_directory / "frames.jsonl")) == 3
    assert "stopped sending frames" in capsys.readouterr().err
