"""`sammi analyze` of video files, and of several sources."""

import json
import os

import pytest
import simplejpeg

from sammi_services.cli.analyze_jobs import choose_output_names
from sammi_services.cli.main import main
from testkit.video_files import write_numbered_video


@pytest.fixture
def analyze(tmp_path):
    return lambda *args: main(["analyze", *map(str, args), "--out", str(tmp_path / "out")])


def read_frame_lines(directory):
    return [json.loads(line) for line in (directory / "frames.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("options", "expected_count"), [([], 19), (["--set", "max_fps=10"], 30), (["--masks"], 30)], ids=str
)
def test_large_video_is_thinned_by_default_and_never_transcoded(
    analyze, tmp_path, monkeypatch, options, expected_count
):
    write_numbered_video(path := tmp_path / "clip.mp4", range(30), size=(320, 240))
    monkeypatch.delattr(simplejpeg, "encode_jpeg_yuv_planes")
    assert analyze(path, "--set", "analysis_width=160", *options) == 0
    lines = read_frame_lines(tmp_path / "out")
    assert len(lines) == pytest.approx(expected_count, abs=1)
    assert all(line["frame"] == round(line["timestamp"] * 10) + 1 for line in lines)
    assert "data:image/jpeg" in (tmp_path / "out/report.html").read_text()


def test_file_start_time_dates_frames_unless_start_is_given(analyze, tmp_path):
    metadata = {"creation_time": "2027-01-04T10:00:00Z"}
    write_numbered_video(
        path := tmp_path / "clip.mp4", range(5), prepare=lambda file, _: file.metadata.update(metadata)
    )
    for options, expected in (([], 1799056800), (["--start", "2027-01-04T11:00:00Z"], 1799060400)):
        assert analyze(path, *options) == 0
        assert read_frame_lines(tmp_path / "out")[0]["timestamp"] == expected


def test_lost_key_frame_is_reported_as_a_gap(analyze, tmp_path, capsys):
    write_numbered_video(path := tmp_path / "clip.ts", range(50), g="20", edit_packet=lambda index, _: index != 20)
    assert analyze(path) == 0
    assert "There is a gap from 0:02 to 0:04: video data was lost" in capsys.readouterr().err


def test_raw_video_without_timing_reports_the_assumed_rate(analyze, tmp_path, capsys):
    options = {"x265-params": "log-level=none:vui-timing-info=0"}
    write_numbered_video(path := tmp_path / "clip.hevc", range(5), codec="libx265", **options)
    assert analyze(path) == 0
    assert "The source has no times, so 25 frames a second were assumed" in capsys.readouterr().err


def test_several_sources_are_one_recording(analyze, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        write_numbered_video(tmp_path / name, range(20))
    assert analyze(tmp_path / "a.mp4", tmp_path / "b.mp4") == 0
    assert [line["timestamp"] for line in read_frame_lines(tmp_path / "out")] == [index / 10 for index in range(40)]


def test_jobs_analyse_each_source_apart_and_survive_a_failure(analyze, tmp_path, capfd):
    paths = [tmp_path / name for name in ("a.mp4", "broken.mp4", "b.mp4")]
    for path, frame_count in zip(paths, (10, 5, 20), strict=True):
        write_numbered_video(path, range(frame_count))
    os.truncate(paths[1], 100)
    assert analyze(*paths, "--jobs", 2) == 1
    assert [len(read_frame_lines(tmp_path / "out" / name)) for name in ("a", "b")] == [10, 20]
    output = capfd.readouterr()
    assert "b: Frames: 20." in output.out
    assert "broken.mp4: the video is corrupt" in output.err


def test_output_names_are_distinct_and_stay_in_the_output_directory():
    sources = ["a/clip.mp4", "b/Clip.mkv", "clip-2.avi", "..", "rtsp://user:secret@host/stream"]
    assert choose_output_names(sources) == ["clip", "Clip-2", "clip-2-2", "source", "camera"]
