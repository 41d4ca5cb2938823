"""Compares `Detector` with the OpenCV baselines, from JPEG bytes to blobs, on one core.

    python -m benchmarks.library CLIP [OTHER ...] [--rows usual,other] [--frames 320]

CLIP is re-encoded for each row. The start of each OTHER is used at its own size, and the slowest of them is reported.
Both are anything that `read_frames` takes, and an OTHER may be a directory to search for videos and CDnet sequences.
The candidates are interleaved, and each batch's time is its minimum over the rounds, which excludes interference
from other processes. The slowest window is the run of consecutive batches that takes `process_many` longest.
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image

from benchmarks import baselines
from sammi import Detector, read_frames
from sammi.jpeg.markers import read_frame_size
from sammi.synthetic import Noise, Pedestrian, Scene, encode_jpeg

BATCH_SIZE, ROUND_COUNT = 16, 3
WARM_UP_BATCHES = 6  # excluded from the results; at most half of a short clip
WINDOW_BATCHES = 3
FULL_MOG2_BATCHES = 2  # Full-size MOG2 is slow, and later batches would only be slower.
FPS = 25
VIDEO_SUFFIXES = {".avi", ".mkv", ".mov", ".mp4"}
DEFAULT_ENCODING = {"size": (768, 576), "quality": 75, "sampling": "420", "frame_count": 320}
ENCODING_OVERRIDES = {
    "320×240": {"size": (320, 240)},
    "1920×1080": {"size": (1920, 1080), "frame_count": 192},
    "3840×2160": {"size": (3840, 2160), "frame_count": 144},
    "Quality 50": {"quality": 50},
    "Quality 95": {"quality": 95},
    "4:2:2": {"sampling": "422"},
}


def create_detector(method, batched=True):
    """Return a function that passes a batch of frames to a new `Detector`."""
    detector = Detector(method=method)
    return detector.process_many if batched else lambda frames: [detector.process(*frame) for frame in frames]


CANDIDATES = {
    "process_many": lambda: create_detector("refined"),
    "process": lambda: create_detector("refined", batched=False),
    "sammi": lambda: create_detector("sammi"),
    "zhu": lambda: create_detector("zhu"),
    "baseline": baselines.create_scaled_mog2,
}


def reencode_clip(clip, size, quality, sampling, frame_count):
    for jpeg, _ in itertools.islice(read_frames(clip), frame_count):
        image = Image.fromarray(simplejpeg.decode_jpeg(jpeg)).resize(size, Image.Resampling.BILINEAR)
        yield simplejpeg.encode_jpeg(np.asarray(image), quality, colorsubsampling=sampling)


def render_crowd(pedestrian_count):
    """Return the JPEGs of a synthetic scene with `pedestrian_count` pedestrians in view at a time."""
    rng = np.random.default_rng(0)
    crowd = []
    for seed in range(2 * pedestrian_count):
        start_time, y, x_range = seed * 6 / pedestrian_count - 3, rng.uniform(0.35, 1), rng.permutation([-0.1, 1.1])
        path = [(start_time + 3, x_range[0], y), (start_time + 9, x_range[1], y)]
        crowd.append(Pedestrian(path, height=0.15 + 0.25 * y, seed=seed))
    scene = Scene(crowd, [Noise()], duration=12, size=DEFAULT_ENCODING["size"])
    return (
        encode_jpeg(scene.render(timestamp).image, DEFAULT_ENCODING["quality"])
        for timestamp in scene.get_timestamps(FPS)
    )


def find_clips(path):
    """Return the videos and the `input` directories of CDnet sequences under `path`, or else `path` itself."""
    found = [entry for entry in path.rglob("*") if entry.suffix in VIDEO_SUFFIXES or entry.name == "input"]
    return sorted(found) or [path]


def build_row_groups(clip):
    """Return {group name: {row name: lazy iterator of JPEGs}}."""
    return {
        "usual": {"768×576": reencode_clip(clip, **DEFAULT_ENCODING)},
        "whole": {"The whole clip": reencode_clip(clip, **DEFAULT_ENCODING | {"frame_count": None})},
        "changed": {
            name: reencode_clip(clip, **DEFAULT_ENCODING | overrides) for name, overrides in ENCODING_OVERRIDES.items()
        },
        "drawn": {"Synthetic, empty": render_crowd(0), "Synthetic, 30 people": render_crowd(30)},
    }


def time_batches(run, batches):
    """Return the CPU milliseconds per frame of each batch."""
    times = []
    for batch in batches:
        start_time = time.thread_time()
        run(batch)
        times.append(1000 * (time.thread_time() - start_time) / BATCH_SIZE)
    return np.array(times)


def split_batches(jpegs):
    """Return `jpegs` as full batches of (jpeg, timestamp) pairs."""
    frames = [(jpeg, index / FPS) for index, jpeg in enumerate(jpegs)]
    return [frames[start : start + BATCH_SIZE] for start in range(0, len(frames) - BATCH_SIZE + 1, BATCH_SIZE)]


def time_candidates(names, batches):
    """Return, for each candidate in `names`, the minimum milliseconds per frame of each batch after the warm-up."""
    min_times = dict.fromkeys(names, np.inf)
    for _, name in itertools.product(range(ROUND_COUNT), names):
        times = time_batches(CANDIDATES[name](), batches)
        min_times[name] = np.minimum(min_times[name], times[min(WARM_UP_BATCHES, len(batches) // 2) :])
    return min_times


def print_footage_table(paths, frame_count):
    """Print the speed of `process_many` on the first `frame_count` frames of each of `paths`, slowest first."""
    rows = []
    for path in paths:
        jpegs = [jpeg for jpeg, _ in itertools.islice(read_frames(path), frame_count)]
        min_times = time_candidates(("process_many", "baseline"), split_batches(jpegs))
        batched_ms, baseline_ms = (times.mean() for times in min_times.values())
        rows.append(
            (baseline_ms / batched_ms, f"{path.parent.name}/{path.name}", read_frame_size(jpegs[0]), batched_ms)
        )
    rows.sort()
    print("\n| Footage | Size | ms | `process_many` |\n|---|--:|--:|--:|")
    for ratio, name, (width, height), batched_ms in rows:
        print(f"| {name} | {width}×{height} | {batched_ms:.3f} | {ratio:.2f}× |")
    print(f"\nSlowest: {rows[0][1]} at {rows[0][0]:.2f}×. Median: {np.median([row[0] for row in rows]):.2f}×.")


def measure_row(jpegs):
    """Return the formatted cells of the table's row for `jpegs`."""
    batches = split_batches(jpegs)
    min_times = time_candidates(CANDIDATES, batches)
    full_mog2_ms = time_batches(baselines.create_full_mog2(), batches[:FULL_MOG2_BATCHES])[1:].min()
    batched_ms, single_ms, sammi_ms, zhu_ms, baseline_ms = (times.mean() for times in min_times.values())
    window_times = {
        name: np.convolve(times, np.ones(WINDOW_BATCHES) / WINDOW_BATCHES, "valid") for name, times in min_times.items()
    }
    slowest_index = window_times["process_many"].argmax()
    slowest_ratio = window_times["baseline"][slowest_index] / window_times["process_many"][slowest_index]
    ratios = (
        baseline_ms / batched_ms,
        slowest_ratio,
        baseline_ms / single_ms,
        baseline_ms / sammi_ms,
        baseline_ms / zhu_ms,
    )
    cells = (
        f"{np.mean([len(jpeg) for jpeg in jpegs]) / 1000:.0f}",
        f"{batched_ms:.3f}",
        *(f"{ratio:.2f}×" for ratio in ratios),
    )
    return *cells, f"{full_mog2_ms / batched_ms:.0f}×"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip", type=Path)
    parser.add_argument("other_clips", type=Path, nargs="*", metavar="other")
    parser.add_argument("--rows", default="usual,whole,changed,drawn,other", help="default: %(default)s")
    parser.add_argument("--frames", type=int, default=320, help="frames of each OTHER (default: %(default)s)")
    args = parser.parse_args()
    selected_groups = args.rows.split(",")
    rows = [
        row for name, group in build_row_groups(args.clip).items() if name in selected_groups for row in group.items()
    ]
    if rows:
        print("| Input | KB | ms | `process_many` | Slowest window | `process` | `sammi` | `zhu` | Against full MOG2 |")
        print("|---" + "|--:" * 8 + "|")
    for name, jpegs in rows:
        print("|", " | ".join([name, *measure_row(list(jpegs))]), "|", flush=True)
    if "other" in selected_groups and args.other_clips:
        print_footage_table([clip for path in args.other_clips for clip in find_clips(path)], args.frames)


if __name__ == "__main__":
    main()
