"""The alarm queue, its sound and its notifications."""

import re

from playwright.sync_api import expect

from testkit.api_server import make_event
from testkit.browser import navigate
from testkit.polling import wait_until

# Records the tones and notifications, which still reach the browser.
SPY_SCRIPT = """() => {
  window.toneCount = 0;
  window.notifications = [];
  const start = OscillatorNode.prototype.start;
  OscillatorNode.prototype.start = function (time) { window.toneCount++; start.call(this, time); };
  window.Notification = class extends Notification {
    constructor(title, options) { super(title, options); notifications.push(`${title}: ${options.body}`); }
  };
}"""
SET_HIDDEN_SCRIPT = """(isHidden) => {
  Object.defineProperty(document, "hidden", { value: isHidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""
IS_TOPMOST_SCRIPT = """(element) => {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""


def test_alarm_sounds_notifies_and_stays_queued_in_every_view_until_reviewed(api_server, open_dashboard):
    api_server.add_camera("lobby", name="Main hall")
    api_server.add_camera("yard")
    page = open_dashboard(permissions=["notifications"])
    page.evaluate(SPY_SCRIPT)
    page.get_by_label("Find a camera").click()  # a user gesture allows sound
    page.keyboard.type("yard")
    bags = [
        make_event(type="object.abandoned", phase=phase, subject=name) for name in "ab" for phase in ("start", "end")
    ]
    api_server.publish(*bags)
    queue = page.get_by_role("region", name="Alarm queue")
    expect(queue.get_by_role("listitem")).to_have_text([re.compile("Abandoned objectMain hall")] * 2)
    expect(page).to_have_title("(2) Cameras · SAMMI")
    expect(page.locator("[aria-live=assertive]")).to_contain_text("Alarm: Abandoned object at Main hall")
    wait_until(lambda: page.evaluate("toneCount"))
    assert [text.split(",")[0] for text in page.evaluate("notifications")] == ["Abandoned object: Main hall"] * 2
    for path in ("/events", "/analytics", "/system", "/cameras/yard/settings", "/cameras/yard"):
        navigate(page, path)
        expect(queue).to_be_in_viewport()

    queue.get_by_role("button", name="Silence").click()
    page.get_by_role("button", name="Full screen").click()
    expect(page.locator(".expanded")).to_be_visible()
    tone_count = page.evaluate("toneCount")
    api_server.publish(make_event(type="zone.intrusion", zone="door"))
    expect(queue).to_contain_text("3 to review")
    wait_until(lambda: page.evaluate("toneCount") > tone_count)
    assert page.evaluate("document.fullscreenElement === document.documentElement") and queue.evaluate(
        IS_TOPMOST_SCRIPT
    )
    queue.get_by_role("button", name="Acknowledge intrusion at Main hall").click()
    expect(queue).to_contain_text("2 to review")
    queue.get_by_role("button", name="Acknowledge all").click()
    page.get_by_role("dialog").get_by_role("button", name="Acknowledge all").click()
    expect(queue).to_be_hidden()
    assert api_server.viewer.get("/v1/alarms/queue").json()["total"] == 0


def test_changes_while_disconnected_or_hidden_are_alerted_and_displayed(api_server, open_dashboard):
    api_server.add_camera("lobby")
    [bag] = api_server.publish(make_event(type="object.abandoned", subject="bag"))
    page = open_dashboard(f"/events/{bag['id']}", permissions=["notifications"])
    expect(page.get_by_role("region", name="Alarm queue")).to_contain_text("1 to review")
    page.evaluate(SPY_SCRIPT)
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("Disconnected since")
    api_server.publish(make_event(type="object.abandoned", phase="end", subject="bag"), make_event(type="camera.moved"))
    page.context.set_offline(False)
    expect(page.locator(".detail dl")).to_contain_text("EndedToday")
    wait_until(lambda: page.evaluate("notifications.length") == 1)

    page.evaluate(SET_HIDDEN_SCRIPT, True)
    api_server.publish(make_event(type="object.removed"))
    expect(page).to_have_title(re.compile(r"^\(3\) Events"))
    assert [text.split(":")[0] for text in page.evaluate("notifications")] == ["Camera moved", "Removed object"]
