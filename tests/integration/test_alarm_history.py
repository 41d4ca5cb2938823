"""Dismissal and camera deletion, through the API and the real workers."""

import asyncio

import pytest

from sammi.timestamps import format_timestamp
from sammi_services.detector.worker import DetectorWorker
from sammi_services.events import watchdog
from sammi_services.events.worker import EventsWorker
from sammi_services.store import keys
from testkit.api_server import ApiTestServer, make_event
from testkit.camera_server import make_test_frame
from testkit.polling import async_wait_until
from testkit.workers import FrameStreamWriter, expire_lease, render_scenario_frames, run_worker

pytestmark = pytest.mark.anyio

ALARM_FRAMES = [make_test_frame()] * 30 + [make_test_frame(box=True)] * 50


@pytest.fixture
def api_server(redis_server):
    with ApiTestServer(redis_server.url) as api_server:
        yield api_server


async def run_workers(redis_server, stream_writer=None):
    """Run both workers until they have cleaned up deleted cameras and processed the frames of `stream_writer`."""
    async with (
        run_worker(DetectorWorker, redis_server.url) as detector,
        run_worker(EventsWorker, redis_server.url) as events,
    ):
        await async_wait_until(
            lambda: not redis_server.client.exists(keys.get_removed_key("detector"), keys.get_removed_key("events"))
        )
        if stream_writer:
            await stream_writer.wait_until_processed(events)
        await asyncio.gather(detector.stop_and_wait(), events.stop_and_wait())


def list_events(api_server, **query):
    return api_server.viewer.get("/v1/events", params=query).raise_for_status().json()


def list_alarm_phases(api_server):
    events = list_events(api_server, type="object.abandoned")["events"]
    return [(event["data"]["phase"], event["data"].get("reason")) for event in events]


async def test_dismissal_requested_without_worker_ends_alarm_once_across_failover(redis_server, store, api_server):
    stream_writer = await FrameStreamWriter.create(store)
    await stream_writer.write_frames(ALARM_FRAMES)
    await run_workers(redis_server, stream_writer)
    [alarm] = api_server.viewer.get("/v1/alarms", params={"type": "object.abandoned"}).json()["alarms"]
    path = f"/v1/events/{alarm['id']}"
    assert api_server.viewer.post(f"{path}/dismiss", json={"note": "our crate"}).status_code == 202

    async with run_worker(EventsWorker, redis_server.url) as crashed_worker:
        await async_wait_until(lambda: len(list_alarm_phases(api_server)) == 2)
    await expire_lease(store, crashed_worker)
    await stream_writer.write_frames(ALARM_FRAMES[-1:] * 40 + ALARM_FRAMES[:1] * 70)
    await run_workers(redis_server, stream_writer)

    assert list_alarm_phases(api_server) == [("start", None), ("end", "dismissed")]
    [entry] = api_server.viewer.get(path).json()["review_history"]
    assert (entry["action"], entry["by"], entry["note"]) == ("dismissed", "viewer", "our crate")
    assert api_server.viewer.post(f"{path}/dismiss").status_code == 409


async def test_dismissal_of_other_event_type_returns_409(api_server):
    [offline] = api_server.publish(make_event(type="camera.offline"))
    response = api_server.viewer.post(f"/v1/events/{offline['id']}/dismiss")
    assert (response.status_code, "object.abandoned" in response.json()["detail"]) == (409, True)


async def test_deleted_camera_frees_working_state_and_keeps_history_apart(redis_server, store, api_server):
    stream_writer = await FrameStreamWriter.create(store)
    await stream_writer.write_frames(render_scenario_frames())
    await run_workers(redis_server, stream_writer)
    time_range = {
        "since": format_timestamp(stream_writer.camera.created_at_ms / 1000 - 60),
        "until": format_timestamp(stream_writer.position / 1000 + 600),
    }

    def count_crossings(**query):
        response = api_server.viewer.get(
            "/v1/analytics/lines", params={"camera": "yard"} | time_range | query
        ).raise_for_status()
        return sum(point["left"] + point["right"] for point in response.json()["series"][0]["points"])

    api_server.admin.delete("/v1/cameras/yard").raise_for_status()
    await store.volatile.call("DEL", keys.get_frames_key("yard"))  # as ingest does
    await run_workers(redis_server)
    working_keys = (
        keys.get_checkpoint_key("yard", "detector"),
        keys.get_checkpoint_key("yard", "events"),
        keys.get_outbox_key("yard"),
    )
    assert not redis_server.client.exists(*working_keys)
    assert not redis_server.client.hexists(keys.RELAYED, "yard")
    old_events = list_events(api_server, camera="yard")["events"]
    assert count_crossings() == 2

    new_stream_writer = await FrameStreamWriter.create(store)
    assert (list_events(api_server, camera="yard")["events"], count_crossings()) == ([], 0)
    new_stream_writer.position = stream_writer.position + 1000
    await new_stream_writer.write_frames(render_scenario_frames()[:45])
    await run_workers(redis_server, new_stream_writer)

    assert (count_crossings(), count_crossings(generation=1)) == (1, 2)
    assert list_events(api_server, camera="yard", generation=1)["events"] == old_events
    new_events = list_events(api_server, camera="yard", order="newest")["events"][::-1]
    assert new_events[0]["data"]["sequence"] == len(old_events) + 1
    polled = list_events(api_server, camera="yard", cursor="0-0")
    assert polled["events"] == old_events + new_events
    assert polled["from_earlier_camera"] == [event["id"] for event in old_events]


async def test_working_state_left_by_earlier_release_is_freed(redis_server, store):
    await store.durable.call("HSET", keys.RELAYED, "gone", 3)
    await store.durable.call("HSET", keys.get_checkpoint_key("gone", "events"), "fence", 1, "serial", 1)
    async with run_worker(EventsWorker, redis_server.url):
        await async_wait_until(
            lambda: not redis_server.client.exists(keys.RELAYED, keys.get_checkpoint_key("gone", "events"))
        )
    assert not redis_server.client.hexists(keys.RELAYED, "gone")


async def test_evidence_of_stall_alarm_stays_with_its_deleted_camera(redis_server, store, api_server, monkeypatch):
    monkeypatch.setattr(watchdog, "GRACE_SECONDS", 0)

    def list_evidence_types(**query):
        page = api_server.viewer.get("/v1/cameras/yard/evidence", params=query).raise_for_status().json()
        return [evidence["type"] for evidence in page["evidence"]]

    stream_writer = await FrameStreamWriter.create(store, frame_timeout=1)
    await stream_writer.write_frames(ALARM_FRAMES[:2])
    await run_workers(redis_server, stream_writer)
    async with run_worker(EventsWorker, redis_server.url):
        await async_wait_until(list_evidence_types)
        api_server.admin.delete("/v1/cameras/yard").raise_for_status()
        await async_wait_until(lambda: not redis_server.client.exists(keys.get_removed_key("events")))
    expected = list_evidence_types()
    assert set(expected) == {"sammi.camera.offline"}
    await FrameStreamWriter.create(store)
    assert (list_evidence_types(), list_evidence_types(generation=1)) == ([], expected)
