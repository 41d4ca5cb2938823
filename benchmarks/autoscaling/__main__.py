"""Scales local workers by the HPA's algorithm while cameras are added and removed. The exit status is 1 on a failure.

The stabilisation settings are those of the rendered overlay. The frames are small, the target load is low and the
minimum is one replica, so that the services can scale on a machine with two cores.
"""

import argparse
import os
import statistics
import sys
import tempfile

from benchmarks.autoscaling.run import run_autoscaling
from testkit.hpa_model import SYNC_SECONDS

STEADY_STATE_SAMPLE_COUNT = 8  # the last two minutes of a phase


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.autoscaling", description=__doc__)
    add_argument = parser.add_argument
    add_argument("--overlay", choices=("keda", "hpa"), default="keda", help="scale on /v1/scaling, or on CPU")
    add_argument("--few", dest="base_camera_count", type=int, default=10, help="cameras in phases 1 and 3")
    add_argument("--many", dest="peak_camera_count", type=int, default=100, help="cameras in phase 2")
    add_argument("--fps", type=float, default=10, help="a lower rate plays the scenario in slow motion, with less load")
    add_argument("--minutes", type=float, nargs=3, default=(1, 8, 10), help="of each phase, on the autoscaler's clock")
    add_argument("--speed", type=float, default=1, help="speed-up factor of the autoscaler's clock")
    add_argument("--target-load", type=float, default=0.08, help="cores per replica; an idle one uses about 0.015")
    add_argument("--least", dest="min_replicas", type=int, default=1, help="minimum replicas of each service")
    add_argument("--keep", dest="log_directory", metavar="DIR", help="a new directory in which to keep the logs")
    return parser.parse_args()


def check_scaling(replica_set, phases, min_replicas):
    """Print how `replica_set` scaled in each phase, and yield a message for each failure."""
    service, final_counts = replica_set.service, []
    for camera_count, samples in phases:
        interval = (samples[0].time - SYNC_SECONDS + 1, samples[-1].time + 1)
        required = statistics.median(sample.usage[service] for sample in samples[-STEADY_STATE_SAMPLE_COUNT:])
        final_counts.append(replica_count := samples[-1].replicas[service])
        changes = ", ".join(f"{change:+} at {offset + 1} s" for offset, change in replica_set.list_changes(*interval))
        print(
            f"{service}, {camera_count} cameras: {replica_count} replicas, {required:.1f} required; "
            f"{changes or 'no change'}"
        )
        # The HPA uses the maximum recommendation in its window, so it may keep one spare replica.
        if not 0.9 * required <= replica_count < max(required, min_replicas) + 2:
            yield f"{service} has {replica_count} replicas at {camera_count} cameras, but requires {required:.1f}"
        if reversal_count := replica_set.count_reversals(*interval):
            yield f"{service} changed direction {reversal_count} times at {camera_count} cameras"
    if not final_counts[0] < final_counts[1] > final_counts[2]:
        yield f"{service} did not scale up and down; if its load was too low, lower --target-load"


def check_events(result):
    """Print the frame and event counts of `result`, and yield a message for each failure."""
    comparison, gaps = result.comparison, result.gap_seconds
    print(f"{comparison.frame_count} frames stored ({comparison.frame_count / result.sent_frame_count:.1%})")
    print(f"{len(comparison.skipped_frames)} of those not analysed")
    print(
        f"{len(gaps)} gaps at ingest: median {statistics.median(gaps or [0]):.2f} s, max {max(gaps, default=0):.2f} s"
    )
    print(
        f"{comparison.expected_count} events in a reference run on those frames, {comparison.delivered_count} delivered"
    )
    print(f"{result.scripted_event_count} scripted events, {result.missed_events.total()} not reported")
    if comparison.skipped_frames or not comparison.is_identical:
        yield f"the feed differs from the reference run's: lost {comparison.lost}, repeated {comparison.repeated}"
    for event_type, count in result.missed_events.items():
        yield f"{count} of {event_type} not reported"


def main():
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary_directory:
        result = run_autoscaling(args.log_directory or temporary_directory, args)
    print(f"\n{args.overlay} at speed {args.speed:g}; {os.cpu_count()} cores, load {os.getloadavg()[2]:.1f}")
    failures = []
    for replica_set in result.replica_sets:
        failures += check_scaling(replica_set, result.phases, args.min_replicas)
    failures += check_events(result)
    for failure in failures:
        print("FAILED:", failure)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
