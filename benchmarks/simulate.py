"""Measures the CPU and memory of `sammi simulate` with one client per camera.

python -m benchmarks.simulate [--cameras 1000] [--fps 2] [--size 768x576] [--seconds 10]
"""

import argparse
import contextlib
import resource
import selectors
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import psutil

from testkit.processes import get_cpu_seconds

WARM_UP_SECONDS = 5  # for rendering the scene


def count_received_frames(selector, seconds):
    """Read from the sockets in `selector` for `seconds`, and return the number of frames received."""
    frame_count, deadline = 0, time.monotonic() + seconds
    while time.monotonic() < deadline:
        frame_count += sum(key.fileobj.recv(1 << 18).count(b"--frame\r\n") for key, _ in selector.select(0.1))
    return frame_count


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cameras", type=int, default=1000)
    parser.add_argument("--fps", default="2")
    parser.add_argument("--size", default="768x576")
    parser.add_argument("--seconds", type=float, default=10)
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (args.cameras + 100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    options = f"--cameras {args.cameras} --fps {args.fps} --size {args.size} --duration 16 --port 0".split()
    start_time = time.monotonic()
    with contextlib.ExitStack() as stack:
        command = [sys.executable, "-m", "sammi_services", "simulate", *options]
        simulator = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(simulator.terminate)
        port = urlsplit(simulator.stdout.readline().split()[1]).port
        print(f"serving after {time.monotonic() - start_time:.1f} s")
        selector = selectors.DefaultSelector()
        for camera in range(1, args.cameras + 1):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(b"GET /%d.mjpg HTTP/1.0\r\n\r\n" % camera)
            selector.register(client, selectors.EVENT_READ)
        count_received_frames(selector, WARM_UP_SECONDS)
        process = psutil.Process(simulator.pid)
        start_cpu = get_cpu_seconds(process)
        frame_count = count_received_frames(selector, args.seconds)
        cpu_seconds = get_cpu_seconds(process) - start_cpu
        print(
            f"{frame_count / args.seconds:,.0f} frames/s, {1e6 * cpu_seconds / frame_count:.0f} µs of CPU each, "
            f"{process.memory_info().rss / 2**20:.0f} MB"
        )


if __name__ == "__main__":
    main()
