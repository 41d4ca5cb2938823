"""Compares the events of each clip with and without `idle_fps`, and times the detector in both runs.

    python -m benchmarks.idle CLIP [CLIP ...] [--idle-fps 2]

A CLIP may be a directory to search. Each camera has a counting line across each axis and a zone. The last column
is a control: the differences that omitting only the clip's first frame causes, with no skipping.
"""

import argparse
import time
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.library import find_clips
from sammi import Detector, FrameResult, Rules, read_frames
from sammi.idle_skipper import IdleSkipper
from sammi.result import CHECK_INTERVAL_SECONDS
from sammi.warm_up import warm_up

RULE_SETTINGS = {
    "lines": [{"name": "x", "from": [0.5, 0], "to": [0.5, 1]}, {"name": "y", "from": [0, 0.6], "to": [1, 0.6]}],
    "zones": [{"name": "left", "polygon": [[0, 0], [0.4, 0], [0.4, 1], [0, 1]]}],
}


def run_pipeline(frames, idle_fps):
    """Return the events, the number of skipped frames and the detector's CPU seconds."""
    skipper, rules, start_cpu = IdleSkipper(Detector(idle_fps=idle_fps)), Rules(**RULE_SETTINGS), time.thread_time()
    results = [result for frame in frames for _, result in skipper.submit(None, *frame)]
    results += [result for _, result in skipper.flush()]
    cpu_seconds = time.thread_time() - start_cpu
    events = [event for result in results if isinstance(result, FrameResult) for event in rules.update(result)]
    return events, results.count(None), cpu_seconds


def list_unmatched(events, other_events, max_shift):
    """Return those of `events` for which `other_events` has no event of the same kind within `max_shift` seconds."""

    def get_kind(event):
        return event.type, event.phase, event.reason, *map(event.details.get, ("line", "direction", "zone"))

    remaining, unmatched = list(other_events), []
    for event in events:
        for index, other in enumerate(remaining):
            if get_kind(other) == get_kind(event) and abs(other.timestamp - event.timestamp) <= max_shift:
                del remaining[index]
                break
        else:
            unmatched.append(event)
    return unmatched


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.idle", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("clips", nargs="+", type=Path, metavar="clip")
    parser.add_argument("--idle-fps", type=float, default=2)
    args = parser.parse_args()
    warm_up()
    # A timer that expires in an idle scene is noticed at the next sample.
    compare, totals = partial(list_unmatched, max_shift=1 / args.idle_fps + CHECK_INTERVAL_SECONDS), Counter()
    print("| Clip | Frames | Skipped | CPU time | Events | Missing | Added | Control |\n|---" + "|--:" * 7 + "|")
    for clip in (found for path in args.clips for found in find_clips(path)):
        frames = list(read_frames(str(clip)))
        events, skipped_count, cpu_seconds = run_pipeline(frames, args.idle_fps)
        expected, _, full_cpu_seconds = run_pipeline(frames, None)
        differences = {"missing": compare(expected, events), "added": compare(events, expected)}
        counts = {"frames": len(frames), "skipped": skipped_count, "events": len(expected)}
        counts |= {name: len(unmatched) for name, unmatched in differences.items()}
        control_events, _, _ = run_pipeline(frames[1:], None)
        counts["in the control"] = len(compare(expected, control_events) + compare(control_events, expected))
        totals.update(counts)
        row = clip.stem, len(frames), skipped_count, f"{cpu_seconds / full_cpu_seconds:.2f}×", *[*counts.values()][2:]
        print("|", " | ".join(map(str, row)), "|", flush=True)
        for name, unmatched in differences.items():
            for event in unmatched:
                print(f"  {name}: {event.type} {event.phase} at {event.timestamp:.2f} s")
    print(", ".join(f"{count} {name}" for name, count in totals.items()))


if __name__ == "__main__":
    main()
