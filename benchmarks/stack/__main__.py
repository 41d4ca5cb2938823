"""Measures `sammi up` on simulated cameras. Run it on an idle machine."""

import argparse
import os
import shutil

from benchmarks.stack.measurements import MEASUREMENTS
from sammi_services.runtime.startup import raise_open_file_limit
from sammi_services.store.keys import SERVICES

parser = argparse.ArgumentParser(prog="python -m benchmarks.stack", description=__doc__)
add_argument = parser.add_argument
add_argument(
    "measurement",
    choices=MEASUREMENTS,
    help=" ".join(f"{name}: {function.__doc__}" for name, function in MEASUREMENTS.items()),
)
add_argument("source", nargs="?", help="a clip for the cameras to play (default: the synthetic demo scene)")
add_argument("--cameras", type=int, default=100)
add_argument("--size", default="768x576")
add_argument("--fps", type=float, default=10)
add_argument("--quality", type=int, default=80)
add_argument("--clip-seconds", type=float, default=60, help="duration of the looped part of the clip")
add_argument("--stagger", type=float, default=60, help="range of the cameras' offsets into the clip, in seconds")
add_argument("--seconds", type=float, default=30, help="duration of each measurement")
add_argument("--minutes", type=float, default=20, help="soak: duration")
add_argument("--load", type=float, default=0.7, help="latency: target load of the busiest worker, in cores")
add_argument("--motion-cameras", type=int, default=20, help="summary: no more than Motion can process; 0 skips Motion")
add_argument("--service", choices=SERVICES, default="detector", help="overload: the service to limit")
add_argument("--share", dest="cpu_fraction", type=float, default=0.5, help="overload: limit as a fraction of its usage")
args = parser.parse_args()
if args.measurement == "summary" and args.cameras < 2:
    parser.error(f"summary needs --cameras 2 or more, got {args.cameras}")
if args.measurement == "summary" and args.motion_cameras > 1 and not shutil.which("motion"):
    parser.error("Motion is not installed: `apt install motion`, or skip it with --motion-cameras 0")

raise_open_file_limit()
print(f"{args.size} at quality {args.quality}; {os.cpu_count()} cores, initial load {os.getloadavg()[0]:.1f}")
MEASUREMENTS[args.measurement](args)
