"""The camera grid of a site that has more cameras than fit on a page."""

from playwright.sync_api import expect

from sammi.config.camera import CameraConfig
from sammi_services.store import keys
from sammi_services.store.cameras import CameraEdit, put_cameras
from testkit.api_server import make_event


def test_grid_has_pages_and_alarms_search_and_edits_cover_all_of_them(api_server, open_dashboard):
    edits = [CameraEdit(None, CameraConfig(id=f"c{index:03}", enabled=False)) for index in range(203)]
    api_server.call(put_cameras(api_server.store, edits, "test"))
    api_server.publish(make_event("c202", "object.abandoned"))
    page = open_dashboard()
    names = page.locator(".tile footer b")
    expect(names).to_have_count(200)
    expect(names.first).to_have_text("c202")

    page.get_by_role("button", name="Next").click()
    expect(names).to_have_text(["c199", "c200", "c201"])
    expect(page.get_by_role("button", name="Next")).to_be_disabled()
    page.get_by_label("Find a camera").fill("c20")
    expect(names).to_have_text(["c202", "c200", "c201"])
    assert "page=" not in page.url

    stored = {key: api_server.redis.client.hget(key, "c201") for key in (keys.CAMERAS, keys.REVISIONS)}
    api_server.admin.patch("/v1/cameras/c201", json={"name": "Yard"}).raise_for_status()
    expect(names).to_have_text(["c202", "c200", "Yard"])
    for key, value in stored.items():  # a failover loses the edit
        api_server.redis.client.hset(key, "c201", value)
    api_server.redis.client.incr(keys.LIST_REVISION)
    expect(names).to_have_text(["c202", "c200", "c201"])
