"""Times `sammi evaluate` and `sammi train`, as whole commands, with their peak memory.

    python -m benchmarks.training [DIRECTORY] [--scenes 4] [--seconds 20] [--size 320x240]

DIRECTORY contains sequences in CDnet's layout; without one, synthetic scenes are used.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sammi.evaluation.dataset import find_sequences
from sammi.evaluation.detectors import list_installed_methods
from sammi.synthetic import make_random_scene


def measure_command(*arguments):
    """Run `sammi` with `arguments`, and return (wall seconds, CPU seconds, peak RSS in megabytes)."""
    start_time = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "sammi_services", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"sammi {arguments[0]} failed")
    return time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--scenes", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--size", default="320x240")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        directory = args.directory or work_directory / "synthetic"
        for seed in range(0 if args.directory else args.scenes):
            make_random_scene(seed, tuple(map(int, args.size.split("x"))), args.seconds).save(
                directory / str(seed), fps=25
            )
        make_random_scene(0, duration=1).save(work_directory / "warm-up")
        measure_command("evaluate", work_directory / "warm-up")
        frame_count = sum(map(len, find_sequences([directory])))
        commands = {
            f"evaluate {method}": ("evaluate", directory, "--method", method) for method in list_installed_methods()
        }
        commands["train sammi"] = ("train", directory, "--out", work_directory / "parameters.json")
        print(f"{frame_count:,} frames\n{'':18}  wall s   CPU s  CPU ms a frame  peak MB")
        for name, command in commands.items():
            wall_seconds, cpu_seconds, peak_mb = measure_command(*command)
            print(
                f"{name:18}{wall_seconds:8.1f}{cpu_seconds:8.1f}{1000 * cpu_seconds / frame_count:16.2f}{peak_mb:9.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
