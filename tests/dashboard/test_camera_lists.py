"""Adding cameras from a simulated ONVIF device on loopback, and from a CSV file."""

from playwright.sync_api import expect

from sammi.net.connection import parse_credentials
from sammi.onvif import discovery
from sammi_services.store.cameras import get_camera
from testkit.camera_server import CameraServer, StaticFrameLoop
from testkit.onvif_device import PASSWORD, USERNAME, OnvifDevice, Stream

CSV = "ID;Name;URL;User;Password;Notes\nlobby;<b>Café</b>;rtsp://127.0.0.1/sub;viewer;hunter2;x\ndock;Dock;{};;;\n"


def choose_file(page, text):
    file = {"name": "site.csv", "mimeType": "text/csv", "buffer": text.encode("cp1252")}
    page.get_by_label("CSV file").set_input_files(file)


def test_discovered_device_is_previewed_and_added_with_selected_profile(api_server, open_dashboard, monkeypatch):
    with CameraServer(StaticFrameLoop()) as server:
        streams = [Stream("main", "H264", 1920, 1080), Stream("sub", "JPEG", 640, 480, 10, url=server.urls[0])]
        with OnvifDevice(streams) as device:
            monkeypatch.setattr(discovery, "DISCOVERY_PORT", device.discovery_port)
            monkeypatch.delattr(discovery, "_send_multicast")  # so that no fault in the page can leave loopback
            page = open_dashboard("/add")
            page.get_by_role("link", name="Find with ONVIF").click()
            page.get_by_label("Range").fill("127.0.0.1/32")
            page.get_by_label("Range").press("Enter")
            page.get_by_role("button", name="Select").click()
            page.get_by_label("User name").fill(USERNAME)
            page.get_by_role("button", name="List its streams").click()
            expect(page.get_by_text("rejected the user name or password")).to_be_visible()
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_label("Password").press("Enter")
            expect(page.get_by_text("SAMMI selected sub. It is the cheapest")).to_be_visible()
            page.get_by_role("button", name="Test").click()
            expect(page.get_by_alt_text("The camera's picture")).to_be_visible()
            page.get_by_role("button", name="Add camera").click()
            expect(page.get_by_text("Loading bay is added")).to_be_visible()
            expect(page.get_by_text("Added", exact=True)).to_be_visible()
    assert "w%26rd" not in page.content()
    camera = api_server.call(get_camera(api_server.store, "loading-bay"))
    assert parse_credentials(camera.config.url) == (USERNAME, PASSWORD)


def test_csv_is_corrected_previewed_imported_and_exported(api_server, open_dashboard):
    page = open_dashboard()
    page.get_by_role("link", name="Import and export").click()
    choose_file(page, CSV.format("ftp://dock"))
    expect(page.get_by_text("until you correct 1 row")).to_be_visible()
    expect(page.get_by_role("listitem").filter(has_text="row 3")).to_contain_text("Invalid")

    choose_file(page, CSV.format(""))
    expect(page.get_by_text("name: <b>Café</b>")).to_be_visible()
    expect(page.get_by_text("Ignored columns: Notes")).to_be_visible()
    assert (api_server.admin.get("/v1/cameras").json()["cameras"], "hunter2" in page.content()) == ([], False)
    page.get_by_role("button", name="Import 2 cameras").click()
    expect(page.get_by_text("Imported: 2 added")).to_be_visible()

    with page.expect_download() as download:
        page.get_by_role("link", name="Export all cameras").click()
    assert "lobby,<b>Café</b>,rtsp://viewer:***@127.0.0.1/sub,," in download.value.path().read_text()
