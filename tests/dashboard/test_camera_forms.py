"""Connection tests in the camera forms, and edits of a zone that a schedule names."""

import pytest
from playwright.sync_api import expect

from testkit.analytics import DOOR
from testkit.browser import PHONE_VIEWPORT
from testkit.polling import wait_until

FINGERPRINT = "ab" * 32


@pytest.fixture
def stub_camera_tests():
    """Return a function that makes a page's connection tests fail on a certificate, and returns their bodies."""

    def stub_camera_tests(page):
        bodies = []

        def fulfill_test(route):
            bodies.append(body := route.request.post_data_json)
            fingerprint = None if body.get("tls_fingerprint") else FINGERPRINT
            route.fulfill(json={"ok": False, "error": f"tested {body['url']}", "tls_fingerprint": fingerprint})

        page.route("**/v1/camera-tests", fulfill_test)
        return bodies

    return stub_camera_tests


def get_camera(api_server):
    return api_server.admin.get("/v1/cameras/lobby").json()


def test_add_camera_refuses_empty_form_and_discards_result_of_previous_url(
    api_server, open_dashboard, stub_camera_tests
):
    page = open_dashboard("/add", viewport=PHONE_VIEWPORT)
    stub_camera_tests(page)
    page.get_by_role("button", name="Add camera").click()
    expect(page.get_by_text("Give the camera's URL")).to_be_visible()
    page.get_by_label("URL").fill("https://127.0.0.1:9/first")
    page.get_by_role("button", name="Test").click(delay=100)
    expect(page.get_by_text("Tested https://127.0.0.1:9/first")).to_be_in_viewport()
    page.get_by_label("URL").fill("https://127.0.0.1:9/second")
    expect(page.get_by_text("Tested")).to_have_count(0)
    assert api_server.admin.get("/v1/cameras").json()["cameras"] == []

    page.get_by_label("It pushes its frames").check()
    page.get_by_label("Name").fill("Door bell")
    page.keyboard.press("Enter")
    expect(page.locator("pre")).to_contain_text("/v1/cameras/door-bell/frames")


def test_connection_test_uses_edited_url_and_offers_to_trust_certificate(api_server, open_dashboard, stub_camera_tests):
    api_server.add_camera("lobby", url="https://127.0.0.1:9/first")
    page = open_dashboard("/cameras/lobby/settings")
    bodies = stub_camera_tests(page)
    page.get_by_label("URL").fill("no URL")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Not saved")).to_be_visible()
    page.get_by_label("URL").fill("https://127.0.0.1:9/second")
    page.get_by_role("button", name="Test the connection").click(delay=100)
    page.get_by_role("button", name="Trust this certificate").click()
    wait_until(lambda: page.title() and len(bodies) == 2)
    assert [body["url"] for body in bodies] == ["https://127.0.0.1:9/second"] * 2
    assert get_camera(api_server)["tls_fingerprint"] == bodies[1]["tls_fingerprint"] == FINGERPRINT


def test_shape_editor_reverts_refused_edit_and_updates_schedules(api_server, open_dashboard):
    schedules = [{"events": ["zone.intrusion"], "names": ["door"]}]
    api_server.add_camera("lobby", zones=[DOOR, DOOR | {"name": "yard"}], schedules=schedules)
    page = open_dashboard("/cameras/lobby/zones", viewport=PHONE_VIEWPORT, has_touch=True)
    shape_buttons = page.locator(".shape-item")
    shape_buttons.first.click()
    page.get_by_label("Name").fill("yard")
    shape_buttons.last.click()
    expect(page.locator(".toast")).to_contain_text("Not saved: two zones are named")
    expect(shape_buttons).to_have_text(["door", "yard"])
    page.locator(".toast").click()

    shape_buttons.first.click()
    page.get_by_label("Name").fill("vault")
    page.keyboard.press("Enter")
    wait_until(lambda: get_camera(api_server)["schedules"][0]["names"] == ["vault"])
    page.get_by_role("button", name="Point 1:").tap()
    page.get_by_role("button", name="Remove point").tap()
    wait_until(lambda: get_camera(api_server)["zones"][0]["polygon"] == DOOR["polygon"][1:])
    page.get_by_role("button", name="Delete").click()
    wait_until(lambda: get_camera(api_server)["schedules"] == [])
    page.get_by_role("button", name="Undo").click()
    wait_until(lambda: [schedule["names"] for schedule in get_camera(api_server)["schedules"]] == [["vault"]])
