"""Times the dashboard in Chromium."""

import time

from benchmarks.dashboard import OPEN_VIEW_SCRIPT
from benchmarks.scale.steps import get_camera_id
from sammi.synthetic import Scene
from sammi_services.store import keys
from sammi_services.store.streams import Entry, StreamWriter, flush_writers
from testkit.api_server import append_events, make_event
from testkit.browser import chromium, open_page
from testkit.service_stack import ADMIN_TOKEN
from testkit.simulated_workers import FRAME_SIZE

THUMBNAIL_CAMERA_COUNT = 30
IDLE_SECONDS = 5  # one poll of the camera list
VIEWS = {
    "Search for a camera": ("/?search=00123", ".camera-grid > .tile:only-child"),
    "Back to all cameras": ("/", ".tile:nth-child(50)"),
    "Filter by a tag": ("/?tag=station-3", ".tile:nth-child(50):last-child"),
    "Events": ("/events?type=all", ".timeline .event-row"),
    "System": ("/system", "table"),
}
FIRST_TILE_SCRIPT = """async () => {
  while (!document.querySelector(".tile")) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now();
}"""
FIRST_REQUEST_SCRIPT = "performance.getEntriesByType('resource').find(({ name }) => name.includes('/v1/')).startTime"


async def write_view_data(store):
    """Store an event, and one frame for each camera at the top of the wall."""
    await append_events(store, [make_event(get_camera_id(0))])
    jpeg, _ = next(Scene([], duration=1, size=FRAME_SIZE).iter_frames(1))
    stream_keys = [keys.get_frames_key(get_camera_id(index)) for index in range(THUMBNAIL_CAMERA_COUNT)]
    writers = [StreamWriter(stream_key, 3600, 1 << 30) for stream_key in stream_keys]
    for writer in writers:
        writer.pending.append(Entry(round(1000 * time.time()), "frame", 0, 0, False, jpeg))
    await flush_writers(store.volatile, writers)


def measure_wall(url, screenshot_path):
    """Print each view's time to its first paint, and the CPU time of the page's thread."""
    with chromium() as browser:
        page = open_page(browser, f"{url}/#token={ADMIN_TOKEN}")
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def get_thread_seconds():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        def print_step(name, measure_milliseconds):
            start_seconds, milliseconds = get_thread_seconds(), measure_milliseconds()
            print(f"{name:46} {milliseconds:5.0f} ms {1000 * (get_thread_seconds() - start_seconds):5.0f} ms")
            return milliseconds

        def reload_page():
            page.reload(wait_until="commit")
            return page.evaluate(FIRST_TILE_SCRIPT)

        print(f"\n{'':46} {'Elapsed':>8} {'Page':>8}")
        print_step("The wall, in a browser that has just started", lambda: page.evaluate(FIRST_TILE_SCRIPT))
        milliseconds = print_step("The wall, reloaded", reload_page)
        milliseconds -= page.evaluate(FIRST_REQUEST_SCRIPT)
        print(f"{'  of which after its scripts had loaded':46} {milliseconds:5.0f} ms")
        print_step("The wall, idle", lambda: page.wait_for_timeout(1000 * IDLE_SECONDS) or 1000 * IDLE_SECONDS)
        if screenshot_path:
            page.screenshot(path=screenshot_path)
        for name, view in VIEWS.items():
            print_step(name, lambda view=view: page.evaluate(OPEN_VIEW_SCRIPT, view))
        assert not page.errors, page.errors
