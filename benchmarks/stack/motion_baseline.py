"""Measures Debian's Motion daemon on the same streams, with recording disabled."""

import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from testkit.polling import wait_until
from testkit.processes import get_cpu_seconds, run_process
from testkit.redis_servers import allocate_port

URL_SCHEMES = {"its own MJPEG reader": "mjpeg", "FFmpeg": "http"}  # Motion selects a reader by the URL's scheme.
WARM_UP_SECONDS = 4


class MotionUsage(NamedTuple):
    cpu_ms: float  # per frame
    fps: float  # over all cameras
    memory_bytes: int  # proportional set size


def write_config(directory, urls, scheme, size, fps, status_port):
    """Write Motion's configuration files to `directory`, and return the path of the main one."""
    width, height = size.split("x")
    lines = ["daemon off", "log_level 1", "picture_output off", "movie_output off"]
    lines += [f"stream_port {status_port}", f"target_dir {directory}"]  # Only status.json is requested from this port.
    lines += ["stream_localhost on", "webcontrol_port 0"]
    lines += [f"width {width}", f"height {height}", f"framerate {fps:g}"]
    for index, url in enumerate(urls):
        Path(directory, f"{index}.conf").write_text(f"netcam_url {url.replace('http', scheme, 1)}\n")
        lines.append(f"camera {directory}/{index}.conf")
    path = Path(directory, "motion.conf")
    path.write_text("\n".join(lines) + "\n")
    return path


def read_frame_rates(status_port):
    """Return each camera's frames per second, or None while Motion is not listening."""
    with suppress(httpx.TransportError):
        status = httpx.get(f"http://127.0.0.1:{status_port}/status.json", timeout=30, trust_env=False).json()
        return [0 if camera["lost_connection"] else camera["fps"] for camera in status["camera_status"]]


def measure_motion(urls, scheme, size, fps, seconds):
    """Run Motion on `urls` and return its `MotionUsage` over `seconds`."""
    port = allocate_port()
    with tempfile.TemporaryDirectory() as directory:
        config_path = write_config(directory, urls, scheme, size, fps, port)
        with run_process(["motion", "-n", "-c", config_path], stderr=subprocess.DEVNULL) as child:
            process = psutil.Process(child.pid)
            wait_until(lambda: time.sleep(1) or all(read_frame_rates(port) or [0]), 300, "Motion to connect")
            time.sleep(WARM_UP_SECONDS)
            start_cpu, start_time, fps_samples = get_cpu_seconds(process), time.monotonic(), []
            while not fps_samples or time.monotonic() - start_time < seconds:
                time.sleep(1)
                fps_samples.append(sum(read_frame_rates(port)))
            cores = (get_cpu_seconds(process) - start_cpu) / (time.monotonic() - start_time)
            mean_fps, memory_bytes = statistics.fmean(fps_samples), process.memory_full_info().pss
            child.kill()  # A graceful shutdown takes many seconds.
            return MotionUsage(1000 * cores / mean_fps, mean_fps, memory_bytes)
