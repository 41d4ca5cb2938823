"""An alarm's story and its export on screen, from a camera through every service."""

import json
import re
import zipfile

from playwright.sync_api import expect

from testkit.browser import PHONE_VIEWPORT, navigate
from testkit.polling import wait_until
from testkit.service_stack import VIEWER_TOKEN, ServiceStack

STORY_TIMEOUT_MS = 90_000  # the camera plays in real time


def test_story_grows_on_open_page_and_incident_is_exported(redis_server, tmp_path, open_url):
    with ServiceStack(tmp_path, redis_server.url, evidence_url=tmp_path / "evidence") as stack:
        stack.start_all(["events"])
        page = open_url(f"{stack.url}/#token={VIEWER_TOKEN}", viewport=PHONE_VIEWPORT)
        stack.start_all(["ingest", "detector", "jobs"])
        [url] = stack.start_simulator("--duration", 20, "--size", "384x288", "--fps", 8)
        stack.api.post("/v1/cameras", json={"id": "lobby", "url": url, "abandoned_after": 3}).raise_for_status()

        def list_alarms_with_owner():
            events = stack.api.get("/v1/events?type=object.abandoned&phase=start").json()["events"]
            return [event for event in events if event["data"]["track"]]

        alarm = wait_until(list_alarms_with_owner)[0]
        navigate(page, f"/events/{alarm['id']}")
        story = page.get_by_role("region", name="Story")
        for text in (
            "The owner put the object down",
            "The owner walked off",
            "The alarm was raised",
            "took the object",
        ):
            expect(story).to_contain_text(text, timeout=STORY_TIMEOUT_MS)
        expect(page.get_by_role("img", name="Taken", exact=True)).to_be_visible(timeout=STORY_TIMEOUT_MS)
        story.get_by_role("button", name="The owner walked off").first.click()
        expect(story.locator("rect.person.owner").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]

        with page.expect_download() as download:
            page.get_by_role("button", name="Export", exact=True).click()
        assert re.fullmatch(r"lobby-object-abandoned-\d{8}T\d{6}Z\.zip", download.value.suggested_filename)
        with zipfile.ZipFile(download.value.path()) as archive:
            manifest = json.loads(archive.read(f"{download.value.suggested_filename[:-4]}/manifest.json"))
    assert {"clip.mp4", "collection.jpg", "story.json"} <= {file["name"] for file in manifest["files"]}
    assert (manifest["subject"], manifest["warnings"]) == (alarm["subject"], [])
