"""Analytics, evidence and retention when the wall clock is not the stream clock."""

import time
from datetime import datetime

import pytest

from sammi.timestamps import format_timestamp
from sammi_services.store import retention_clock
from sammi_services.store.analytics.expiry import delete_expired
from sammi_services.store.analytics.settings import DAY_MS
from testkit.analytics import SHAPES, get_column, make_visitor, query_analytics
from testkit.processor_harness import ProcessorHarness, make_drop_actors, run_due_evidence_jobs


class OffsetHarness(ProcessorHarness):
    """Gives each entry the clock offset `offset`, in milliseconds."""

    offset = 0

    def add_entry(self, entry_type, seconds, detail):
        return super().add_entry(entry_type, seconds, detail)._replace(offset=self.offset)

    def process_entry(self, entry):
        super().process_entry(entry._replace(offset=self.offset))


def list_analytics_keys(api_server):
    return {
        key for name in ("analytics:1", "heat", "tracks") for key in api_server.redis.client.keys(f"*@yard}}:{name}*")
    }


@pytest.mark.parametrize("step", [DAY_MS, -DAY_MS, 1000 * DAY_MS])
def test_counts_and_tracks_return_to_the_true_clock_after_a_step(api_server, step):
    harness = OffsetHarness(api_server, **SHAPES)
    for start, harness.offset in ((0, 0), (20, step), (40, 0)):
        harness.process_scene([], start + 1)
        harness.process_scene([make_visitor(start + 1, 1)], start + 20)
    response = query_analytics(api_server, harness, "lines", interval="1m")
    assert get_column(response, "left") == [2, 0, 0]
    assert get_column(response, "observed")[0] == pytest.approx(40, abs=0.5)
    start_times = [
        datetime.fromisoformat(track["since"]).timestamp()
        for track in query_analytics(api_server, harness, "tracks").json()["tracks"]
    ]
    assert [start_times[0], start_times[-1]] == pytest.approx([harness.epoch + 1, harness.epoch + 41], abs=1)


def test_evidence_has_its_frames_and_wall_clock_times(api_server):
    harness = OffsetHarness(api_server, epoch=time.time() // 1 + 86400, frames=True, abandoned_after=5)
    harness.offset = -DAY_MS
    harness.process_scene(make_drop_actors(5), 25)
    run_due_evidence_jobs(api_server)
    evidence = api_server.viewer.get(harness.get_evidence_path()).json()
    assert (evidence["state"], evidence["problem"]) == ("ready", None)
    assert evidence["files"]["picture"]["time"] == format_timestamp(
        harness.get_start_events("object.abandoned")[0].timestamp
    )
    assert datetime.fromisoformat(evidence["time"]).timestamp() == pytest.approx(time.time(), abs=120)


def test_analytics_expire_by_the_retention_clock_alone(api_server):
    harness = ProcessorHarness(api_server, epoch=time.time() // 3600 * 3600 - 500 * 86400, **SHAPES)
    retention_time = round(harness.epoch * 1000)
    api_server.redis.client.hset(retention_clock.KEY, mapping={"time": retention_time, "updated": retention_time})
    harness.process_scene([make_visitor(1, 1)], 20)
    api_server.call(delete_expired(api_server.store))
    assert get_column(query_analytics(api_server, harness, "activity", interval="1d"), "tracks") == [1]
    assert {api_server.redis.client.ttl(key) for key in list_analytics_keys(api_server)} == {-1}

    api_server.redis.client.delete(retention_clock.KEY)
    api_server.call(delete_expired(api_server.store))
    assert list_analytics_keys(api_server) == set()
