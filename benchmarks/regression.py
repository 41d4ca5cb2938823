"""Checks that a change leaves the masks, blobs and events of a footage directory unchanged.

    python -m benchmarks.regression record FILE     # before the change
    python -m benchmarks.regression compare FILE    # after it

Both runs must use the same CPU model, because fused multiply-add changes floating-point results.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import numpy as np

from sammi import Detector, FrameError, Rules, read_frames

DEFAULT_METHOD = "refined"
OTHER_METHODS = ("sammi", "zhu")
ALL_METHOD_SOURCES = ("masks/highway/input", "masks/office/input", "events/caviar-leftbag.mp4")
OUTPUTS = ("masks", "blobs", "events")
BLOB_FIELD_COUNT = 10  # The geometry and the features of a blob; the digest omits any later field.


def list_cases(footage_directory):
    """Return {case name: (source path, method)} for each video and CDnet sequence in `footage_directory`."""
    sources = [path for pattern in ("*/*/input", "*/*.mp4", "*/*.avi") for path in footage_directory.glob(pattern)]
    cases = {}
    for source in sources:
        name = source.relative_to(footage_directory).as_posix()
        for method in (DEFAULT_METHOD, *(OTHER_METHODS if name in ALL_METHOD_SOURCES else ())):
            cases[f"{name}:{method}"] = source, method
    return cases


def compute_digests(source, method):
    """Return a SHA-256 digest of each of `OUTPUTS` for `source`, and a summary of each event."""
    detector, rules = Detector(method=method), Rules(camera="regression")
    masks, blobs, events = hashlib.sha256(), hashlib.sha256(), []
    timestamp = 0.0
    for jpeg, timestamp in read_frames(source):
        try:
            result = detector.process(jpeg, timestamp)
        except FrameError:
            masks.update(b"invalid frame")
            continue
        masks.update(np.packbits(result.mask()))
        rows = [[blob[:BLOB_FIELD_COUNT] for blob in group] for group in (result.blobs, result.uncovered)]
        blobs.update(json.dumps(rows).encode())
        events += rules.update(result)
    events += rules.close(timestamp, "source_ended")
    summaries = [f"{event.type} {event.phase} frame={event.frame} box={event.box} {event.reason}" for event in events]
    return {
        "masks": masks.hexdigest(),
        "blobs": blobs.hexdigest(),
        "events": hashlib.sha256("\n".join(summaries).encode()).hexdigest(),
        "event_summaries": summaries,
    }


def record_cases(cases, path):
    """Write the digests of `cases` to `path`, after each case, so that an interrupted run is usable."""
    recorded = {}
    for name, case in cases.items():
        recorded[name] = compute_digests(*case)
        path.write_text(json.dumps(recorded, indent=1))
        print(f"{name}: recorded", flush=True)


def compare_cases(cases, path, outputs):
    """Print how each of `cases` differs from the digests in `path`. Return whether all of `outputs` are equal."""
    recorded = json.loads(path.read_text())
    mismatch_counts = dict.fromkeys(outputs, 0)
    for name, case in cases.items():
        if name not in recorded:
            sys.exit(f"{path} has no case {name}")
        actual, expected = compute_digests(*case), recorded[name]
        mismatches = [output for output in outputs if actual[output] != expected[output]]
        print(f"{name}: {', '.join(mismatches) + ' differ' if mismatches else 'equal'}", flush=True)
        for output in mismatches:
            mismatch_counts[output] += 1
        if "events" in mismatches:
            for sign, first, second in (("-", expected, actual), ("+", actual, expected)):
                for summary in first["event_summaries"]:
                    if summary not in second["event_summaries"]:
                        print(f"  {sign} {summary}")
    for output, count in mismatch_counts.items():
        print(f"{output}: {count} of {len(cases)} cases differ")
    return not any(mismatch_counts.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=("record", "compare"))
    parser.add_argument("file", type=Path, help="JSON file of digests")
    parser.add_argument("--footage", type=Path, default=Path("../shared/footage"), help="default: %(default)s")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="cases whose name contains any TEXT")
    parser.add_argument("--outputs", nargs="+", choices=OUTPUTS, default=OUTPUTS, help="outputs to compare")
    arguments = parser.parse_args()
    cases = list_cases(arguments.footage)
    cases = {name: case for name, case in cases.items() if any(text in name for text in arguments.only)}
    if not cases:
        parser.error(f"no case in {arguments.footage} matches {arguments.only}")
    if arguments.command == "record":
        record_cases(cases, arguments.file)
    elif not compare_cases(cases, arguments.file, arguments.outputs):
        sys.exit(1)


if __name__ == "__main__":
    main()
