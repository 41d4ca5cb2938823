"""Measures `sammi analyze` and the whole stack on H.264, beside decoding alone and beside Motion.

    python -m benchmarks.video [SOURCE] [--only file|redis|stack|motion]

SOURCE is anything that `read_frames` takes; without one, a synthetic scene is used. Its first 100 frames are enlarged,
encoded at 25 frames per second, and looped. All but `file` need Linux, with mediamtx and motion on the PATH.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.video.measurements import measure_file, measure_motion_daemon, measure_redis, measure_stack
from benchmarks.video.streams import encode_clip

MEASUREMENTS = {"file": measure_file, "redis": measure_redis, "stack": measure_stack, "motion": measure_motion_daemon}

parser = argparse.ArgumentParser("python -m benchmarks.video", description=__doc__)
parser.formatter_class = argparse.RawDescriptionHelpFormatter
add = parser.add_argument
add("source", nargs="?")
add("--only", choices=MEASUREMENTS)
add("--size", type=lambda text: tuple(map(int, text.split("x"))), default="1920x1080", help="default: %(default)s")
add("--bit-rate", type=int, default=4_000_000, help="bits per second (default: %(default)s)")
add("--frames", type=int, default=3000, help="the file's length (default: %(default)s)")
add("--cameras", type=int, default=8, help="default: %(default)s")
add("--seconds", type=float, default=16, help="for which the stack is measured (default: %(default)s)")
args = parser.parse_args()
with tempfile.TemporaryDirectory() as directory:
    encode_clip(args.source, clip_path := Path(directory, "clip.mp4"), args.size, args.bit_rate)
    for name in [args.only] if args.only else MEASUREMENTS:
        MEASUREMENTS[name](clip_path, args)
