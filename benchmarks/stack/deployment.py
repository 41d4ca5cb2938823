"""Runs `sammi simulate` and `sammi up` as users do, and samples the resource usage of their processes."""

import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import redis

from sammi.config.camera import CameraConfig
from sammi.config.file import dump_config
from sammi_services.local.data_directory import DataDirectory
from sammi_services.local.supervisor import build_sammi_command
from sammi_services.runtime.malloc_tuning import TRIM_INTERVAL_SECONDS
from sammi_services.store.result_archive import compute_archive_bytes, get_archive_key
from testkit.polling import wait_until
from testkit.processes import run_process
from testkit.service_stack import make_bearer_headers

ROLES = ("ingest", "detector", "events", "jobs", "redis")  # Any other process has the role "up".
COUNTING_LINE = {"name": "gate", "from": [0.5, 0], "to": [0.5, 1]}
MB = 1e6
MAX_RAMP_SECONDS = 20
MAX_ONLINE_LAG_SECONDS = 2  # A camera with more lag is still catching up.


def format_by_role(values, digits=2):
    return ", ".join(f"{role} {value:.{digits}f}" for role, value in sorted(values.items()))


def run_simulator(args, camera_count, fps):
    """Return `serve_clip` for the source, size and quality in `args`."""
    options = ["--size", args.size, "--quality", args.quality, "--duration", args.clip_seconds]
    return serve_clip(args.source, camera_count, fps, args.stagger, options)


@contextmanager
def serve_clip(path, camera_count, fps, stagger=0, options=()):
    """Yield the URLs of `camera_count` simulated cameras, once the simulator has loaded their whole clip."""
    options = ["--cameras", camera_count, "--fps", fps, "--stagger", stagger, "--port", 0, *options]
    options += [path] if path else []
    with run_process(build_sammi_command("simulate", *options), stdout=subprocess.PIPE) as simulator:
        base_url = simulator.stdout.readline().split()[1].removesuffix("/1.mjpg")
        process = psutil.Process(simulator.pid)
        wait_until(lambda: process.cpu_percent(1) < 1, 900, "the simulator to encode its frames")
        yield [f"{base_url}/{number}.mjpg" for number in range(1, camera_count + 1)]


