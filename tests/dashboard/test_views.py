"""The views against the real API and Redis, with events appended directly to the feed."""

import re

import pytest
from playwright.sync_api import expect

from testkit.api_server import make_event
from testkit.browser import PHONE_VIEWPORT, navigate
from testkit.polling import wait_until
from testkit.service_stack import ADMIN_TOKEN, VIEWER_TOKEN

ZONE = {"name": "door", "polygon": [[0.1, 0.1], [0.4, 0.1], [0.4, 0.4]]}
INJECTION_PAYLOAD = "<img src=x onerror=alert(1)>\"'&amp;`${x}`"


def get_stored_setting(api_server, setting):
    return api_server.admin.get("/v1/cameras/lobby").json()[setting]


def test_sign_in_exchanges_token_for_cookie_and_removes_it_from_url(api_server, open_url):
    page = open_url(f"{api_server.url}/#token=wrong")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    navigate(page, f"token={ADMIN_TOKEN}")
    expect(page.get_by_text("No cameras yet")).to_be_visible()
    [cookie] = page.context.cookies()
    assert cookie["httpOnly"] and cookie["sameSite"] == "Strict"
    assert ADMIN_TOKEN not in page.url + cookie["value"] + page.evaluate("JSON.stringify(localStorage)")
    # A server on another port of the host receives the cookie, but not the session key.
    assert (
        api_server.anonymous.get("/v1/session", headers={"Cookie": f"{cookie['name']}={cookie['value']}"}).status_code
        == 401
    )
    for path, expected_text in (
        ("/events", "No alarms yet"),
        ("/analytics", "Nothing to count"),
        ("/system", "sammi ingest"),
    ):
        navigate(page, path)
        expect(page.get_by_text(expected_text)).to_be_visible()

    page.context.clear_cookies()
    expect(page.get_by_role("alert")).to_contain_text("session has ended")
    page.keyboard.type(f" {api_server.url}/#token={ADMIN_TOKEN} \n")  # the printed link
    expect(page.get_by_role("heading", name="System")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert not page.context.cookies()


def test_viewer_role_can_review_alarm_but_not_edit_settings(api_server, open_dashboard):
    api_server.add_camera("lobby", zones=[ZONE])
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    page = open_dashboard("/cameras/lobby/settings", VIEWER_TOKEN)
    expect(page.get_by_label("Abandoned after", exact=True)).to_be_disabled()
    expect(page.get_by_label("URL", exact=True)).to_have_count(0)
    expect(page.locator("main :is(input, select, button):enabled")).to_have_count(0)
    expect(page.get_by_role("link", name="Zones and lines")).to_have_count(0)
    navigate(page, f"/events/{alarm['id']}")
    expect(page).to_have_title(re.compile(r"^\(1\)"))
    page.get_by_label("Note").fill("a bin")
    page.get_by_role("button", name="False alarm").click()
    expect(page).to_have_title("Events · SAMMI")
    review = api_server.admin.get(f"/v1/events/{alarm['id']}").json()["review"]
    assert (review["verdict"], review["note"]) == ("false_alarm", "a bin")


def test_views_render_markup_as_text_and_fit_phone_viewport(api_server, open_dashboard):
    line = {"name": "__proto__", "from": [0.5, 0.1], "to": [0.5, 0.9]}
    api_server.add_camera(
        "lobby",
        name=INJECTION_PAYLOAD + "W" * 150,
        tags=[INJECTION_PAYLOAD],
        zones=[ZONE | {"name": INJECTION_PAYLOAD}],
        lines=[line],
    )
    api_server.admin.post(
        "/v1/webhooks", json={"name": INJECTION_PAYLOAD, "url": f"{api_server.url}/hook"}
    ).raise_for_status()
    [alarm] = api_server.publish(make_event(type="zone.loitering", zone=INJECTION_PAYLOAD))
    page = open_dashboard(viewport=PHONE_VIEWPORT)
    selectors_by_path = {
        "/": ".event-row",
        "/cameras/lobby": ".frame-viewer",
        "/cameras/lobby/zones": ".annotation-label.zone",
        "/cameras/lobby/settings": ".field",
        "/events": ".timeline .event-row",
        f"/events/{alarm['id']}": ".detail .description-list",
        "/analytics": ".chart",
        "/system": "table",
    }
    for path, selector in selectors_by_path.items():
        navigate(page, path)
        expect(page.locator(selector).first).to_be_visible()
        expect(page.locator("main")).to_contain_text(INJECTION_PAYLOAD)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"], path
    assert page.evaluate("() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }")
    page.errors.clear()  # the Trusted Types violation above is expected


def test_camera_grid_sorts_alarms_first_and_requests_only_visible_thumbnails(api_server, open_dashboard):
    for number in range(1, 201):
        api_server.add_camera(f"cam-{number}", tags=["odd"] * (number % 2))
    page = open_dashboard("/system")
    expect(page.get_by_role("heading", name="Workers")).to_be_visible()
    requested_numbers = set()
    page.on("request", lambda request: requested_numbers.update(re.findall(r"cameras/cam-(\d+)/picture", request.url)))
    navigate(page, "/")
    expect(page.locator(".tile")).to_have_count(200)
    api_server.publish(make_event("cam-150", "object.abandoned"))
    expect(page.locator(".tile").first).to_contain_text("Abandoned objectcam-150")
    page.locator(".tile").last.scroll_into_view_if_needed()
    wait_until(lambda: page.title() and "200" in requested_numbers)
    assert len(requested_numbers) < 50 and "100" not in requested_numbers
    expect(page.get_by_role("heading", name="Latest alarms")).to_be_in_viewport()

    page.get_by_label("Tag").select_option("odd")
    page.get_by_label("Find a camera").fill("CAM-19")
    page.reload()
    expect(page.locator(".tile b.truncate")).to_have_text([f"cam-{number}" for number in (19, 191, 193, 195, 197, 199)])


def test_timeline_streams_events_and_loads_missed_events_after_reconnect(api_server, open_dashboard):
    api_server.add_camera("lobby")
    api_server.publish(*[make_event(type="line.crossed") for _ in range(60)], make_event("yard", "camera.tampered"))
    page = open_dashboard("/events")
    rows = page.locator(".timeline .event-row")
    expect(rows).to_have_text([re.compile("Camera tampered.*yard")])
    page.get_by_label("Type").select_option("All events")
    expect(rows).to_have_count(50)
    page.get_by_role("button", name="Hold new events back").click()
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    page.get_by_role("button", name="Load older events").click()
    expect(page.get_by_role("button", name="Load older events")).to_have_count(0)
    expect(page.get_by_role("region", name="Alarm queue")).to_contain_text("Abandoned object")
    expect(rows).to_have_count(61)
    page.get_by_role("button", name="Hold new events back").click()
    expect(rows.first).to_contain_text("Abandoned object")
    api_server.viewer.put(f"/v1/events/{alarm['id']}/review", json={"verdict": "acknowledged"}).raise_for_status()
    expect(rows.first).to_contain_text("Acknowledged")

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("Disconnected since")
    api_server.publish(make_event(type="object.removed"))
    page.context.set_offline(False)
    expect(page.get_by_text("Disconnected since")).to_have_count(0)
    expect(rows).to_have_count(63)
    rows.first.press("ArrowDown")
    expect(page.locator(".detail h2")).to_have_text("Abandoned object")


def test_settings_form_follows_schema_and_preserves_concurrent_edits(api_server, open_dashboard):
    api_server.add_camera("lobby", url="http://user:secret@127.0.0.1:9/video")
    page = open_dashboard("/cameras/lobby/settings")
    schema = api_server.admin.get("/v1/schemas/camera.json").json()["properties"]
    expect(page.locator("main")).to_contain_text(schema["abandoned_after"]["description"])
    displayed_settings = {*page.locator(".name code").all_text_contents(), "url"}
    assert set(schema) - displayed_settings == {"id", "zones", "lines", "ignore", "privacy_masks", "snoozed_until"}
    assert "secret" not in page.get_by_label("URL").input_value()

    def submit_field(label, text):
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")

    submit_field("Abandoned after", "-1")
    expect(page.get_by_role("alert").filter(has_text="Not saved")).to_contain_text("greater than 0")
    submit_field("Abandoned after", "45")
    page.get_by_role("button", name="Add a schedule").dblclick()
    submit_field("From", "18:30")
    wait_until(lambda: [schedule["from"] for schedule in get_stored_setting(api_server, "schedules")] == ["18:30"])
    assert get_stored_setting(api_server, "schedules")[0]["events"] == ["zone.intrusion"]
    assert get_stored_setting(api_server, "timezone") == "Europe/London"
    page.get_by_role("group", name="Events").get_by_label("Intrusion").click()
    expect(page.get_by_role("alert").filter(has_text="Not saved")).to_have_text("Not saved: choose at least one")
    page.get_by_label("Removed after", exact=True).fill("7")
    api_server.admin.patch("/v1/cameras/lobby", json={"removed_after": 9}).raise_for_status()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Removed after", exact=True)).to_have_value("9")
    assert (get_stored_setting(api_server, "abandoned_after"), get_stored_setting(api_server, "removed_after")) == (
        45,
        9,
    )
    page.get_by_role("button", name="Reset abandoned after").click()
    wait_until(lambda: get_stored_setting(api_server, "abandoned_after") == 30)

    expect(page.get_by_role("button", name="Reset name")).to_have_count(0)
    submit_field("URL", "")
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    expect(page.get_by_label("URL")).to_have_value("http://user:***@127.0.0.1:9/video")

    page.get_by_role("button", name="Snooze").click()
    page.get_by_role("button", name="1 hour").click()
    page.get_by_role("button", name="Wake it now").click()
    page.get_by_role("button", name="Delete this camera").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No cameras yet")).to_be_visible()


def test_shape_editor_saves_pointer_and_keyboard_edits(api_server, open_dashboard):
    api_server.add_camera("lobby")
    page = open_dashboard("/cameras/lobby/zones")
    page.get_by_role("button", name="Draw zone").press("Enter")
    for key in ("Shift+ArrowLeft", "ArrowUp", "Tab", "Enter", "Shift+ArrowUp", "Tab", "Tab", "Delete"):
        page.keyboard.press(key)
    expected_vertices = [[0.3, 0.345], [0.475, 0.2975], [0.65, 0.65], [0.35, 0.65]]
    wait_until(lambda: [zone["polygon"] for zone in get_stored_setting(api_server, "zones")] == [expected_vertices])
    page.get_by_label("Name").fill("door")

    page.get_by_role("button", name="Draw ignored area").click()
    viewer_box = page.locator(".frame-viewer").bounding_box()

    def to_page_coordinates(x, y):
        return viewer_box["x"] + x * viewer_box["width"], viewer_box["y"] + y * viewer_box["height"]

    for vertex in ((0.7, 0.1), (0.9, 0.1), (0.9, 0.4), (0.7, 0.1)):
        page.mouse.click(*to_page_coordinates(*vertex))
    [polygon] = wait_until(lambda: get_stored_setting(api_server, "ignore"))
    page.mouse.move(*to_page_coordinates(0.87, 0.15))
    page.mouse.down()
    page.mouse.move(*to_page_coordinates(1.2, 0.35), steps=3)
    page.mouse.up()
    wait_until(lambda: get_stored_setting(api_server, "ignore") != [polygon])
    assert get_stored_setting(api_server, "ignore")[0][2] == pytest.approx([1, 0.6], abs=0.01)
    expect(page.get_by_text("Saved and applied")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    wait_until(lambda: get_stored_setting(api_server, "ignore") == [polygon])
    assert [zone["name"] for zone in get_stored_setting(api_server, "zones")] == ["door"]
