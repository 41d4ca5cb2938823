"""`sammi simulate`: serves a file, or the synthetic demo scene, as any number of MJPEG cameras."""

import argparse
import re
from pathlib import Path

import uvloop

from sammi.config.camera import CameraConfig
from sammi.config.file import dump_config
from sammi.errors import ConfigError
from sammi.jpeg.markers import MAX_PIXELS
from sammi.synthetic.demo_scene import MIN_DURATION_SECONDS
from sammi_services.cli.argument_types import make_range_parser, parse_port
from sammi_services.runtime.startup import raise_open_file_limit
from sammi_services.simulator.frame_loop import FrameLoop
from sammi_services.simulator.server import Simulator

_CONFIG_HEADER = "# Written by `sammi simulate`, which overwrites it.\n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="a video, capture or image directory (default: a synthetic station)")
    add(
        "--cameras",
        type=make_range_parser(int, 1, 100_000),
        default=1,
        metavar="N",
        help="how many cameras to serve (default: 1)",
    )
    add("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    add("--port", type=parse_port, default=8090, help="0 picks a free one (default: 8090)")
    add("--size", type=_parse_size, metavar="WxH", help="the frames' size (default: the file's, or 768x576)")
    add(
        "--fps",
        type=make_range_parser(float, 0.1, 1000),
        help="frames a second; the action keeps its speed (default: the file's, or 10)",
    )
    add("--quality", type=make_range_parser(int, 1, 100), help="JPEG quality, 1 to 100 (default: the file's, or 80)")
    add(
        "--duration",
        type=make_range_parser(float, 0, 3600, exclude_minimum=True),
        metavar="SECONDS",
        help="the loop's length (default: the file's, or 60)",
    )
    add(
        "--scenes",
        type=make_range_parser(int, 1, 16),
        default=1,
        metavar="N",
        help="how many different synthetic scenes to render (default: 1)",
    )
    add(
        "--stagger",
        type=make_range_parser(float, 0),
        default=0,
        metavar="SECONDS",
        help="spread the cameras' starts over this long",
    )
    add("--config", type=Path, metavar="OUT", help="write a new config file that lists the cameras, for `sammi up`")


def run(args: argparse.Namespace) -> int:
    if not args.file and args.duration and args.duration < MIN_DURATION_SECONDS:
        raise ConfigError(f"duration: the synthetic scene needs at least {MIN_DURATION_SECONDS:g} seconds")
    if args.config and args.config.exists() and not args.config.read_bytes().startswith(_CONFIG_HEADER.encode()):
        raise ConfigError(f"{args.config} exists and is not the simulator's: name another file")
    raise_open_file_limit()
    options = args.fps, args.size, args.quality, args.duration
    if args.file:
        frame_loops = [FrameLoop.from_file(args.file, *options)]
    else:
        frame_loops = [FrameLoop.from_demo_scene(seed, *options) for seed in range(min(args.scenes, args.cameras))]
    uvloop.run(_serve(Simulator(frame_loops, args.cameras, args.host, args.port, args.stagger), args.config))
    return 0


async def _serve(simulator: Simulator, config: Path | None) -> None:
    async with simulator:
        camera_count = simulator.camera_count
        if config:
            cameras = (
                CameraConfig(id=f"sim-{number}", url=simulator.get_url(number)) for number in range(1, camera_count + 1)
            )
            config.write_text(_CONFIG_HEADER + dump_config(cameras))
        print(
            f"Serving {simulator.get_url(1)}" + (f" to {simulator.get_url(camera_count)}" if camera_count > 1 else ""),
            flush=True,
        )
        await simulator.run()


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{2,5})[xX×](\d{2,5})", text)
    width, height = (int(match[1]), int(match[2])) if match else (0, 0)
    if not 16 <= min(width, height) <= max(width, height) <= 65500 or width * height > MAX_PIXELS:
        raise argparse.ArgumentTypeError(f"expected WxH from 16x16 up to {MAX_PIXELS:,} pixels, got {text!r}")
    return width, height
