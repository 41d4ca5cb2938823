"""The stack's CPU time and memory beside Motion's, for a busy site, a mostly idle one and one of slow cameras."""

import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.stack.deployment import MB, ROLES, format_by_role, run_deployment, serve_clip
from benchmarks.stack.footage import write_clips
from benchmarks.stack.motion_baseline import URL_SCHEMES, measure_motion
from sammi.idle_monitor import IDLE_AFTER_SECONDS

BUSY_FRACTION = 0.1  # of the cameras of the mostly idle site
SLOW_FACTOR = 10  # times as many cameras, at that fraction of the frame rate
IDLE_FPS = 2
MEMORY_SAMPLE_COUNT = 3
MOTION_SECONDS_FRACTION = 1 / 3  # of --seconds; its cost does not follow the scene's activity


class CpuUsage(NamedTuple):
    ms_by_role: dict[str, float]  # per frame
    fps: float  # that the detectors read
    offered_fps: float

    @property
    def ms(self):
        return sum(self.ms_by_role.values())


class ReaderUsage(NamedTuple):
    """Motion's usage with one of its readers."""

    cpu_ms: float  # per frame
    first_bytes: int  # with one camera
    camera_bytes: float  # for each further camera


def measure_summary(args):
    """CPU per frame and memory, compared with Motion: busy, mostly idle, and slow cameras. About 6 minutes."""
    with tempfile.TemporaryDirectory() as directory:
        busy_path, idle_path = write_clips(args, Path(directory))
        with (
            serve_clip(busy_path, args.cameras, args.fps, args.stagger) as busy_urls,
            serve_clip(idle_path, args.cameras, args.fps) as idle_urls,
        ):
            busy, camera_bytes, initial_bytes = _measure_busy_site(busy_urls, args)
            readers = URL_SCHEMES if args.motion_cameras > 1 else ()
            motion = [
                _measure_reader(reader, busy_urls[: args.motion_cameras], args, measure_memory=True)
                for reader in readers
            ]
            idle, skipping = _measure_idle_site(_mix_urls(busy_urls, idle_urls, args.cameras), args)
            mixed_urls = _mix_urls(busy_urls, idle_urls, args.motion_cameras)
            idle_motion = [_measure_reader(reader, mixed_urls, args) for reader in readers]
        slow_count, slow_fps = args.cameras * SLOW_FACTOR, args.fps / SLOW_FACTOR
        slow_name = f"{slow_count:,} cameras at {slow_fps:g} fps"
        with serve_clip(busy_path, slow_count, slow_fps, args.stagger) as urls, run_deployment() as deployment:
            deployment.apply_cameras(urls)
            time.sleep(args.stagger)
            slow = _measure_cpu(deployment, slow_name, args.seconds)

    def compare_cpu(usage, motion_rows):
        motion_ms = min((row.cpu_ms for row in motion_rows), default=0)
        return f"{usage.ms:.2f} ms | " + (f"{motion_ms:.2f} ms | {usage.ms / motion_ms:.2f}" if motion_ms else "|")

    memory_columns = initial_column = ""
    if smallest := min(motion, key=lambda row: row.camera_bytes, default=None):
        memory_columns = f"{smallest.camera_bytes / MB:.1f} MB | {camera_bytes.total() / smallest.camera_bytes:.2f}"
        initial_column = f"{min(row.first_bytes for row in motion) / MB:.0f} MB, with one camera"
    busy_name, idle_name = f"{args.cameras} busy cameras", "nine cameras in ten idle"
    print(
        "\n| | SAMMI | Motion's cheaper reader | Ratio |\n|---|--:|--:|--:|\n"
        f"| CPU per frame, {busy_name} | {compare_cpu(busy, motion)} |\n"
        f"| CPU per frame, {idle_name} | {compare_cpu(idle, idle_motion)} |\n"
        f"| The same with `idle_fps: {IDLE_FPS}`, per frame received | {compare_cpu(skipping, idle_motion)} |\n"
        f"| Memory for each further camera | {camera_bytes.total() / MB:.1f} MB | {memory_columns or '|'} |\n"
        f"| Memory before the first camera | {initial_bytes.total() / MB:.0f} MB | {initial_column} | |\n"
        f"| CPU per frame, {slow_name} | {slow.ms:.2f} ms | | {slow.ms / busy.ms:.2f} of the first row |\n\n"
        f"In the last row, the stack analysed {slow.fps:,.0f} of {slow.offered_fps:,.0f} frames per second.\n\n"
        f"| Part | {' | '.join(map(str.capitalize, ROLES))} |\n|---{'|--:' * len(ROLES)}|"
    )
    for name, usage in ((busy_name, busy), (idle_name, idle), (slow_name, slow)):
        _print_role_row(f"CPU ms per frame, {name}", usage.ms_by_role, 2)
    _print_role_row("MB for each further camera", _convert_to_mb(camera_bytes), 2)
    _print_role_row("MB before the first camera", _convert_to_mb(initial_bytes), 0)


