"""Reviews by two operators, dismissal and review history on an alarm's page."""

from playwright.sync_api import expect

from sammi_services.store.dismissals import read_dismissals
from testkit.api_server import make_event
from testkit.browser import navigate
from testkit.polling import wait_until
from testkit.service_stack import VIEWER_TOKEN


def test_dismiss_button_requests_dismissal_and_history_lists_every_entry(api_server, open_dashboard):
    api_server.add_camera("lobby")
    [alarm] = api_server.publish(make_event(type="object.abandoned", subject="bag"))
    api_server.admin.put(
        f"/v1/events/{alarm['id']}/review", json={"verdict": "acknowledged", "note": "<b>sent Ali</b>"}
    )
    page = open_dashboard(f"/events/{alarm['id']}", VIEWER_TOKEN)
    page.get_by_label("Note").fill("our crate")
    page.get_by_role("button", name="Dismiss alarm").click()
    wait_until(
        lambda: [dismissal.subject for dismissal in api_server.call(read_dismissals(api_server.store))] == ["bag"]
    )
    api_server.publish(make_event(type="object.abandoned", phase="end", subject="bag"))
    expect(page.get_by_role("button", name="Dismiss alarm")).to_be_hidden()
    expect(page.get_by_role("article").get_by_role("row")).to_contain_text(["Note", "<b>sent Ali</b>", "our crate"])


def test_second_operator_cannot_overwrite_review_and_retains_typed_note(api_server, open_dashboard):
    api_server.add_camera("lobby")
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    path = f"/events/{alarm['id']}"
    first, second = open_dashboard(path), open_dashboard(path, VIEWER_TOKEN)
    second.get_by_label("Note").fill("on my way")
    second.reload()
    held_routes = []
    second.route("**/review", lambda route: held_routes.append(route), times=1)
    second.get_by_role("button", name="Acknowledge", exact=True).click()
    long_note = "sent Ali to the north door, and he is checking the bag with the duty manager"
    first.get_by_label("Note").fill(long_note)
    first.get_by_role("button", name="Acknowledge", exact=True).dblclick()
    expect(second.get_by_role("region", name="Alarm queue")).to_be_hidden()
    held_routes[0].continue_()
    expect(second.locator(".toast")).to_contain_text("has already reviewed this")
    expect(second.get_by_label("Note")).to_have_value("on my way")
    first.get_by_role("button", name="Acknowledge", exact=True).click()
    note_cell = second.get_by_role("cell", name=long_note)
    assert note_cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    history = api_server.admin.get(f"/v1{path}").json()["review_history"]
    assert [(entry["by"], entry["note"]) for entry in history] == [("admin", long_note)]

    second.get_by_role("button", name="Withdraw").click()
    expect(first.get_by_role("region", name="Alarm queue")).to_contain_text("1 to review")


def test_server_error_is_not_titled_not_found_and_is_retried(api_server, open_dashboard):
    [alarm] = api_server.publish(make_event(type="object.abandoned"))
    page = open_dashboard()
    page.route(f"**/v1/events/{alarm['id']}", lambda route: route.fulfill(status=503, json={"detail": "no Redis"}))
    navigate(page, f"/events/{alarm['id']}")
    expect(page.get_by_role("heading", name="This event could not be loaded")).to_be_visible()
    page.unroute_all()
    expect(page.locator(".detail h2")).to_have_text("Abandoned object")
