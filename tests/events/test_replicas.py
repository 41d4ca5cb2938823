"""Evidence and analytics with the real workers, two jobs replicas, Redis Cluster and a browser."""

import shutil
from contextlib import suppress

import pytest

from sammi.timestamps import format_timestamp
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events.worker import EventsWorker
from sammi_services.store.evidence import index
from testkit.api_server import ApiTestServer
from testkit.browser import chromium
from testkit.polling import wait_until
from testkit.redis_servers import RedisCluster
from testkit.service_stack import VIEWER_TOKEN, ServiceStack, make_bearer_headers, read_all_events
from testkit.workers import FrameStreamWriter, expire_lease, render_scenario_frames, run_worker

PLAY_VIDEO_SCRIPT = """async url => {
    const video = Object.assign(document.createElement('video'), {src: url, muted: true, playbackRate: 8});
    await video.play();
    video.currentTime = video.duration - 0.5;
    await new Promise((ended, failed) => Object.assign(video, {onended: ended, onerror: failed}));
    return [video.videoWidth, video.duration];
}"""


@pytest.fixture
def api_server(tmp_path):
    with RedisCluster(tmp_path) as cluster, ApiTestServer(cluster.url) as api_server:
        api_server.contexts = {}

        def start(worker_class):
            context = run_worker(worker_class, cluster.url, checkpoint_seconds=0.2)
            api_server.contexts[worker := api_server.call(context.__aenter__())] = context
            return worker

        api_server.start, api_server.kill = (
            start,
            lambda worker: api_server.call(api_server.contexts.pop(worker).__aexit__(None, None, None)),
        )
        yield api_server
        for worker in list(api_server.contexts):
            with suppress(AttributeError):
                api_server.call(worker.stop_and_wait())
            api_server.kill(worker)


@pytest.fixture
def jobs_stack(api_server, tmp_path):
    with ServiceStack(tmp_path, api_server.store.durable.url, evidence_url=tmp_path / "evidence") as stack:
        yield stack


def test_evidence_and_analytics_are_complete_after_failover_on_cluster(api_server, jobs_stack):
    stream_writer = api_server.call(FrameStreamWriter.create(api_server.store))
    _, first = api_server.start(DetectorWorker), api_server.start(EventsWorker)
    api_server.call(stream_writer.write_frames(render_scenario_frames()[:42]))
    api_server.call(stream_writer.wait_until_processed(first))
    api_server.kill(first)
    api_server.call(expire_lease(api_server.store, first))
    api_server.call(stream_writer.write_frames(render_scenario_frames()[42:]))
    second = api_server.start(EventsWorker)
    api_server.call(stream_writer.wait_until_processed(second))
    api_server.call(second.stop_and_wait())
    jobs_stack.start("jobs"), jobs_stack.start("jobs")

    events = [
        event for event in api_server.call(read_all_events(api_server.store)) if event["data"]["phase"] == "start"
    ]
    query = {"camera": "yard", "until": format_timestamp(stream_writer.position / 1000 + 1)}
    points = api_server.viewer.get("/v1/analytics/lines", params=query).json()["series"][0]["points"]
    totals = [sum(point[name] for point in points) for name in ("left", "right", "observed")]
    assert totals == pytest.approx([1, 1, 11.9])
    assert api_server.viewer.get("/v1/analytics/heatmap", params=query | {"format": "json"}).json()["max"] > 0
    assert len(api_server.viewer.get("/v1/analytics/tracks", params=query).json()["tracks"]) >= 2

    wait_until(lambda: api_server.call(index.read_usage(api_server.store)).pending_count == 0)
    records = api_server.viewer.get("/v1/cameras/yard/evidence").json()["evidence"]
    assert {record["subject"] for record in records} == {
        event["subject"] for event in events if "object" in event["type"]
    }
    assert set(records[-1]["files"]) == {"picture", "crop", "before", "before_crop", "clip"}

    if not shutil.which("chromium"):
        pytest.skip("needs Chromium to play the clip")
    with chromium() as browser:
        page = browser.new_page(extra_http_headers=make_bearer_headers(VIEWER_TOKEN), bypass_csp=True)
        page.goto(f"{api_server.url}/healthz")
        width, seconds = page.evaluate(PLAY_VIDEO_SCRIPT, records[-1]["files"]["clip"]["url"])
    assert (width, 7 < seconds < 12) == (256, True)
