"""The timeline's filters and export, and the Analytics view."""

import csv
import re
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from testkit.analytics import DOOR, GATE
from testkit.api_server import make_event
from testkit.browser import PHONE_VIEWPORT, navigate


def download_csv(page, link_name):
    with page.expect_download() as download:
        page.get_by_role("link", name=link_name).click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_timeline_filters_on_server_and_exports_matching_events(api_server, open_dashboard):
    api_server.add_camera("lobby", zones=[DOOR, DOOR | {"name": "yard"}], lines=[GATE])
    old_time = time.time() - 3 * 86400
    old_alarm, yard_alarm = api_server.publish(
        make_event(type="zone.loitering", at=old_time), make_event(type="zone.loitering", zone="yard")
    )
    for alarm in api_server.publish(*(make_event(type="object.removed", label="object") for _ in range(51))):
        api_server.admin.put(f"/v1/events/{alarm['id']}/review", json={"verdict": "acknowledged"}).raise_for_status()
    page = open_dashboard("/events", timezone_id="UTC")
    rows = page.locator(".timeline .event-row")
    page.get_by_label("Review", exact=True).select_option("Unreviewed")
    expect(rows).to_have_text([re.compile("yard"), re.compile("door")])
    assert [row["id"] for row in download_csv(page, "CSV")] == [yard_alarm["id"], old_alarm["id"]]
    page.get_by_label("Zone", exact=True).select_option("yard")
    expect(rows).to_have_text([re.compile("yard")])
    page.get_by_label("Zone", exact=True).select_option("Any zone")
    page.get_by_label("Before").fill(datetime.fromtimestamp(old_time + 86400, UTC).date().isoformat())
    expect(rows).to_have_text([re.compile("door")])
    page.get_by_label("Label").select_option("Object")
    expect(page.get_by_text("No event matches")).to_be_visible()


def test_analytics_ranges_follow_calendar_and_csv_has_only_its_line(api_server, open_dashboard):
    api_server.add_camera("lobby", lines=[GATE, GATE | {"name": "exit", "to": [0.6, 1]}], tags=["entrance"])
    page = open_dashboard("/analytics?camera=lobby&period=7d", viewport=PHONE_VIEWPORT, has_touch=True)
    plot = page.locator(".plot").first
    expect(plot.locator(".bucket")).to_have_count(7)
    plot.locator(".bucket").nth(1).tap()
    expect(plot.locator(".bucket").nth(1)).to_have_class(re.compile("highlighted"))
    assert {row["line"] for row in download_csv(page, "Crossings of exit as CSV")} == {"exit"}
    expect(page.locator(".chart .legend").first).to_contain_text("To its left →")

    page.get_by_label("24 hours").check()
    page.get_by_label("Ending").press_sequentially("10102025")  # reads the same with the day or the month first
    expect(page).to_have_url(re.compile("day=2025-10-10"))
    page.get_by_label("Ending").fill("2025-10-26")  # the clocks go back in London
    expect(plot.locator(".bucket")).to_have_count(25)
    with page.expect_request("**/analytics/lines?*interval=1m*") as request:
        navigate(page, f"/analytics?period=1h&day={page.evaluate('new Date().toLocaleDateString(`sv`)')}")
    assert datetime.fromisoformat(dict(parse_qsl(urlsplit(request.value.url).query))["until"]) <= datetime.now(UTC)

    page.get_by_label("Camera or tag").select_option("Sum of tag entrance")
    expect(page.locator(".charts h2")).to_have_text(["Crossings of all lines"])
    navigate(page, "/analytics?camera=deleted")
    expect(page.get_by_text("There is no such camera")).to_be_visible()
