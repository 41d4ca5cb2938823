"""Runs the speed benchmarks in sequence, each with its baseline. Run it on an idle machine.

    python -m benchmarks CLIP [OTHER ...] [--only library,analyze] [--masks DIRECTORY] [--quick]

CLIP is footage from a fixed camera. Each OTHER is a clip, or a directory to search for clips, for the library's second
table. The default parts take about 15 minutes, and all parts over an hour. Each prints under the heading of its section
of docs/performance.md, and is also a module with its own options. With --quick, every part runs on an input that is too
small for its figures to mean anything.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sammi import read_frames

QUICK_FRAME_COUNT = 160  # of CLIP; the library's table needs nine batches
QUICK_STACK_OPTIONS = "--cameras 2 --motion-cameras 2 --size 320x240 --clip-seconds 6 --stagger 1"
DEFAULT_PARTS = ["library", "jpeg", "classifier", "analyze", "video", "stack"]


class Benchmark(NamedTuple):
    part: str  # its name in --only
    section: str  # of docs/performance.md
    arguments: list[str]  # a module's name, and then its arguments
    quick_options: str = ""  # added by --quick


def list_benchmarks(clip, other_clips, masks):
    """Return every `Benchmark`, in the order of the sections of docs/performance.md."""
    return [
        Benchmark("library", "JPEG bytes to blobs", ["library", clip, *other_clips], "--rows usual,other"),
        Benchmark("jpeg", "JPEG reader", ["jpeg", clip]),
        Benchmark("classifier", "Crop classifier", ["classifier", clip]),
        Benchmark("startup", "Start-up and older CPUs", ["startup", clip], "--cpus Native"),
        Benchmark("analyze", "`sammi analyze`", ["analyze", clip, "--frames", "20000"], "--frames 200"),
        Benchmark("simulate", "`sammi simulate`", ["simulate"], "--cameras 10 --seconds 1 --size 160x120"),
        Benchmark("learn", "Evaluation and training", ["training", *masks], "--scenes 2 --seconds 4 --size 160x120"),
        Benchmark("sources", "Camera sources", ["sources", clip]),
        Benchmark(
            "video", "H.264", ["video", clip], "--size 320x240 --bit-rate 300000 --frames 100 --cameras 2 --seconds 6"
        ),
        Benchmark("stack", "The whole stack", ["stack", "summary", clip], f"{QUICK_STACK_OPTIONS} --seconds 4"),
        Benchmark("idle", "Idle cameras", ["idle", clip, *other_clips]),
        Benchmark(
            "latency", "Other measures", ["stack", "latency", clip], f"{QUICK_STACK_OPTIONS} --seconds 15 --load 0.03"
        ),
        Benchmark("soak", "Other measures", ["stack", "soak", clip], f"{QUICK_STACK_OPTIONS} --minutes 0.3"),
        Benchmark("scale", "The control plane", ["scale"], "--cameras 200 --workers 12"),
        Benchmark("queries", "Event queries", ["feed"], "--events 3000 --cameras 10"),
        Benchmark("queries", "Analytics and evidence", ["analytics"], "--cameras 1"),
        Benchmark("dashboard", "Dashboard", ["dashboard"], "--cameras 4"),
    ]


def run_parts(args):
    """Run the benchmarks of each part in `args.only`, and return the commands that failed."""
    failures = []
    for part, section, (module, *arguments), quick_options in list_benchmarks(args.clip, args.other_clips, args.masks):
        if part not in args.only:
            continue
        command = ["-m", f"benchmarks.{module}", *arguments, *(quick_options.split() if args.quick else ())]
        print(f"\n## {section}\n\n$ python {shlex.join(command)}", flush=True)
        start_time = time.monotonic()
        if subprocess.run([sys.executable, *command], check=False).returncode:
            failures.append(f"python {shlex.join(command)}")
        print(f"({time.monotonic() - start_time:.0f} s)", flush=True)
    return failures


def main():
    parts = list(dict.fromkeys(benchmark.part for benchmark in list_benchmarks("", [], [])))
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("clip")
    add("other_clips", nargs="*", metavar="other")
    add(
        "--only",
        type=lambda text: parts if text == "all" else text.split(","),
        help=f"`all`, or any of {','.join(parts)} (default: {','.join(DEFAULT_PARTS)}, or all with --quick)",
    )
    add("--masks", nargs=1, default=[], help="labelled footage for evaluate and train (default: synthetic)")
    add("--quick", action="store_true", help="only check that each part runs")
    args = parser.parse_args()
    args.only = args.only or (parts if args.quick else DEFAULT_PARTS)
    if unknown_parts := set(args.only) - set(parts):
        parser.error(f"unknown part {min(unknown_parts)!r} in --only")
    with tempfile.TemporaryDirectory() as directory:
        if args.quick:
            short_path = Path(directory, "short.mjpeg")
            short_path.write_bytes(b"".join(jpeg for jpeg, _ in islice(read_frames(args.clip), QUICK_FRAME_COUNT)))
            args.clip = str(short_path)
        failures = run_parts(args)
    sys.exit("\n".join(f"failed: {command}" for command in failures) or 0)


if __name__ == "__main__":
    main()
