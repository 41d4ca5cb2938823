import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from sammi import FrameError, FrameResult
from sammi.config.camera import CameraConfig
from sammi.render.age_map import BACKGROUND_COLOUR, COLOUR_SCALE, render_age_map
from sammi.render.overlay import draw_overlay, encode_image
from sammi.render.report import HtmlReport
from sammi.render.timeline import MIN_COLUMNS, Timeline
from sammi.rules import Event

GREY = encode_image(Image.new("RGB", (320, 240), (128, 128, 128)))
MARKUP = "<img src=x onerror=alert(1)>"


def test_age_map_colours_moving_stationary_and_background_blocks():
    for background_age in (40, 10**7):
        moving, stationary, background = np.asarray(render_age_map(np.array([[0, 30, background_age]])))[0].tolist()
        assert [tuple(moving), tuple(stationary), tuple(background)] == [
            dict(COLOUR_SCALE)[0],
            dict(COLOUR_SCALE)[30],
            BACKGROUND_COLOUR,
        ]


def test_downscaled_overlay_draws_outside_box():
    config = CameraConfig(id="a", ignore=[[[0, 0], [0.2, 0], [0, 0.2]]])
    image = draw_overlay(GREY[:-2], [(100, 100, 80, 60), (319, 239, 1, 1)], config, max_size=160)
    assert image.size == (160, 120)
    assert [image.getpixel((x, 65))[0] for x in (45, 49, 50, 89, 90, 95)] == [128, 255, 128, 128, 255, 128]
    assert image.getpixel((2, 2))[0] < 100
    with pytest.raises(FrameError):
        draw_overlay(b"not a JPEG")


def test_timeline_is_bounded_and_preserves_peaks():
    timeline = Timeline()
    for second in range(100_000):
        timeline.record_activity(second, 0.9 if second == 777 else 0.1)
        if second == 200:
            timeline.mark_span("bag", 100, 200)
    assert MIN_COLUMNS <= len(timeline.activity) <= 2 * MIN_COLUMNS
    assert timeline.activity[int(777 / timeline.column_seconds)] == 0.9
    [(start, end)] = timeline.get_spans("bag")
    assert 100 - timeline.column_seconds < start <= 100
    assert 200 < end <= 200 + timeline.column_seconds


def render_report(minutes):
    """Return the HTML of a run with one loitering event and one invalid frame in each minute."""
    report = HtmlReport(MARKUP, CameraConfig(id="a", name=MARKUP), has_wall_clock=True)
    for minute in range(minutes):
        now = 1.8e9 + 60 * minute
        for phase, timestamp in (("start", now), ("end", now + 20)):
            report.add_frame(
                GREY, FrameResult(timestamp, minute, 320, 240, [], make_ages=lambda: np.ones((30, 40))), 640
            )
            fields = "a", f"visit-{minute}", minute, timestamp, now - 9, minute, 320, 240, (8, 8, 40, 80), "left"
            report.add_event(Event("sammi.zone.loitering", phase, *fields, {"zone": MARKUP}))
        report.add_invalid_frame(MARKUP, now + 30, MARKUP)
    return report.render_html()


def test_report_size_is_bounded_for_long_run():
    long_report = render_report(10_000)
    assert len(long_report) < 1.2 * len(render_report(100))
    assert "the first 50 of 10000" in long_report


def test_report_in_browser_is_self_contained_and_escapes_markup(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    (path := tmp_path / "report.html").write_text(render_report(3))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 380, "height": 700})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.inner_text("h1") == MARKUP
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [320, 40] * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        page.locator(".lane a").last.click()
        assert "Ended at 08:02:20 (left)" in page.inner_text(":target")
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
