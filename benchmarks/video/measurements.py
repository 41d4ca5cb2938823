"""The measurements of `python -m benchmarks.video`. CPU times are in milliseconds per frame of the video."""

import os
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import av
import numpy as np

from benchmarks.stack.deployment import run_deployment, run_simulator
from benchmarks.stack.motion_baseline import measure_motion
from benchmarks.video.streams import CLIP_FRAME_COUNT, FPS, serve_clip, write_looped_file
from sammi.sources.video_options import REDUCED_VIDEO_FPS
from sammi_services.local.supervisor import build_sammi_command
from testkit.polling import wait_until

MJPEG_SIZE, MJPEG_QUALITY, MJPEG_FPS = "768x576", 75, 10  # the camera whose use of Redis is the baseline
STREAM_FILL_SECONDS = 32  # until the frame streams have reached their retention limit
MEMORY_SAMPLE_COUNT = 8  # one second apart
MOTION_CAMERA_COUNT = 2  # more would saturate two cores
SETTLE_SECONDS = 6  # until every camera has learned its scene
MIN_RATE_FRACTION = 0.85  # of the expected frames; the count of processed frames is published with a delay
FILE_ROUND_COUNT = 3  # each time is the least of these, since other tenants of the cores can slow one run by a third
MB = 1e6


def measure_file(clip_path, args):
    """Print the CPU time of the whole `sammi analyze` command beside that of decoding the same file."""
    path, short_path = clip_path.with_name("long.mp4"), clip_path.with_name("short.mp4")
    write_looped_file(clip_path, path, args.frames)
    write_looped_file(clip_path, short_path, 1)
    _time_analyze(short_path)  # compiles the kernels
    rounds = [(_time_decoding(path), _time_analyze(path), _time_analyze(short_path)) for _ in range(FILE_ROUND_COUNT)]
    decode_seconds, analyze_seconds, startup_seconds = map(min, zip(*rounds, strict=True))
    print(
        f"File of {args.frames / FPS:.0f} s: decoding {1000 * decode_seconds / args.frames:.2f} ms, analyze "
        f"{1000 * analyze_seconds / args.frames:.2f} ms: {analyze_seconds / decode_seconds:.2f}×; "
        f"{(analyze_seconds - startup_seconds) / decode_seconds:.2f}× without its {startup_seconds:.1f} s of start-up",
        flush=True,
    )


def measure_redis(clip_path, args):
    """Print the bytes in both Redis servers of one camera, beside those of an MJPEG camera of the same footage."""
    simulation = SimpleNamespace(size=MJPEG_SIZE, quality=MJPEG_QUALITY, stagger=0, source=args.source)
    simulation.clip_seconds = CLIP_FRAME_COUNT / 2 / MJPEG_FPS
    with (
        serve_clip(clip_path) as url,
        run_simulator(simulation, 1, MJPEG_FPS) as mjpeg_urls,
        run_deployment() as deployment,
    ):
        deployment.apply_cameras([url, *mjpeg_urls])
        time.sleep(STREAM_FILL_SECONDS)
        samples = []
        for _ in range(MEMORY_SAMPLE_COUNT):
            time.sleep(1)
            samples.append([_measure_redis_bytes(deployment, camera) for camera in ("c0", "c1")])
    video_bytes, mjpeg_bytes = map(statistics.fmean, zip(*samples, strict=True))
    print(
        f"Redis: {video_bytes / MB:.2f} MB a camera; {mjpeg_bytes / MB:.2f} MB for MJPEG at {MJPEG_SIZE} and "
        f"{MJPEG_FPS} frames/s: {video_bytes / mjpeg_bytes:.2f}×",
        flush=True,
    )


