"""An H.264 clip as a camera would encode it, looped into a file or served over RTSP by mediamtx."""

import io
import itertools
import json
import socket
import threading
import time
from contextlib import contextmanager
from fractions import Fraction

import av
from PIL import Image

from sammi import read_frames
from sammi.synthetic import make_demo_scene
from testkit.polling import wait_until
from testkit.processes import run_process
from testkit.redis_servers import allocate_port

FPS, KEY_FRAME_INTERVAL = 25, 50  # frames
CLIP_FRAME_COUNT = 200  # half of them forwards and half backwards, so that the loop has no cut


def encode_clip(source, path, size, bit_rate):
    """Write the start of `source`, or of a synthetic scene, to `path` in High profile with no B-frames."""
    frames = read_frames(source) if source else make_demo_scene().iter_frames()
    jpegs = [jpeg for jpeg, _ in itertools.islice(frames, CLIP_FRAME_COUNT // 2)]
    options = {"preset": "superfast", "bf": "0", "g": str(KEY_FRAME_INTERVAL), "sc_threshold": "0"}
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, options)
        context = stream.codec_context
        (context.width, context.height), context.bit_rate = size, bit_rate
        for jpeg in jpegs + jpegs[::-1]:
            container.mux(stream.encode(av.VideoFrame.from_image(Image.open(io.BytesIO(jpeg)))))
        container.mux(stream.encode())


def iterate_looped_packets(clip_path, container):
    """Add a stream to the output `container`, and yield the clip's packets for it without end."""
    with av.open(clip_path) as clip:
        stream = container.add_stream_from_template(clip.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in clip.demux(video=0) if packet.size]
    for index, (data, is_keyframe) in enumerate(itertools.cycle(packets)):
        packet = av.Packet(data)
        packet.stream, packet.is_keyframe, packet.time_base = stream, is_keyframe, Fraction(1, FPS)
        packet.pts, packet.dts, packet.duration = index, index, 1
        yield packet


def write_looped_file(clip_path, path, frame_count):
    with av.open(path, "w") as container:
        for packet in itertools.islice(iterate_looped_packets(clip_path, container), frame_count):
            container.mux(packet)


@contextmanager
def serve_clip(clip_path):
    """Yield the URL at which mediamtx serves the looped clip in real time."""
    port, stopped, started = allocate_port(), threading.Event(), threading.Event()
    url = f"rtsp://127.0.0.1:{port}/camera"
    config = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"logLevel": "error", "rtspTransports": ["tcp"]}
    config |= {"rtspAddress": f"127.0.0.1:{port}", "paths": {"all_others": {}}}
    clip_path.with_name("mediamtx.yml").write_text(json.dumps(config))

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    def publish_packets():
        with av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as container:
            start_time = time.monotonic()
            for index, packet in enumerate(iterate_looped_packets(clip_path, container)):
                if stopped.wait(max(start_time + index / FPS - time.monotonic(), 0)):
                    return
                container.mux(packet)
                started.set()

    with run_process(["mediamtx"], cwd=clip_path.parent):
        wait_until(is_listening, description="mediamtx to listen")
        (publisher := threading.Thread(target=publish_packets)).start()
        try:
            assert started.wait(30), "the clip could not be published"
            yield url
        finally:
            stopped.set()
            publisher.join()
