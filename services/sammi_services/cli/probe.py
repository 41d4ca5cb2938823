"""`sammi probe`: reports a camera's stream format and processing cost, or why it cannot be read."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Iterator
from functools import cache

from sammi.errors import ConfigError
from sammi_services.cli.argument_types import parse_positive_number
from sammi_services.cli.camera_options import add_camera_arguments, select_camera
lazy from sammi.config.urls import check_url, redact_for_log
lazy from sammi.probe import ProbeResult, probe_camera

_RECOMMENDED_FPS = 10
_RECOMMENDED_MAX_PIXELS = 1920 * 1080
_CODEC_NAMES = {"mjpeg": "JPEG", "h264": "H.264", "hevc": "H.265"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", metavar="URL", help="the camera's URL (default: that of the camera in --config)")
    add("--seconds", type=parse_positive_number, default=3, help="how long to read the stream (default: %(default)s)")
    add("--json", action="store_true", help="print JSON")
    add_camera_arguments(parser)


def run(args: argparse.Namespace) -> int:
    config = select_camera(args)
    if not (url := args.source or config.url):
        raise ConfigError("give the camera's URL")
    url = check_url(url)
    result = probe_camera(config.from_settings(config, url=url), args.seconds, cache(_print_wait))
    if args.json:
        print(json.dumps({"url": redact_for_log(url), **dataclasses.asdict(result)}, indent=2))
    else:
        print(redact_for_log(url))
        for label, text in _format_report(result, config.method):
            print(f"  {label:9}{text}")
    return 0 if result.analyse_ms is not None else 1


def _print_wait(cause: str) -> None:
    print(f"Waiting: {cause}.", file=sys.stderr)


def _format_report(result: ProbeResult, method: str) -> Iterator[tuple[str, str]]:
    is_transcoded = result.codec != "mjpeg"
    codec = _CODEC_NAMES.get(result.codec, result.codec)
    yield "Sends", result.kind + (f", {codec}" if result.kind == "RTSP" else "") + ", converted to JPEG" * is_transcoded
    yield "Login", result.authentication
    size = f"{result.width}×{result.height}, " if result.width else ""
    yield (
        "Frames",
        f"{size}{result.frame_bytes / 1000:.1f} kB each; the first came after {result.first_frame_seconds:.2f} s",
    )
    if result.fps:
        rate = f"{result.fps:.1f} a second, {result.fps * result.frame_bytes * 8e-6:.1f} Mbit/s of JPEG"
        yield "Rate", f"{rate}; the longest pause was {result.longest_pause_seconds:.2f} s"
    if result.fps and result.receive_ms is not None and result.analyse_ms is not None:
        core_fraction = result.fps * (result.receive_ms + result.analyse_ms) / 1000
        receive_label = "receive and convert" if is_transcoded else "receive"
        yield (
            "CPU",
            f"{result.receive_ms:.2f} ms a frame to {receive_label}, {result.analyse_ms:.2f} ms to analyse ({method})",
        )
        yield "", f"{core_fraction:.1%} of one of this machine's cores, before Redis's share"
        yield "Memory", f"{result.model_bytes / 1e6:.1f} MB for its scene model"
    for error in result.faults:
        yield "Fault", error
    if is_transcoded:
        yield "Advice", "decoding is most of the cost; the camera's MJPEG stream or its smaller stream needs less"
    if result.fps and result.fps > 1.3 * _RECOMMENDED_FPS:
        yield "Advice", f"{_RECOMMENDED_FPS} frames a second are enough; lower the camera's rate, or set max_fps"
    if result.width * result.height > _RECOMMENDED_MAX_PIXELS:
        yield "Advice", "cost grows with the picture's area; a smaller stream will do unless objects are tiny"
