"""Camera set-up, live view, alarm review and analytics in a browser, with every service as a real process."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By

from sammi.config.camera import CameraConfig
from sammi.config.file import load_config
from sammi_services.store.cameras import apply_cameras
from testkit.browser import navigate
from testkit.firefox import is_firefox_installed, launch_firefox
from testkit.polling import wait_until
from testkit.redis_servers import RedisServer, allocate_port
from testkit.service_stack import ADMIN_TOKEN, VIEWER_TOKEN, ServiceStack


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stack")
    with (
        RedisServer(directory) as redis,
        ServiceStack(directory, redis.url, evidence_url=directory / "evidence") as stack,
    ):
        replicas = [stack.start(service) for service in ("detector", "events", "ingest", "jobs")]
        stack.urls = stack.start_simulator("--duration", 20, "--size", "512x384", cameras=3)
        for replica in replicas:
            replica.wait_until_ready()
        yield stack


@pytest.fixture
def stack(shared_stack):
    """Return the running services, without the cameras of earlier tests."""
    for camera in shared_stack.api.get("/v1/cameras").json()["cameras"]:
        shared_stack.api.delete(f"/v1/cameras/{camera['id']}").raise_for_status()
    return shared_stack


def test_added_camera_counts_crossing_and_raises_reviewable_alarm(stack, open_url):
    page = open_url(f"{stack.url}/#token={ADMIN_TOKEN}")
    page.get_by_role("link", name="Add camera").last.click()
    page.get_by_label("URL").fill(stack.urls[1].replace("2.mjpg", "nothing"))
    page.get_by_role("button", name="Test").click()
    expect(page.get_by_text("404")).to_be_visible()
    page.get_by_label("URL").fill(stack.urls[1])
    page.get_by_label("URL").press("Enter")
    expect(page.get_by_alt_text("The camera's picture")).to_have_js_property("complete", True)
    expect(page.get_by_text("512 × 384")).to_be_visible()

    # The connection test started that camera's video. The other has not started, so its background has no bag.
    page.get_by_label("URL").fill(stack.urls[0])
    page.get_by_label("Name").fill("Main hall")
    page.get_by_role("button", name="Add camera").click()
    page.get_by_role("link", name="Settings").click()
    page.get_by_label("Abandoned after", exact=True).fill("4")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved and applied")).to_be_visible()

    page.get_by_role("link", name="Zones and lines").click()
    page.get_by_role("button", name="Draw line").click()
    expect(page.locator(".frame-viewer canvas")).to_have_js_property("width", 512)
    viewer_box = page.locator(".frame-viewer").bounding_box()
    for y_fraction in (0.42, 0.95):
        page.mouse.click(
            viewer_box["x"] + 0.7 * viewer_box["width"], viewer_box["y"] + y_fraction * viewer_box["height"]
        )
    expect(page.get_by_text("Saved and applied")).to_be_visible()
    [line] = stack.api.get("/v1/cameras/main-hall").json()["lines"]
    assert [*line["from"], *line["to"]] == pytest.approx([0.7, 0.42, 0.7, 0.95], abs=0.01)

    page.get_by_role("link", name="Live").click()
    expect(page.locator(".box.track").first).to_be_visible()
    wait_until(lambda: page.locator(".annotation-label.stationary", has_text=re.compile(r"Alarm in \d s")).count())
    page.get_by_role("region", name="Alarm queue").get_by_role("link", name="Abandoned object").first.click()

    for caption in ("Put down", "Alarm"):
        expect(page.get_by_alt_text(caption, exact=True)).to_have_js_property("naturalWidth", 512)
    page.get_by_role("button", name="Acknowledge", exact=True).click()
    expect(page.locator(".detail")).to_contain_text("Acknowledged")
    assert stack.api.get(f"/v1/events/{re.search('events/([^?]+)', page.url)[1]}").json()["review"]["by"] == "admin"
    expect(page.locator("video")).to_have_js_property("videoWidth", 512)

    page.locator(".detail").get_by_role("link", name="Main hall").click()
    expect(page.locator(".direction-label.line", has_text=re.compile("[1-9]")).first).to_be_visible()
    page.get_by_label("Ages").check()
    expect(page.locator("img.ages")).to_have_js_property("naturalWidth", 512 // 8)
    expect(page.locator(".legend")).to_contain_text("background")
    for layer in ("Heat map", "Background"):
        page.get_by_label(layer).check()
        expect(page.locator(".frame-viewer img")).to_be_visible()

    page.locator("main").get_by_role("link", name="Analytics").click()
    expect(page.locator(".statistics dd").first).to_have_text(re.compile("^[1-9]"))
    with page.expect_download() as download:
        page.get_by_role("link", name="Crossings of Line 1 as CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert sum(int(row["left"] or 0) + int(row["right"] or 0) for row in rows) > 0

    page.get_by_role("link", name="System").click()
    expect(page.get_by_role("group", name="Workers").get_by_role("row", name="Main hall")).to_have_count(3)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export cameras").click()
    assert [camera.name for camera in load_config(download.value.path()).cameras] == ["Main hall"]
    page.get_by_role("link", name="Cameras", exact=True).click()
    wait_until(lambda: page.locator(".tile canvas").evaluate("canvas => canvas.width") > 0)


@pytest.mark.skipif(not is_firefox_installed(), reason="needs firefox and geckodriver")
def test_main_journey_in_firefox_adds_camera_and_acknowledges_intrusion(stack):
    with launch_firefox() as firefox:

        def find_element(selector):
            return firefox.find_element(By.XPATH if selector.startswith("//") else By.CSS_SELECTOR, selector)

        def wait_for_property(selector, name):
            script = "return document.querySelector(arguments[0])?.[arguments[1]]"
            return wait_until(lambda: firefox.execute_script(script, selector, name), description=selector)

        def get_zones():
            return stack.api.get("/v1/cameras/vault").json()["zones"]

        firefox.get(stack.url)
        find_element("[type=password]").send_keys(ADMIN_TOKEN, Keys.ENTER)
        find_element("[href='#/add']").click()
        find_element("[name=url]").send_keys(stack.urls[2])
        find_element("[name=name]").send_keys("Vault")
        find_element("[name=id][placeholder=vault]")  # the page has rendered the name
        find_element("[name=add]").click()
        find_element("//a[.='Zones and lines']").click()
        floor = {"name": "floor", "polygon": [[0, 0.3], [1, 0.3], [1, 1], [0, 1]], "occupied_after": 0}
        stack.api.patch("/v1/cameras/vault", json={"zones": [floor]}).raise_for_status()
        find_element(".shape-item").click()
        find_element("//*[@class='field'][.//label='Alarm on entry']//input").click()
        wait_until(lambda: [zone["alarm_on_entry"] for zone in get_zones()] == [True])
        intrusion_link = "//*[@class='alarm-queue']//a[b='Intrusion']"
        wait_until(lambda: firefox.find_elements(By.XPATH, intrusion_link))[0].click()
        assert wait_for_property(".detail h2", "textContent") == "Intrusion"
        assert wait_for_property("img[alt=Alarm]", "naturalWidth") == 512
        find_element("[aria-label=Note]").send_keys("the cleaner")
        find_element("//article//button[.='Acknowledge']").click()
        find_element("//article//td[.='the cleaner']")
        event_id = re.search("events/([^?]+)", firefox.current_url)[1]
        assert stack.api.get(f"/v1/events/{event_id}").json()["review"]["verdict"] == "acknowledged"
        find_element("//article//a[.='Vault']").click()
        assert wait_for_property(".frame-time", "textContent")
        assert wait_for_property(".frame-viewer canvas", "width") == 512


def test_wall_of_200_cameras_shows_two_operators_each_others_changes(stack, open_url):
    urls = stack.start_simulator("--fps", 0.5, "--size", "160x120", "--duration", 20, cameras=199)
    cameras = [
        CameraConfig(id=f"cam-{number}", url=url, disabled=["object.abandoned"] if number == 7 else [])
        for number, url in enumerate(urls, 1)
    ]
    cameras.append(CameraConfig(id="cam-200", url=f"http://127.0.0.1:{allocate_port()}/", frame_timeout=1))
    with ThreadPoolExecutor() as executor:  # Playwright runs an event loop in this thread.
        executor.submit(stack.run_with_store, apply_cameras, cameras).result()
    admin, viewer = (open_url(f"{stack.url}/#token={token}") for token in (ADMIN_TOKEN, VIEWER_TOKEN))
    expect(viewer.locator(".tile")).to_have_count(200)
    last_tile = viewer.locator(".tile[href$='/cam-199']")
    last_tile.scroll_into_view_if_needed()
    wait_until(lambda: last_tile.locator("canvas").evaluate("canvas => canvas.width"))

    navigate(admin, "/cameras/cam-42")
    admin.get_by_role("button", name="Snooze").click()
    admin.get_by_role("button", name="1 hour").click()
    viewer.get_by_label("Disarmed", exact=True).check()
    expect(viewer.locator(".tile .disarmed")).to_have_text(["Disarmed: Abandoned object", "Snoozed"])
    expect(viewer.locator(".page-header")).to_contain_text("not being analysed, 1 snoozed, 1 with a disarmed alarm")

    button_name = "Acknowledge camera offline at cam-200"
    wait_until(lambda: admin.get_by_role("button", name=button_name).count())
    viewer.get_by_role("button", name=button_name).click()
    expect(admin.get_by_role("button", name=button_name)).to_have_count(0)
