"""Times `sammi analyze` on a long MJPEG file, compared with `process_many` on the same frames.

    python -m benchmarks.analyze [SOURCE] [--frames 90000] [--method refined]

SOURCE is anything that `read_frames` takes; without one, a synthetic scene is used. It is played forwards
and backwards until the file is long enough. `analyze` is timed as a whole command, start-up included.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sammi import Detector, read_frames
from sammi.config.detection import DetectorSettings
from sammi.synthetic import make_demo_scene

DISTINCT_FRAME_COUNT, BATCH_SIZE, ROUND_COUNT, JOB_COUNT = 3000, 16, 2, 2


def time_library(jpegs, method):
    """Return (wall seconds, CPU seconds) of `process_many` on `jpegs`."""
    detector, frames = Detector(method=method), [(jpeg, index / 25) for index, jpeg in enumerate(jpegs)]
    start_wall, start_cpu = time.perf_counter(), time.process_time()
    for start in range(0, len(frames), BATCH_SIZE):
        detector.process_many(frames[start : start + BATCH_SIZE])
    return time.perf_counter() - start_wall, time.process_time() - start_cpu


def time_command(path, method, job_count=None):
    """Return (wall seconds, CPU seconds) of `sammi analyze` on the file at `path`, or on `job_count` copies at once."""
    command = [sys.executable, "-m", "sammi_services", "analyze", "--out", path.parent, "--method", method]
    command += [*[path] * job_count, "--jobs", str(job_count)] if job_count else [path]
    start_times, start_wall = os.times(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start_wall, sum(os.times()[2:4]) - sum(start_times[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", nargs="?")
    parser.add_argument("--frames", type=int, default=90_000, help="an hour, by default")
    parser.add_argument("--method", default=DetectorSettings().method)
    args = parser.parse_args()
    source = read_frames(args.source) if args.source else make_demo_scene().iter_frames()
    distinct_jpegs = [jpeg for jpeg, _ in itertools.islice(source, DISTINCT_FRAME_COUNT)]
    jpegs = list(itertools.islice(itertools.cycle(distinct_jpegs + distinct_jpegs[::-1]), args.frames))
    time_library(jpegs[:100], args.method)
    with tempfile.TemporaryDirectory() as directory:
        long_path, short_path = Path(directory, "long.mjpeg"), Path(directory, "short.mjpeg")
        short_path.write_bytes(jpegs[0])
        with long_path.open("wb") as file:
            for jpeg in jpegs:
                file.write(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
                )
        rounds = [
            (
                time_library(jpegs, args.method),
                time_command(long_path, args.method),
                time_command(short_path, args.method),
                time_command(long_path, args.method, JOB_COUNT),
            )
            for _ in range(ROUND_COUNT)
        ]
    print(f"{len(jpegs):,} frames of {sum(map(len, jpegs)) / len(jpegs) / 1000:.0f} kB, method {args.method}")
    for index, clock in enumerate(("wall", "CPU")):
        library_seconds, command_seconds, startup_seconds, jobs_seconds = (
            min(times[index] for times in samples) for samples in zip(*rounds, strict=True)
        )
        print(
            f"{clock:5}process_many {library_seconds:.2f} s, analyze {command_seconds:.2f} s: "
            f"{command_seconds / library_seconds:.2f}×; {(command_seconds - startup_seconds) / library_seconds:.2f}× "
            f"without its {startup_seconds:.2f} s of start-up"
        )
        # With a core for each job, their CPU time divided by their number is the wall time.
        rate_ratio = JOB_COUNT * library_seconds / (jobs_seconds if clock == "wall" else jobs_seconds / JOB_COUNT)
        print(f"     --jobs {JOB_COUNT} {jobs_seconds:.2f} s: {rate_ratio:.2f}× the rate of process_many")


if __name__ == "__main__":
    main()
