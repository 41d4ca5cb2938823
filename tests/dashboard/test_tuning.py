"""The Tune loop in two operators' browsers, with every service as a real process."""

import re

import pytest
from playwright.sync_api import expect

from testkit.browser import PHONE_VIEWPORT, navigate
from testkit.polling import wait_until
from testkit.redis_servers import RedisServer
from testkit.service_stack import ADMIN_TOKEN, VIEWER_TOKEN, ServiceStack

LOOP_TIMEOUT_MS = 90_000  # The simulated scene repeats every 20 s, and its bag is unattended for 8 s of them.
FLOOR = {"name": "floor", "polygon": [[0, 0.3], [1, 0.3], [1, 1], [0, 1]]}


@pytest.fixture
def stack(tmp_path):
    with RedisServer(tmp_path) as redis, ServiceStack(tmp_path, redis.url, evidence_url=tmp_path / "evidence") as stack:
        replicas = [stack.start(service) for service in ("detector", "events", "ingest", "jobs")]
        (url,) = stack.start_simulator("--duration", 20, "--size", "512x384", "--fps", 5)
        for replica in replicas:
            replica.wait_until_ready()
        stack.api.post("/v1/cameras", json={"id": "hall", "url": url, "zones": [FLOOR]}).raise_for_status()
        yield stack


def get_card(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title, exact=True))


def test_missed_bag_is_explained_tuned_suppressed_and_restored(stack, open_url):
    def list_alarms():
        return stack.api.get("/v1/events?type=object.abandoned&phase=start").json()["events"]

    admin = open_url(f"{stack.url}/#token={ADMIN_TOKEN}")
    expect(admin.get_by_role("heading", name="Cameras", exact=True)).to_be_visible()
    navigate(admin, "/cameras/hall")
    admin.get_by_role("link", name="Tune").click()
    why, trial, history = (
        get_card(admin, title) for title in ("Why, or why not?", "Try settings", "History of settings")
    )

    # The default delay is longer than the bag stays.
    admin.get_by_role("button", name=re.compile("2[0-5] s of its 30 s delay")).click(
        timeout=LOOP_TIMEOUT_MS, force=True
    )
    expect(why).to_contain_text("of its 30 s delay remain")
    admin.locator(".explanation-target").click(position={"x": 5, "y": 5})
    expect(why).to_contain_text("nothing stationary at that point")

    trial.get_by_label("Applies to").select_option("floor")
    trial.get_by_label("Abandoned after").fill("3")
    trial.get_by_role("button", name="Try on the recent past").click()
    expect(trial).to_contain_text(re.compile(r"[1-9] alarms? would come, 0 would go"))
    assert (list_alarms(), stack.api.get("/v1/cameras/hall").json()["zones"][0]["abandoned_after"]) == ([], None)
    trial.get_by_role("button", name="Save").click()
    expect(history).to_contain_text("Zone “floor”, abandoned after: default → 3")

    alarm = wait_until(list_alarms, LOOP_TIMEOUT_MS / 1000)[0]
    guard = open_url(f"{stack.url}/#token={VIEWER_TOKEN}", viewport=PHONE_VIEWPORT)
    expect(guard.get_by_role("heading", name="Cameras", exact=True)).to_be_visible()
    navigate(guard, f"/events/{alarm['id']}")
    guard.get_by_text("Why was it reported").click()
    expect(guard.get_by_text("Reported: it was unattended for 3 s")).to_be_visible()
    expect(guard.get_by_text("in the zone floor")).to_be_visible()
    guard.locator(".review-controls").get_by_role("button", name="False alarm").click()
    expect(guard.get_by_text("The same thing in the same place raises no alarm until")).to_be_visible()

    suppressions = get_card(admin, "Remembered false alarms")
    expect(suppressions).to_contain_text("Marked by viewer")
    expect(get_card(admin, "False alarms")).to_contain_text("100% of reviewed alarms")
    expect(admin.get_by_role("button", name=re.compile("remembered false alarm"))).to_be_attached(
        timeout=LOOP_TIMEOUT_MS
    )
    alarm_count = len(list_alarms())
    suppressions.get_by_role("button", name="Forget").click()
    expect(guard.get_by_text("raises no alarm until")).to_be_hidden()
    wait_until(lambda: len(list_alarms()) > alarm_count, LOOP_TIMEOUT_MS / 1000)

    history.get_by_role("button", name="Undo").click()
    expect(history).to_contain_text("Zone “floor”, abandoned after: 3 → default")
    assert stack.api.get("/v1/cameras/hall").json()["zones"][0]["abandoned_after"] is None

    navigate(guard, "/cameras/hall/tune")
    expect(get_card(guard, "False alarms")).to_be_visible()
    expect(get_card(guard, "Try settings")).to_be_hidden()
