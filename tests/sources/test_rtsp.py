"""RTSP cameras with long key-frame intervals, packet loss, UDP alone, large MJPEG frames and slow readers."""

import asyncio
import io
import struct
import time
from contextlib import aclosing
from types import SimpleNamespace

import pytest
from PIL import Image

from sammi import SourceError
from sammi.config.source import SourceSettings
from sammi.jpeg.markers import read_frame_size
from sammi.jpeg.reduced import read_camera_size
from sammi.sources import rtp, rtsp_reader
from sammi.sources.camera import read_camera_frames
from sammi.sources.packet_history import StillDecoder
from sammi.sources.rtsp_reader import CaptureClock
from sammi.sources.stream_info import StreamInfo
from testkit.fake_sources import receive_frames
from testkit.rtsp_camera import packetize_h264, packetize_jpeg, run_rtsp_camera
from testkit.video_files import encode_numbered_frames, read_frame_number


def make_frames(frame_count, **options):
    return [packetize_h264(packet) for packet in encode_numbered_frames(frame_count, **options)]


def receive_until(url, last_number, *, on_frame=lambda jpeg: None, frame_timeout=60, **options):
    """Return the frames up to the first one whose number is at least `last_number`."""

    async def collect_frames():
        frames, settings = [], SourceSettings(url=url, frame_timeout=frame_timeout)
        async with aclosing(read_camera_frames(settings, **options)) as stream:
            async for jpeg in stream:
                frames.append(jpeg)
                if read_frame_number(jpeg) >= last_number:
                    break
                await asyncio.to_thread(on_frame, jpeg)
        return frames

    return asyncio.run(collect_frames())


@pytest.mark.parametrize("transport", ["udp-461", "udp"])
def test_camera_that_offers_only_udp_connects(transport):
    with run_rtsp_camera(make_frames(20), transport=transport) as url:
        assert [read_frame_number(jpeg) for jpeg in receive_until(url, 9)] == list(range(10))


def test_frame_timeout_is_extended_while_packets_precede_the_key_frame():
    causes = []
    with run_rtsp_camera(make_frames(110, g="100")[1:]) as url:
        [jpeg] = receive_until(url, 0, frame_timeout=2, on_wait=causes.append)
    assert read_frame_number(jpeg) == 100
    assert "key frame" in causes[0]


def test_camera_without_key_frames_fails_with_the_cause(monkeypatch):
    monkeypatch.setattr(rtsp_reader, "MAX_KEY_FRAME_WAIT_SECONDS", 0.3)
    with run_rtsp_camera(make_frames(100, g="100")[1:]) as url, pytest.raises(SourceError, match="no intact key frame"):
        receive_frames(url)


@pytest.mark.parametrize("lost_frame", [[], [None]], ids=["before RTP", "sequence gap"])
@pytest.mark.parametrize("lost_number", [20, 25], ids=["key frame", "P-frame"])
def test_frames_after_lost_data_are_withheld_until_the_next_key_frame(lost_frame, lost_number):
    frames = make_frames(90, g="20")
    frames[lost_number] = lost_frame
    with run_rtsp_camera(frames, fps=50) as url:
        jpegs = receive_until(url, 40)
    numbers = [read_frame_number(jpeg) for jpeg in jpegs]
    assert numbers[:-1] == list(range(len(numbers) - 1))
    assert len(numbers) - 1 <= lost_number
    assert numbers[-1] in (40, 60, 80)
    assert len(numbers) == 1 or jpegs[-1].gap_reason == rtsp_reader.DATA_LOSS_REASON


