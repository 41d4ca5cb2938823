"""Notifications and test messages through the API and a real `sammi jobs` process."""

import io
import time

from PIL import Image
from standardwebhooks import Webhook as Verifier

from testkit.evidence import trigger_offline_alarms
from testkit.http_endpoint import Endpoint
from testkit.polling import wait_until
from testkit.service_stack import ServiceStack
from testkit.smtp_server import get_text, list_pictures, run_smtp_server

HEADER_SECRET = "header-secret-77b2"


def test_alarm_is_mailed_with_picture_and_no_secret_leaks(api_server, tmp_path):
    admin, responses = api_server.create_client(), []
    admin.headers, admin.event_hooks = api_server.admin.headers, {"response": [responses.append]}
    settings = {"evidence_url": tmp_path / "evidence", "log_level": "debug"}
    with (
        run_smtp_server() as mailbox,
        Endpoint() as endpoint,
        ServiceStack(tmp_path, api_server.store.durable.url, **settings) as stack,
    ):
        channel = admin.post("/v1/notifications", json={"url": mailbox.url}).raise_for_status().json()
        path = f"/v1/notifications/{channel['id']}"
        assert (channel["url"], channel["service"]) == ("mailto://***", "E-Mail")
        assert admin.patch(path, json=channel | {"name": "Desk"}).json()["name"] == "Desk"
        assert admin.post(f"{path}/test").json() == {"delivered": False, "error": "the jobs service is not running"}
        harness = trigger_offline_alarms(api_server, epoch=time.time() // 1)
        harness.trim_frames()  # so that the picture must come from the evidence
        [event] = api_server.publish(harness.get_start_events("camera.offline")[0].to_dict())
        replica = stack.start("jobs").wait_until_ready()
        wait_until(lambda: admin.get(path).json()["status"]["state"] == "ok")
        [message] = mailbox.messages
        assert (message["Subject"], message["To"]) == ("Camera offline on yard", "guard@example.com")
        assert f"{api_server.url}/#/events/{event['id']}" in get_text(message)
        assert [Image.open(io.BytesIO(jpeg)).format for jpeg in list_pictures(message)] == ["JPEG"]

        headers = {"X-Api-Key": HEADER_SECRET, "user-agent": "site"}
        webhook = admin.post("/v1/webhooks", json={"url": endpoint.url, "headers": headers}).json()
        assert admin.post(f"/v1/webhooks/{webhook['id']}/test").json() == {"delivered": True, "error": None}
        [request] = endpoint.requests
        assert Verifier(webhook["secret"]).verify(request.body, request.headers)["type"] == "sammi.test"
        assert headers.items() <= request.headers.items() and "User-Agent" not in request.headers

        admin.patch(path, json={"url": mailbox.url.replace("smtp-secret", "smtp-secret-old")}).raise_for_status()
        assert "user name or password" in admin.post(f"{path}/test").json()["error"]
        assert admin.get("/v1/notifications").json()["notifications"][0]["status"]["state"] == "failing"
        wait_until(lambda: "sammi_notifications_failing 1.0" in stack.api.get(f"{replica.url}/metrics").text)
    assert (admin.delete(path).status_code, admin.get(path).status_code) == (204, 404)
    output = replica.log_file.read_text() + "".join(response.text for response in responses)
    assert "smtp-secret" not in output and HEADER_SECRET not in output
