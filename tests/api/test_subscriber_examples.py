"""Runs the examples against real services on a Redis cluster, and compares the events on every channel."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import redis

from sammi_services.store import keys
from testkit.api_server import open_event_stream
from testkit.camera_server import CameraServer, StaticFrameLoop, make_test_frame
from testkit.http_endpoint import Endpoint
from testkit.mosquitto import Mosquitto
from testkit.polling import wait_until
from testkit.redis_servers import RedisCluster
from testkit.service_stack import ADMIN_TOKEN, ServiceStack

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"


class ExampleProcess(subprocess.Popen):
    def __init__(self, directory, variables, name, *arguments):
        self.output_file, self.log_file = directory / f"{name}.out", directory / f"{name}.log"
        with self.output_file.open("w") as stdout, self.log_file.open("w") as stderr:
            command = [sys.executable, EXAMPLES_DIRECTORY / f"{name}.py", *arguments]
            super().__init__(command, env=os.environ | variables, stdout=stdout, stderr=stderr)

    def read_lines(self):
        assert self.poll() is None, self.log_file.read_text()
        return self.output_file.read_text().split("\n")[:-1]

    def read_events(self):
        """Return the printed events, without the duplicates that a crash may cause."""
        return list({event["id"]: event for event in map(json.loads, self.read_lines())}.values())

    def __exit__(self, *_):
        self.kill()
        self.wait()


def test_all_channels_deliver_same_events_after_jobs_service_is_killed(tmp_path):
    frame_loop, was_killed = StaticFrameLoop(), threading.Event()
    with ExitStack() as exit_stack:
        enter = exit_stack.enter_context
        cluster, broker = enter(RedisCluster(tmp_path / "cluster")), enter(Mosquitto(tmp_path))
        stack = enter(ServiceStack(tmp_path, cluster.url, mqtt_url=broker.url, lease_seconds=3))
        _, _, _, jobs_replica = stack.start_all((*keys.SERVICES, "jobs"))
        wait_until(lambda: (stack.api.get("/v1/jobs").json()["mqtt"] or {}).get("state") == "ok")
        node = enter(redis.RedisCluster.from_url(cluster.url, protocol=2)).get_node_from_key(keys.FEED)
        variables = {"SAMMI_URL": stack.url, "SAMMI_TOKEN": ADMIN_TOKEN, "SAMMI_MQTT_URL": broker.url}
        variables["SAMMI_REDIS_URL"] = f"redis://{node.name}"
        poll_example, group_example, *push_examples = (
            enter(ExampleProcess(tmp_path, variables, *command))
            for command in (["poll"], ["redis_group", "one"], ["stream"], ["webhook"], ["mqtt"])
        )
        wait_until(lambda: all("connected" in example.log_file.read_text() for example in push_examples))
        blocking_endpoint = enter(Endpoint(lambda _: 204 if was_killed.is_set() else was_killed.wait(200) and 503))
        stack.api.post("/v1/webhooks", json={"url": blocking_endpoint.url, "timeout": 30}).raise_for_status()

        camera = {"id": "yard", "url": enter(CameraServer(frame_loop)).urls[0], "abandoned_after": 1}
        stack.api.post("/v1/cameras", json=camera).raise_for_status()
        live_example = enter(ExampleProcess(tmp_path, variables, "live", "yard"))
        assert "0 blobs" in wait_until(live_example.read_lines, 240)[0]
        wait_until(
            lambda: len(live_example.read_lines()) > 3
        )  # one line per second; the first 2 s initialise the background
        frame_loop.show(make_test_frame(box=True))
        schemas = {name: stack.api.get(f"/v1/schemas/{name}.json").json() for name in ("event", "live")}
        with open_event_stream(stack.api, "/v1/cameras/yard/live?max_fps=5") as messages:
            live_frame = next(
                message["data"] for message in messages if message["data"]["objects"] and message["data"]["ages"]
            )
        jsonschema.validate(live_frame, schemas["live"])
        assert live_frame.keys() == schemas["live"]["properties"].keys()

        wait_until(
            lambda: blocking_endpoint.requests and stack.api.get("/v1/alarms?type=object.abandoned").json()["alarms"]
        )
        jobs_replica.kill()  # during a delivery
        jobs_replica.wait()
        was_killed.set()
        replacement = stack.start("jobs")
        stack.api.delete("/v1/cameras/yard")
        wait_until(lambda: not stack.api.get("/v1/alarms").json()["alarms"])

        events = stack.read_events()
        for example in (group_example, *push_examples):
            wait_until(lambda example=example: example.read_events() == events, description=example.args[1].name)
        wait_until(
            lambda: (
                poll_example.read_events() == stack.read_events("object.abandoned")
                and blocking_endpoint.accepted_events == events
            )
        )
        assert [event["data"]["phase"] for event in poll_example.read_events()] == ["start", "end"]
        for event in events:
            jsonschema.validate(event, schemas["event"])
        assert [replacement.get_status_code(path) for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
        assert (
            'sammi_jobs_total{outcome="failed",queue="evidence"} 0.0'
            in stack.api.get(f"{replacement.url}/metrics").text
        )
        assert not any("p%40ss" in replica.log_file.read_text() for replica in stack.replicas)
