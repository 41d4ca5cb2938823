"""Measures the CPU per frame of reading JPEGs from each type of source.

    python -m benchmarks.sources [SOURCE]

SOURCE is anything that `read_frames` takes; without one, a synthetic scene is used.
"""

import asyncio
import io
import itertools
import multiprocessing
import socket
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import av
from PIL import Image

from sammi import SourceError, read_frames
from sammi.config.source import SourceSettings
from sammi.scale import DEFAULT_ANALYSIS_WIDTH
from sammi.sources.camera import read_camera_frames
from sammi.sources.jpeg_encoder import JpegEncoder
from sammi.sources.recording import Recording
from sammi.sources.splitter import Splitter
from sammi.sources.video_options import VideoOptions
from sammi.synthetic import make_demo_scene

FRAME_COUNT, ROUND_COUNT = 50, 2
SIZES = ((640, 360), (1280, 720), (1920, 1080))


def measure_cpu_ms(function, frame_count=FRAME_COUNT):
    """Return the CPU milliseconds per frame of `function`, as the minimum over the rounds."""

    def time_call():
        start_time = time.process_time()
        function()
        return time.process_time() - start_time

    return 1000 * min(time_call() for _ in range(ROUND_COUNT)) / frame_count


def serve_parts(listener, parts):
    """Send one part at a time, as a camera does, so that each part is a separate read."""
    for _ in range(ROUND_COUNT):
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=B\r\n\r\n")
            for part in parts:
                client.sendall(part)
                time.sleep(0.002)


async def receive_frames(url):
    with suppress(SourceError):
        async for _ in read_camera_frames(SourceSettings(url=url)):
            pass


def time_mjpeg(jpegs):
    parts = [
        b"--B\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
        for jpeg in jpegs * 15
    ]
    splitter = Splitter()
    print(f"MJPEG, {sum(map(len, jpegs)) / len(jpegs) / 1000:.0f} kB a frame")
    split_ms = measure_cpu_ms(lambda: sum(len(splitter.feed(part)) for part in parts), len(parts))
    print(f"  split            {split_ms:6.3f} ms")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        multiprocessing.get_context("fork").Process(target=serve_parts, args=(listener, parts), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        print(f"  receive and split{measure_cpu_ms(lambda: asyncio.run(receive_frames(url)), len(parts)):6.3f} ms")


def write_video(path, jpegs, codec, size):
    with av.open(str(path), "w") as container:
        options = {"preset": "superfast", "tune": "zerolatency", "g": "50"}
        if codec == "libx265":
            options["x265-params"] = "log-level=none"
        stream = container.add_stream(codec, 25, options, width=size[0], height=size[1])
        for jpeg in jpegs:
            container.mux(stream.encode(av.VideoFrame.from_image(Image.open(io.BytesIO(jpeg)).resize(size))))
        container.mux(stream.encode())


def transcode_video(path):
    """Converts the frames that ingest would, at the size that it would."""
    options, encoder = VideoOptions(analysis_width=DEFAULT_ANALYSIS_WIDTH), JpegEncoder()
    for _, frame, _ in Recording(path, options=options).read_frames():
        encoder.encode(frame, options.get_scale(frame.width, frame.height))


def time_video(jpegs, path):
    print("Video at 25 fps, decoded and converted for analysis: CPU per frame, and the fraction of a core")
    for codec, size in itertools.product(("libx264", "libx265"), SIZES):
        write_video(path, jpegs, codec, size)
        cpu_ms = measure_cpu_ms(lambda: transcode_video(path))
        print(f"  {codec} {size[0]:4}×{size[1]:<4}{cpu_ms:6.1f} ms {cpu_ms / 40:5.0%}")


def main():
    source = read_frames(sys.argv[1]) if sys.argv[1:] else make_demo_scene().iter_frames()
    jpegs = [jpeg for jpeg, _ in itertools.islice(source, FRAME_COUNT)]
    time_mjpeg(jpegs)
    with tempfile.TemporaryDirectory() as directory:
        time_video(jpegs, Path(directory, "clip.mkv"))


if __name__ == "__main__":
    main()
