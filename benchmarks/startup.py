"""Measures start-up times, and the detector's results and speed when Numba targets older CPUs.

    python -m benchmarks.startup CLIP

Each x86-64 target gets an empty kernel cache, so this compiles three times.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.library import DEFAULT_ENCODING, measure_row, reencode_clip
from sammi import Detector, read_frames

ROUND_COUNT = 5
CPU_TARGETS = {
    "Native": {},
    "AVX2": {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""},
    "Generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}
FIRST_FRAME_SCRIPT = "import sys, sammi; sammi.Detector().process(open(sys.argv[1], 'rb').read(), 0)"


def time_python(arguments, variables):
    """Return the wall seconds of a Python process with `arguments` and the extra environment `variables`."""
    start_time = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=os.environ | variables, check=True, capture_output=True)
    return time.perf_counter() - start_time


def run_child(capture_path):
    """Save the masks next to `capture_path` and print the speed. It runs in a child process for each CPU target."""
    frames = list(read_frames(capture_path))
    np.save(capture_path.with_suffix(".npy"), [result.mask() for result in Detector().process_many(frames)])
    print(*measure_row([jpeg for jpeg, _ in frames])[1:3], sep=" | ", end="")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip", type=Path)
    parser.add_argument(
        "--cpus", nargs="+", choices=CPU_TARGETS, default=CPU_TARGETS, help="the targets to compile for"
    )
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return run_child(args.clip)
    with tempfile.TemporaryDirectory() as directory:
        jpegs = list(reencode_clip(args.clip, **DEFAULT_ENCODING))
        capture_path, first_frame_path = Path(directory, "all.mjpeg"), Path(directory, "one.jpg")
        capture_path.write_bytes(b"".join(jpegs))
        first_frame_path.write_bytes(jpegs[0])
        sammi = ["-m", "sammi_services"]
        commands = {
            "`sammi --help`": [*sammi, "--help"],
            "Python, to the first frame's result": ["-c", FIRST_FRAME_SCRIPT, first_frame_path],
            "`sammi analyze` of one frame, with its report": [*sammi, "analyze", first_frame_path, "--out", directory],
        }
        print("| With kernels compiled | Seconds |\n|---|--:|")
        for name, arguments in commands.items():
            print(f"| {name} | {min(time_python(arguments, {}) for _ in range(ROUND_COUNT)):.2f} |", flush=True)

        print("\n| CPU | Cold start, s | ms a frame | Against the baseline | Foreground pixels that differ |")
        print("|---" + "|--:" * 4 + "|")
        native_masks = None
        for name in args.cpus:
            variables = CPU_TARGETS[name] | {"NUMBA_CACHE_DIR": str(Path(directory, name))}
            cold_start_seconds = time_python(["-c", FIRST_FRAME_SCRIPT, first_frame_path], variables)
            print(f"| {name} | {cold_start_seconds:.0f} | ", end="", flush=True)
            command = [sys.executable, "-m", "benchmarks.startup", capture_path, "--child"]
            subprocess.run(command, env=os.environ | variables, check=True, stderr=subprocess.DEVNULL)
            masks = np.load(capture_path.with_suffix(".npy"))
            native_masks = masks if native_masks is None else native_masks
            print(f" | {(masks != native_masks).sum() / native_masks.sum():.2%} |", flush=True)
    return None


if __name__ == "__main__":
    main()
