"""The live view's annotations and marks, with the camera's status and frames stubbed in the browser."""

import base64
import io
import time

from PIL import Image
from playwright.sync_api import expect

from sammi.timestamps import format_timestamp
from testkit.api_server import make_event
from testkit.browser import navigate


def make_view(objects):
    Image.new("RGB", (640, 480)).save(png := io.BytesIO(), "PNG")
    view = {"frame": 1, "width": 640, "height": 480, "time": format_timestamp(time.time()), "timestamp": time.time()}
    view |= {"picture": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}", "ages": None}
    return view | {"blobs": [], "tracks": [], "objects": objects, "occupancy": {}, "line_counts": {}}, png.getvalue()


def test_labels_follow_review_and_snooze_and_pause_mark_survives_outage(api_server, open_dashboard):
    api_server.add_camera("lobby")
    [alarm] = api_server.publish(make_event(type="object.abandoned", subject="bag"))
    bag = {"subject": "bag", "type": "sammi.object.abandoned", "box": [50, 200, 40, 40], "since": 0, "reported": True}
    view, png = make_view([bag, bag | {"subject": "box", "box": [400, 200, 40, 40], "reported": False, "remaining": 9}])
    page, status = open_dashboard("/events"), {"state": "online", "error": None}

    def fulfill_cameras(route):
        updates = api_server.admin.get("/v1/camera-updates").json()
        [camera] = updates["cameras"]
        camera["status"] |= status
        camera["settings"]["created_at"] = format_timestamp(0)
        route.fulfill(json=updates) if status["state"] else route.abort()

    page.route("**/v1/camera-updates?*", fulfill_cameras)
    page.route("**/lobby/view?*", lambda route: "after=" in route.request.url or route.fulfill(json=view))
    page.route("**/lobby/ages", lambda route: route.fulfill(body=png, content_type="image/png"))
    navigate(page, "/cameras/lobby")
    labels = page.locator(".annotation-label:not(.frame-time)")
    expect(labels).to_have_text(["Abandoned", "Alarm in 9 s"])
    api_server.admin.put(f"/v1/events/{alarm['id']}/review", json={"verdict": "false_alarm"}).raise_for_status()
    api_server.admin.put("/v1/cameras/lobby/snooze", json={"seconds": 600}).raise_for_status()
    expect(labels).to_have_text(["False alarm", "Snoozed"])
    expect(page.locator(".box.reported")).to_have_count(0)

    page.locator(".event-list a").focus()
    api_server.publish(*(make_event() for _ in range(5)))
    expect(page.locator(".event-list a:focus")).to_contain_text("Motion")

    page.get_by_role("button", name="Pause").click()
    page.get_by_label("Ages").check()
    expect(page.locator("img.ages")).to_be_visible()
    for state, expected_label in (("unserved", "Detection has stopped"), (None, "State unknown"), ("online", "Online")):
        status["state"] = state
        expect(page.locator(".page-header .badge")).to_have_text(expected_label)
        expect(page.locator(".frame-time")).to_contain_text("Paused at")
    page.unroute_all(behavior="ignoreErrors")
