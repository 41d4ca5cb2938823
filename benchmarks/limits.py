"""Sends the API input at and past each stated limit, with every service of `sammi up` under a memory cap.

    python -m benchmarks.limits [--cap 1024] [--clients 64] [--cameras 4]

The cap is RLIMIT_DATA, in MiB per process, so this needs Linux.
It fails on an unexpected status or a service's exit. Run it on an idle machine: with a fraction of a core, ingest
cannot store 16 MiB frames of every camera within 5 s, and their requests get 503.
"""

import argparse
import io
import itertools
import json
import math
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from PIL import Image

from sammi.jpeg.markers import MAX_BYTES
from testkit.camera_server import make_test_frame
from testkit.local_stack import run_sammi_command
from testkit.polling import wait_until

MIB = 1 << 20


def make_polygon(point_count):
    return [
        [0.5 + 0.4 * math.cos(index * math.tau / point_count), 0.5 + 0.4 * math.sin(index * math.tau / point_count)]
        for index in range(point_count)
    ]


def make_zones_body(count, point_count):
    return json.dumps(
        {"zones": [{"name": f"zone {index}", "polygon": make_polygon(point_count)} for index in range(count)]}
    ).encode()


def make_jpeg(width, height):
    Image.new("L", (width, height), 128).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def pad_jpeg(jpeg, size):
    comment = b"\xff\xfe\xff\xff" + b" " * 0xFFFD
    return jpeg[:2] + comment * ((size - len(jpeg)) // len(comment)) + jpeg[2:]


def build_cases():
    """Return (name, whether the body is a pushed frame, body, expected status) for each input."""
    header = b"--b\r\nContent-Type: image/jpeg\r\nX: " + b"x" * 17_000 + b"\r\n\r\n"
    return [
        ("64 zones of 256 points", False, make_zones_body(64, 256), 200),
        ("65 zones", False, make_zones_body(65, 3), 422),
        ("257 points", False, make_zones_body(1, 257), 422),
        ("JSON of 4 MiB", False, b'{"zones": null}'.ljust(4 * MIB), 200),
        ("4 MiB of empty lists", False, b'{"ignore": [' + b"[]," * (4 * MIB // 3 - 10) + b"[]]}", 413),
        ("4 MiB of unknown fields", False, json.dumps({f"{index:x}": 0 for index in range(340_000)}).encode(), 413),
        ("4,900 unknown fields", False, json.dumps({f"{index:x}": 0 for index in range(4900)}).encode(), 422),
        ("JSON of 40 MiB", False, b"{}".ljust(40 * MIB), 413),
        ("a frame of 16 MiB", True, pad_jpeg(make_test_frame(), MAX_BYTES), 202),
        ("a frame of 17 MiB", True, pad_jpeg(make_test_frame(), MAX_BYTES + MIB), 413),
        ("a frame of 51 megapixels", True, make_jpeg(8500, 6000), 413),
        ("a part's headers of 17 KiB", True, header + make_test_frame() + b"\r\n--b--\r\n", 413),
    ]


def read_peak_rss_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) >> 10


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cap", type=int, default=1024)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--cameras", type=int, default=4, help="number of cameras that push frames")
    args, failures = parser.parse_args(), []
    with (
        tempfile.TemporaryDirectory() as directory,
        run_sammi_command("up", "--data-dir", directory) as (supervisor, api),
    ):
        tokens = {}
        for camera in ("door", *(f"door-{number}" for number in range(1, args.cameras))):
            api.post("/v1/cameras", json={"id": camera}).raise_for_status()
            tokens[camera] = api.post(f"/v1/cameras/{camera}/push-token").json()["token"]
        camera_cycle = itertools.cycle(tokens)
        wait_until(lambda: len(api.get("/v1/cameras/door").json()["status"]["workers"]) == 3, 600)
        children = psutil.Process(supervisor.pid).children()
        services = {child.name().split()[1]: child for child in children if child.name().startswith("sammi ")}
        for service in services.values():
            service.rlimit(resource.RLIMIT_DATA, (args.cap * MIB,) * 2)

        def send_request(is_frame, body):
            if is_frame:
                camera = next(camera_cycle)
                headers = {"Authorization": f"Bearer {tokens[camera]}"}
                return api.post(f"/v1/cameras/{camera}/frames", content=body, headers=headers)
            return api.patch("/v1/cameras/door", content=body, headers={"Content-Type": "application/json"})

        print(f"{'input':28}{'status':>7}{'alone ms':>10}{'peak MiB':>10}{'429s':>6}  detail")
        for name, is_frame, body, expected_status in build_cases():
            start_time = time.perf_counter()
            reply, elapsed = send_request(is_frame, body), time.perf_counter() - start_time
            with ThreadPoolExecutor(args.clients) as executor:
                concurrent_replies = list(executor.map(send_request, [is_frame] * args.clients, [body] * args.clients))
            replies = [
                reply,
                *(response for response in concurrent_replies if not (is_frame and response.status_code == 429)),
            ]
            failures += [f"{name}: every concurrent request got 429"] * (len(replies) == 1)
            failures += [
                f"{name}: {response.status_code} {response.text[:200]}"
                for response in replies
                if response.status_code != expected_status
            ]
            detail = reply.json().get("detail", "")[:70]
            columns = (
                f"{1000 * elapsed:10.0f}{read_peak_rss_mib(services['events']):10}{args.clients + 1 - len(replies):6}"
            )
            print(f"{name:28}{reply.status_code:7}{columns}  {detail}", flush=True)
        failures += [f"{name} exited" for name, service in services.items() if not service.is_running()]
        running = {name: service for name, service in services.items() if service.is_running()}
        print("peak MiB:", ", ".join(f"{name} {read_peak_rss_mib(service)}" for name, service in running.items()))
        supervisor.terminate()
        supervisor.wait()
    raise SystemExit("; ".join(sorted(set(failures))) or 0)


if __name__ == "__main__":
    main()
