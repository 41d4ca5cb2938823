"""The privacy screens, for an admin who is limited to one site."""

import time
from datetime import UTC, datetime

from playwright.sync_api import expect

from testkit.browser import navigate
from testkit.evidence import list_evidence_files, trigger_offline_alarms
from testkit.polling import wait_until
from testkit.processor_harness import run_due_evidence_jobs

# Returns the red level of the image's centre pixel, or -1 until the image has loaded.
READ_CENTRE_PIXEL = """image => {
  if (!image.naturalWidth) return -1;
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(image, -image.naturalWidth / 2, -image.naturalHeight / 2);
  return context.getImageData(0, 0, 1, 1).data[0];
}"""


def test_admin_masks_holds_erases_and_limits_retention(api_server, configure, open_dashboard, tmp_path):
    harness = trigger_offline_alarms(api_server, count=2)
    api_server.publish(*(event.to_dict() for event in harness.events.values()))
    run_due_evidence_jobs(api_server)
    alarm = harness.get_start_events("camera.offline")[1].to_dict()  # its picture is grey
    api_server.admin.patch("/v1/cameras/yard", json={"tags": ["oslo"]}).raise_for_status()
    token = api_server.admin.post("/v1/tokens", json={"name": "oslo", "role": "admin", "tags": ["oslo"]}).json()
    page = open_dashboard(token=token["token"], timezone_id="UTC")
    expect(page.get_by_role("main").locator(".event-list > *")).to_have_count(2)

    navigate(page, "/cameras/yard/zones")
    page.get_by_role("button", name="Draw privacy mask").press("Enter")  # adds one in the centre
    wait_until(lambda: api_server.admin.get("/v1/cameras/yard").json()["privacy_masks"])
    navigate(page, f"/events/{alarm['id']}")
    wait_until(lambda: page.get_by_role("img", name="Alarm", exact=True).evaluate(READ_CENTRE_PIXEL) == 0)

    page.get_by_role("button", name="Hold this incident").click()
    page.get_by_label("Reason").fill("case 114")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Release hold")).to_be_visible()

    navigate(page, "/cameras/yard/settings")
    page.get_by_text("Erase a period").click()
    for label, timestamp in {"Erase from": harness.epoch - 60, "Erase until": time.time()}.items():
        page.get_by_label(label).fill(datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M"))
    page.get_by_role("button", name="Erase period").click()
    page.get_by_role("dialog").get_by_role("button", name="Erase").click()
    expect(page.get_by_text("the evidence of 1 alarm. Kept 1 held incident.")).to_be_visible()
    assert {path.parent.name for path in list_evidence_files(tmp_path)} == {alarm["subject"]}

    holds = page.get_by_role("list", name="Held incidents")
    expect(holds).to_contain_text("case 114")
    holds.get_by_role("button", name="Release hold").click()
    page.get_by_role("dialog").get_by_role("button", name="Release").click()
    expect(holds).to_have_count(0)

    page.get_by_label("Max retention days", exact=True).fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Limit retention to 7 days?")
    assert api_server.admin.get("/v1/cameras/yard").json()["max_retention_days"] is None
    page.get_by_role("button", name="Limit retention").click()
    wait_until(lambda: api_server.admin.get("/v1/cameras/yard").json()["max_retention_days"] == 7)