class Deployment:
    """A running `sammi up`, with clients of its API and of both Redis servers."""

    def __init__(self, supervisor_pid, data_directory):
        self.supervisor, self.data_directory = psutil.Process(supervisor_pid), data_directory
        variables = DataDirectory(data_directory).read_variables()
        headers = make_bearer_headers(variables["SAMMI_ADMIN_TOKEN"])
        self.api = httpx.Client(base_url=variables["SAMMI_URL"], headers=headers, timeout=60, trust_env=False)
        self.volatile = redis.Redis.from_url(variables["SAMMI_FRAMES_URL"], protocol=2)
        self.durable = redis.Redis.from_url(variables["SAMMI_REDIS_URL"], protocol=2)

    def apply_cameras(self, urls, **settings):
        """Replace the cameras with c0, c1, ... at `urls`, and wait until all are online and have caught up."""
        path = self.data_directory / "cameras.yaml"
        configs = (
            CameraConfig(id=f"c{index}", url=url, lines=[COUNTING_LINE], **settings) for index, url in enumerate(urls)
        )
        path.write_text(dump_config(configs))
        command = build_sammi_command("apply", path, "--prune", "--data-dir", self.data_directory)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

        def are_all_online():
            time.sleep(1)
            statuses = self.get_statuses()
            return len(statuses) == len(urls) and all(
                status["state"] == "online" and status["lag"] < MAX_ONLINE_LAG_SECONDS for status in statuses
            )

        wait_until(are_all_online, 300, "the cameras to come online")

    def get_statuses(self):
        return [camera["status"] for camera in self.api.get("/v1/cameras").json()["cameras"]]

    def get_workers(self):
        return self.api.get("/v1/workers").json()["workers"]

    def get_required_cores(self, service):
        return self.api.get("/v1/scaling").json()[service]["cores"]

    def iter_processes(self):
        """Yield (role, `psutil.Process`) for the supervisor and each of its descendants."""
        for process in [self.supervisor, *self.supervisor.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):  # a job's process may end at any time
                name = process.name().removeprefix("sammi ")
                role = "redis" if name.startswith("redis") else "jobs" if name.startswith("rq:") else name
                yield role if role in ROLES else "up", process

    def list_processes(self, role):
        return [process for process_role, process in self.iter_processes() if process_role == role]

    def get_cpu_seconds(self):
        """Return CPU seconds by role, including those of exited children such as Redis's AOF rewriter."""
        cpu_seconds = Counter()
        for role, process in self.iter_processes():
            with suppress(psutil.NoSuchProcess):
                cpu_seconds[role] += sum(process.cpu_times()[:4])
        return cpu_seconds

    def get_memory_bytes(self):
        """Return the proportional set size by role, in which shared libraries count once."""
        memory_bytes = Counter()
        for role, process in self.iter_processes():
            with suppress(psutil.NoSuchProcess):
                memory_bytes[role] += process.memory_full_info().pss
        return memory_bytes

    def get_frame_count(self):
        """Return the number of frames that the detectors have read, which excludes those that ingest dropped."""
        lines = [line for url in self._list_detector_urls() for line in self.api.get(url).text.splitlines()]
        return sum(float(line.split()[-1]) for line in lines if line.startswith("sammi_frames_in_total"))

    def wait_for_full_rate(self):
        """Wait for at most MAX_RAMP_SECONDS until the rate limits of the cameras' start have been lifted."""
        for _ in range(MAX_RAMP_SECONDS):
            statuses = self.get_statuses()
            if sum(status["fps"] for status in statuses) >= 0.98 * sum(status["offered_fps"] for status in statuses):
                return
            time.sleep(1)

    def wait_for_heap_trim(self):
        """Wait until the services have returned the memory that they freed during their start."""
        time.sleep(TRIM_INTERVAL_SECONDS + 1)

    def estimate_archive_growth(self, camera_index):
        """Return the bytes by which a camera's archive of results grows until it reaches its retention limit."""
        chunks = self.volatile.xrange(get_archive_key(f"c{camera_index}"))
        if len(chunks) < 2:
            return 0
        # Only the last chunk gives the rate, since a staggered camera starts by repeating its first frame.
        sizes = [len(fields[b"chunk"]) for _, fields in chunks]
        seconds = (int(chunks[-1][0].removesuffix(b"-0")) - int(chunks[-2][0].removesuffix(b"-0"))) / 1000
        return max(compute_archive_bytes(sizes[-1] / seconds) - sum(sizes), 0)

    def measure_throughput(self, seconds):
        """Return (CPU milliseconds per frame by role, frames per second) over the next `seconds`."""
        start_cpu, start_count, start_time = self.get_cpu_seconds(), self.get_frame_count(), time.monotonic()
        time.sleep(seconds)
        cpu_seconds, frame_count = self.get_cpu_seconds() - start_cpu, self.get_frame_count() - start_count
        cpu_ms = {role: 1000 * role_seconds / frame_count for role, role_seconds in cpu_seconds.items()}
        return cpu_ms, frame_count / (time.monotonic() - start_time)

    def _list_detector_urls(self):
        return [
            f"http://127.0.0.1:{connection.laddr.port}/metrics"
            for process in self.list_processes("detector")
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]


@contextmanager
def run_deployment(detector_count=1):
    """Yield a `Deployment` in a temporary data directory, once its workers have registered."""
    with tempfile.TemporaryDirectory() as directory:
        command = build_sammi_command("up", "--port", 0, "--data-dir", directory, "--detectors", detector_count)
        with run_process(command, stdout=subprocess.PIPE) as supervisor:
            assert supervisor.stdout.readline(), "sammi up did not start"
            deployment = Deployment(supervisor.pid, Path(directory))
            wait_until(lambda: len(deployment.get_workers()) >= 2 + detector_count, 300, "the workers to register")
            yield deployment