def test_slow_reader_gets_true_capture_times_and_then_a_gap(monkeypatch):
    monkeypatch.setattr(rtsp_reader, "MAX_DECODING_LAG_SECONDS", 0.8)
    lags, info = [], StreamInfo()

    def consume_slowly(jpeg):
        lags.append(time.monotonic() - jpeg.captured_at)
        time.sleep(0.1)

    with run_rtsp_camera(make_frames(250, g="10"), fps=50) as url:
        jpegs = receive_until(url, 40, on_frame=consume_slowly, info=info)
    assert max(lags) > 0.8
    resumed = next(jpeg for jpeg in jpegs if jpeg.gap_reason)
    assert resumed.gap_reason == rtsp_reader.SLOW_DECODING_REASON
    assert read_frame_number(resumed) % 10 == 0
    assert info.skipped_count > 0


def test_large_video_is_reduced_and_each_frame_decodes_again_at_full_size():
    with run_rtsp_camera(make_frames(60, size=(320, 240), g="10")) as url:
        jpegs = receive_until(url, 30, analysis_width=160)
    assert len(jpegs) < 15
    decoder = StillDecoder()
    for jpeg in [*jpegs, jpegs[-2], jpegs[0]]:
        assert (read_frame_size(jpeg), read_camera_size(jpeg)) == ((160, 120), (320, 240))
        still = decoder.decode_still(jpeg.source)
        assert (read_frame_size(still), read_frame_number(still)) == ((320, 240), read_frame_number(jpeg))


@pytest.mark.parametrize("sdp_line", ["a=x-dimensions:2560,64", "a=framesize:26 2560-64", None])
def test_mjpeg_wider_than_2040_pixels_is_read_or_names_the_limit(sdp_line):
    Image.new("RGB", (2560, 64), (200, 60, 30)).save(buffer := io.BytesIO(), "JPEG", quality=75)
    frames = [packetize_jpeg(buffer.getvalue(), 75, (2560, 64))] * 20
    with run_rtsp_camera(frames, codec="JPEG", sdp_lines=[sdp_line] if sdp_line else []) as url:
        if not sdp_line:
            with pytest.raises(SourceError, match="above 2040 pixels"):
                receive_frames(url)
            return
        image = Image.open(io.BytesIO(receive_frames(url)[-1]))
    assert image.size == (2560, 64)
    assert image.getpixel((2550, 60)) == pytest.approx((200, 60, 30), abs=4)


def test_absent_hardware_decoder_is_named():
    with run_rtsp_camera(make_frames(5)) as url, pytest.raises(SourceError, match="hardware_decoder absent is not in"):
        receive_frames(url, hardware_decoder="absent")


def test_capture_clock_removes_batching_and_bounds_the_age_of_wrong_timestamps():
    clock = CaptureClock()
    times = [clock.estimate_capture_time(index / 25, 100 + (index // 3 + 1) * 0.12) for index in range(30)]
    assert times[3:] == pytest.approx([100.04 + index / 25 for index in range(3, 30)], abs=0.005)
    for arrived_at, timestamp in enumerate([5000, 0, 0, None, -70], 102):
        assert 0 <= arrived_at - clock.estimate_capture_time(timestamp, arrived_at) <= rtsp_reader.MAX_JITTER_SECONDS


@pytest.mark.parametrize(
    ("report_times", "expected_delay"),
    [([1000, 1005, 1010, 1015], 10), ([1000, 1010, 1020, 1030], 0), ([1000] * 4, 0), ([1000, 1010, 1020, 500], 0)],
    ids=["slow link", "on time", "stopped clock", "clock step"],
)
def test_monitor_measures_network_delay_from_sender_reports(monkeypatch, report_times, expected_delay):
    monitor = rtp.RtpMonitor()
    for index, report_time in enumerate(report_times):
        monkeypatch.setattr(rtp, "time", SimpleNamespace(monotonic=lambda now=index * 10: now))
        data = b"RTSP/1.0 200 $K\r\n\r\n" + struct.pack(">cBHBBH4xQ12x", b"$", 1, 28, 0x80, 200, 6, report_time << 32)
        for offset in range(0, len(data), 7):
            monitor.feed(data[offset : offset + 7])
    assert monitor.delay_seconds == pytest.approx(expected_delay, abs=0.1)
