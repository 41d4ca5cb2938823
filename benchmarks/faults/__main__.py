"""Injects faults into real workers and Redis servers, and checks the feed. Exits with status 1 on a failure."""

import argparse
import os
import sys
import tempfile
import time

from testkit.fault_injection.run import FaultPlan, run_faults
from testkit.fault_injection.topologies import TOPOLOGIES

parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
parser.add_argument("--topology", choices=TOPOLOGIES, default="standalone", help="how the durable Redis is deployed")
parser.add_argument("--workers-only", action="store_true", help="fault only detector and events; require an equal feed")
parser.add_argument("--cameras", type=int, default=20)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--every", type=float, default=2.5, metavar="SECONDS", help="the mean time between faults")
parser.add_argument("--outage", type=float, metavar="SECONDS", help="the duration of a Redis fault (default: up to 7)")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--keep", metavar="DIR", help="a new directory for the logs and the recorded frames")
args = parser.parse_args()

start_time = time.monotonic()
plan = FaultPlan(args.topology, args.workers_only, args.cameras, args.faults, args.every, args.outage, args.seed)
with tempfile.TemporaryDirectory() as temporary_directory:
    report = run_faults(args.keep or temporary_directory, plan)

comparison, counts = report.comparison, report.injector.injected_counts
print(f"{plan}, {time.monotonic() - start_time:.0f} s, load {os.getloadavg()[1]:.1f}")
print(f"{counts.total()} faults:", ", ".join(f"{count} {fault}" for fault, count in sorted(counts.items())))
print(f"{comparison.frame_count} frames stored, of which {len(comparison.skipped_frames)} lie in a recorded gap")
print(f"{comparison.expected_count} events expected, {comparison.delivered_count} delivered")
print(f"{len(comparison.lost)} lost, {len(comparison.repeated)} repeated, {len(comparison.extra)} extra")
print(f"{len(comparison.inside_gaps)} inside a gap, {len(comparison.recovered)} true events that the reference missed")
print("the feed", "equals" if comparison.is_identical else "does not equal", "the reference run's in every field")
for failure in report.failures:
    print("FAILED:", failure)
sys.exit(bool(report.failures))