def measure_stack(clip_path, args):
    """Print the CPU time of the whole stack, beside that of receiving and decoding the stream at the same time."""
    with serve_clip(clip_path) as url, run_deployment() as deployment, _run_decoders(url) as get_decoder_usage:
        deployment.apply_cameras([url] * args.cameras)
        time.sleep(SETTLE_SECONDS)
        start_cpu, start_count, start_time = (
            deployment.get_cpu_seconds(),
            deployment.get_frame_count(),
            time.monotonic(),
        )
        start_usage = get_decoder_usage()
        time.sleep(args.seconds)
        cpu_seconds, frame_count = deployment.get_cpu_seconds() - start_cpu, deployment.get_frame_count() - start_count
        camera_seconds = (time.monotonic() - start_time) * args.cameras
        decode_seconds, decoded_count = get_decoder_usage() - start_usage
        memory_bytes = deployment.get_memory_bytes()
    cpu_ms = {role: 1000 * seconds / (camera_seconds * FPS) for role, seconds in sorted(cpu_seconds.items())}
    stack_ms, decode_ms = sum(cpu_ms.values()), 1000 * decode_seconds / decoded_count
    analysed_fps = frame_count / camera_seconds
    print(
        f"RTSP, {args.cameras} cameras, analysing {analysed_fps:.1f} frames/s of each: decoding {decode_ms:.2f} ms, "
        f"the stack {stack_ms:.2f} ms: {stack_ms / decode_ms:.2f}×\n"
        f"  {', '.join(f'{role} {ms:.2f}' for role, ms in cpu_ms.items())}\n"
        f"  {memory_bytes.total() / MB:.0f} MB, of which {memory_bytes['ingest'] / MB:.0f} in ingest",
        flush=True,
    )
    assert analysed_fps > MIN_RATE_FRACTION * REDUCED_VIDEO_FPS, "the stack was overloaded: use fewer --cameras"


def measure_motion_daemon(clip_path, args):
    """Print the CPU time of Motion, beside that of receiving and decoding the stream at the same time."""
    with serve_clip(clip_path) as url, _run_decoders(url, 1) as get_decoder_usage:
        start_usage = get_decoder_usage()
        motion = measure_motion([url] * MOTION_CAMERA_COUNT, "rtsp", "{}x{}".format(*args.size), FPS, args.seconds / 2)
        decode_seconds, decoded_count = get_decoder_usage() - start_usage
    camera_fps, decode_ms = motion.fps / MOTION_CAMERA_COUNT, 1000 * decode_seconds / decoded_count
    motion_ms = motion.cpu_ms * camera_fps / FPS
    print(
        f"Motion, {MOTION_CAMERA_COUNT} cameras, analysing {camera_fps:.1f} frames/s of each: decoding "
        f"{decode_ms:.2f} ms, Motion {motion_ms:.2f} ms: {motion_ms / decode_ms:.2f}×; "
        f"{motion.memory_bytes / MB:.0f} MB"
    )


def _time_decoding(path):
    start_cpu = time.process_time()
    _decode_frames(path, lambda: None)
    return time.process_time() - start_cpu


def _time_analyze(path):
    start_cpu = sum(os.times()[2:4])
    subprocess.run(build_sammi_command("analyze", path, "--out", path.parent, "--quiet"), check=True)
    return sum(os.times()[2:4]) - start_cpu


def _decode_frames(source, on_frame):
    """Decode `source` on one thread, which takes the least CPU time, until `on_frame` returns true."""
    with av.open(source, options={"rtsp_transport": "tcp"}) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        for _ in container.decode(stream):
            if on_frame():
                return


@contextmanager
def _run_decoders(url, decoder_count=2):
    """Decode `url` on threads. Yield a function that returns their total CPU seconds and frames, as an array."""
    frame_counts, stopped = [0] * decoder_count, threading.Event()

    def decode_stream(index):
        def count_frame():
            frame_counts[index] += 1
            return stopped.is_set()

        _decode_frames(url, count_frame)

    threads = [threading.Thread(target=decode_stream, args=(index,)) for index in range(decoder_count)]
    for thread in threads:
        thread.start()
    try:
        wait_until(lambda: min(frame_counts) > FPS, description="the decoders to start")
        clocks = [time.pthread_getcpuclockid(thread.ident) for thread in threads]
        yield lambda: np.array([sum(map(time.clock_gettime, clocks)), sum(frame_counts)])
    finally:
        stopped.set()
        for thread in threads:
            thread.join()


def _measure_redis_bytes(deployment, camera):
    return sum(
        client.memory_usage(key, samples=0) or 0
        for client in (deployment.volatile, deployment.durable)
        for key in client.scan_iter(f"*{{@{camera}}}*", 1000)
    )
