"""An abandoned-object event from end to end, on each Redis topology."""

from collections import Counter
from contextlib import ExitStack

import httpx
import trustme
from prometheus_client.parser import text_string_to_metric_families

from testkit.camera_server import CameraServer, StaticFrameLoop, make_test_frame
from testkit.polling import wait_until
from testkit.redis_servers import RedisCluster, RedisServer
from testkit.service_stack import ADMIN_TOKEN, ServiceStack

HEADERS = {"Authorization": f"Bearer {ADMIN_TOKEN}"}


def list_alarm_cameras(stack):
    return {event["data"]["camera"] for event in stack.read_events("object.abandoned")}


def check_metrics(replica):
    text = httpx.get(f"{replica.url}/metrics", headers=HEADERS, timeout=60, trust_env=False).text
    totals = Counter()
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            if sample.labels.get("service") == replica.service:
                totals[sample.name.removeprefix("sammi_")] += sample.value
    for name in ("frames_in_total", "frames_done_total", "stage_seconds_sum", "ownership_changes_total"):
        assert totals[name] > 0, (replica.service, name)
    assert {"lag_seconds", "checkpoint_age_seconds", "cameras", "ready"} <= totals.keys()


def test_abandoned_event_is_emitted_on_single_split_and_cluster_redis(tmp_path):
    tls_options = {"password": "s3cret-word", "authority": trustme.CA()}
    with ExitStack() as exit_stack:
        single = exit_stack.enter_context(RedisServer(tmp_path / "one"))
        durable = exit_stack.enter_context(RedisServer(tmp_path / "durable", durable=True, **tls_options))
        volatile = exit_stack.enter_context(RedisServer(tmp_path / "volatile", password="other-word"))
        cluster = exit_stack.enter_context(RedisCluster(tmp_path / "cluster", **tls_options))
        topology_urls = [[single.url], [durable.url, volatile.url], [cluster.url]]
        stacks = [exit_stack.enter_context(ServiceStack(tmp_path, *urls)) for urls in topology_urls]
        replicas = [stack.start(service) for stack in stacks for service in ("ingest", "detector", "events")]
        frame_loop = StaticFrameLoop()
        urls = exit_stack.enter_context(CameraServer(frame_loop, camera_count=4)).urls
        for replica in replicas:
            replica.wait_until_ready()
        cameras = {f"camera-{number}" for number in range(len(urls))}
        for stack in stacks:
            for camera, url in zip(sorted(cameras), urls, strict=True):
                stack.add_camera(camera, url=url, abandoned_after=1)
        for stack in stacks:
            stack.wait_until_online()

        frame_loop.show(make_test_frame(box=True))

        for stack in stacks:
            wait_until(lambda stack=stack: list_alarm_cameras(stack) == cameras)
            assert stack.api.get("/v1/events").json()["events"]
        assert all(node.client.dbsize() for node in cluster.nodes)
        assert not durable.client.keys("*:frames")
        assert not volatile.client.keys("*:checkpoint")
        assert not any("-word" in replica.log_file.read_text() for replica in replicas)
        for replica in replicas:
            check_metrics(replica)
            assert all({"service", "level", "timestamp", "event"} <= line.keys() for line in replica.read_logs())
