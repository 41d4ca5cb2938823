"""Tests against third-party servers: mediamtx for RTSP, and µStreamer for HTTP."""

import hashlib
import io
import json
import shutil
import socket
import ssl
import subprocess
import threading
import uuid
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import av
import pytest
import trustme
from PIL import Image

from sammi import SourceError
from sammi.sources.stream_info import StreamInfo
from testkit.fake_sources import encode_response, receive_frames, run_fake_server
from testkit.polling import wait_until
from testkit.redis_servers import allocate_port
from testkit.video_files import BACKGROUND_RGB, add_video_stream, make_video_frame

CREDENTIALS = "viewer:hunter2%40%23"


@contextmanager
def run_program(program, *arguments, ports, cwd=None):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")

    def is_listening(port):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, *map(str, arguments)], cwd=cwd) as process:
        try:
            wait_until(lambda: process.poll() is not None or all(map(is_listening, ports)))
            assert process.poll() is None
            yield
        finally:
            process.kill()


@pytest.fixture(scope="module")
def mediamtx(tmp_path_factory):
    directory, port, tls_port = tmp_path_factory.mktemp("mediamtx"), allocate_port(), allocate_port()
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.private_key_pem.write_to_path(directory / "server.key")
    certificate.cert_chain_pems[0].write_to_path(directory / "server.crt")
    config = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "logLevel": "error",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspsAddress": f"127.0.0.1:{tls_port}",
        "rtspEncryption": "optional",
        "rtspTransports": ["tcp"],
        "rtspAuthMethods": ["digest"],
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "viewer", "pass": "hunter2@#", "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    }
    (directory / "mediamtx.yml").write_text(json.dumps(config))
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert((directory / "server.crt").read_text())).hexdigest()
    with run_program("mediamtx", ports=[port, tls_port], cwd=directory):
        yield SimpleNamespace(port=port, tls_port=tls_port, fingerprint=fingerprint)


@contextmanager
def publish_stream(server, codec):
    path, stop, started = uuid.uuid4().hex, threading.Event(), threading.Event()

    def publish():
        url = f"rtsp://127.0.0.1:{server.port}/{path}"
        with suppress(av.FFmpegError), av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as container:
            stream = add_video_stream(container, codec)
            for frame_pts in range(6000):
                container.mux(packets := stream.encode(make_video_frame(stream, frame_pts)))
                if packets:
                    started.set()
                if stop.wait(0.02):
                    break

    (thread := threading.Thread(target=publish)).start()
    try:
        assert started.wait(60)
        yield SimpleNamespace(url=f"rtsp://{CREDENTIALS}@127.0.0.1:{server.port}/{path}", path=path, stop=stop)
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize(("encoder", "codec"), [("mjpeg", "mjpeg"), ("libx264", "h264"), ("libx265", "hevc")])
def test_rtsp_yields_correct_colours_and_stops_its_thread(mediamtx, encoder, codec):
    with publish_stream(mediamtx, encoder) as camera:
        frames = receive_frames(camera.url, 8, info=(info := StreamInfo()))
        wait_until(lambda: "rtsp" not in [thread.name for thread in threading.enumerate()])
    assert (info.kind, info.codec, info.authentication) == ("RTSP", codec, "Digest")
    assert len(set(frames)) == 8
    for jpeg in frames:
        assert Image.open(io.BytesIO(jpeg)).getpixel((100, 30)) == pytest.approx(BACKGROUND_RGB, abs=8)


def test_rtsp_supports_max_fps_redirects_and_tls(mediamtx):
    with publish_stream(mediamtx, "libx264") as camera:
        redirect = f"RTSP/1.0 302 Moved\r\nCSeq: 1\r\nLocation: rtsp://127.0.0.1:{mediamtx.port}/{camera.path}\r\n\r\n"
        with run_fake_server(redirect.encode(), keep_open=True) as redirector:
            receive_frames(f"rtsp://{CREDENTIALS}@127.0.0.1:{redirector.port}/", info=(info := StreamInfo()), max_fps=4)
        assert info.dropped_count > 0
        tls_url = f"rtsps://{CREDENTIALS}@127.0.0.1:{mediamtx.tls_port}/{camera.path}"
        assert len(receive_frames(tls_url, tls_fingerprint=mediamtx.fingerprint)) == 3
        for settings, message in (({}, "not trusted"), ({"tls_fingerprint": "00" * 32}, "does not match")):
            with pytest.raises(SourceError, match=message):
                receive_frames(tls_url, **settings)


def test_rtsp_error_names_the_cause_and_omits_the_password(mediamtx, capfd):
    with (
        publish_stream(mediamtx, "mjpeg") as camera,
        run_fake_server(encode_response(b"", "400 Bad Request")) as http_server,
    ):
        expected_messages = {
            camera.url.replace(f"{CREDENTIALS}@", ""): "requires credentials",
            camera.url.replace("%40", ""): "rejected the user name or password",
            camera.url + "x": "no stream at this path",
            f"rtsp://{CREDENTIALS}@127.0.0.1:{http_server.port}/": "not RTSP",
        }
        for url, message in expected_messages.items():
            with pytest.raises(SourceError, match=message) as error:
                receive_frames(url)
            assert "hunter2" not in str(error.value)
        info = StreamInfo()
        threading.Thread(
            target=lambda: (wait_until(lambda: "stopped" in info.timeout_reason), camera.stop.set())
        ).start()
        with pytest.raises(SourceError, match="closed the stream"):
            receive_frames(camera.url, 10_000, info=info)
    assert "hunter2" not in "".join(capfd.readouterr())


def test_unresponsive_rtsp_camera_times_out_and_stops_its_thread():
    with run_fake_server(b"", keep_open=True) as camera:
        with pytest.raises(SourceError, match="no frame for"):
            receive_frames(f"rtsp://127.0.0.1:{camera.port}/", frame_timeout=0.3)
        wait_until(lambda: "rtsp" not in [thread.name for thread in threading.enumerate()])


def test_ustreamer_is_readable_as_a_stream_and_as_snapshots(tmp_path):
    port = allocate_port()  # with no device, it serves a "no signal" image once a second
    options = ["--device", tmp_path / "none", "--host", "127.0.0.1", "--port", port, "--user", "viewer"]
    with run_program("ustreamer", *options, "--passwd", "hunter2@#", ports=[port]):
        for path, kind in (("stream", "MJPEG stream"), ("snapshot", "snapshots")):
            frames = receive_frames(f"http://{CREDENTIALS}@127.0.0.1:{port}/{path}", 2, info=(info := StreamInfo()))
            assert (info.kind, info.authentication) == (kind, "Basic")
            assert Image.open(io.BytesIO(frames[1])).convert("RGB").size == (640, 480)