def _measure_busy_site(urls, args):
    """Return the `CpuUsage`, and by role the bytes for each further camera and the bytes before the first."""
    with run_deployment() as deployment:
        deployment.wait_for_heap_trim()
        initial_bytes = deployment.get_memory_bytes()
        _print_memory("before the first camera", initial_bytes, 0)
        deployment.apply_cameras(urls[:1])  # what only the first camera loads is no cost of a further one
        first_bytes = deployment.get_memory_bytes()
        _print_memory("with the first camera", first_bytes, 0)
        deployment.apply_cameras(urls)
        time.sleep(args.stagger)
        usage, camera_bytes = _measure_cpu(deployment, f"{len(urls)} busy cameras", args.seconds), Counter()
        for _ in range(MEMORY_SAMPLE_COUNT):
            time.sleep(1)
            for role, size in deployment.get_memory_bytes().items():
                camera_bytes[role] += (size - first_bytes[role]) / (len(urls) - 1) / MEMORY_SAMPLE_COUNT
        archive_growth = statistics.fmean(map(deployment.estimate_archive_growth, range(len(urls))))
        camera_bytes["redis"] += archive_growth
        _print_memory(f"each further camera, with {archive_growth / MB:.2f} MB of results to come", camera_bytes, 2)
    return usage, camera_bytes, initial_bytes


def _measure_idle_site(urls, args):
    """Return the `CpuUsage` with the default settings, and with IDLE_FPS."""
    usages = []
    with run_deployment() as deployment:
        for settings in ({}, {"idle_fps": IDLE_FPS}):
            deployment.apply_cameras(urls, **settings)
            time.sleep(IDLE_AFTER_SECONDS + 1)
            deployment.wait_for_full_rate()
            usages.append(_measure_cpu(deployment, f"mostly idle site, {settings or 'defaults'}", args.seconds / 2))
    return usages


def _measure_reader(reader, urls, args, *, measure_memory=False):
    """Print and return Motion's `ReaderUsage` on `urls`, with `reader` from URL_SCHEMES."""
    usage = measure_motion(urls, URL_SCHEMES[reader], args.size, args.fps, args.seconds * MOTION_SECONDS_FRACTION)
    description = f"Motion with {reader}, {usage.fps:.0f} of {len(urls) * args.fps:.0f} frames/s"
    description, first_bytes, camera_bytes = f"{description}: {usage.cpu_ms:.3f} ms per frame", 0, 0
    if measure_memory:
        first_bytes = measure_motion(urls[:1], URL_SCHEMES[reader], args.size, args.fps, 0).memory_bytes
        camera_bytes = (usage.memory_bytes - first_bytes) / (len(urls) - 1)
        description += f"; {first_bytes / MB:.0f} MB, and {camera_bytes / MB:.1f} for each further camera"
    print(description, flush=True)
    return ReaderUsage(usage.cpu_ms, first_bytes, camera_bytes)


def _measure_cpu(deployment, description, seconds):
    """Print and return the `CpuUsage` over the next `seconds`."""
    cpu_ms, fps = deployment.measure_throughput(seconds)
    usage = CpuUsage(cpu_ms, fps, sum(status["offered_fps"] for status in deployment.get_statuses()))
    print(
        f"{description}, {fps:.0f} of {usage.offered_fps:.0f} frames/s: "
        f"{usage.ms:.3f} ms per frame ({format_by_role(cpu_ms, 3)})",
        flush=True,
    )
    return usage


def _mix_urls(busy_urls, idle_urls, camera_count):
    busy_count = min(max(round(camera_count * BUSY_FRACTION), 1), camera_count)
    return busy_urls[:busy_count] + idle_urls[: camera_count - busy_count]


def _convert_to_mb(sizes):
    return {role: size / MB for role, size in sizes.items()}


def _print_memory(description, sizes, digits):
    details = format_by_role(_convert_to_mb(sizes), digits)
    print(f"{description}: {sizes.total() / MB:.{digits}f} MB ({details})", flush=True)


def _print_role_row(name, values, digits):
    print(f"| {name} | {' | '.join(f'{values.get(role, 0):.{digits}f}' for role in ROLES)} |")
