"""Times the dashboard's views in Chromium, against the real services and simulated cameras.

    python -m benchmarks.dashboard [--cameras 200] [--fps 1] [--size 320x240]

A view is timed inside the page, from the change of URL to the first paint with its content. The camera grid is
then scrolled from top to bottom and left idle, to measure its frame times and its requests.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from testkit.browser import chromium, navigate, open_page
from testkit.polling import wait_until
from testkit.redis_servers import RedisServer
from testkit.service_stack import ADMIN_TOKEN, ServiceStack

REPETITION_COUNT, IDLE_SECONDS = 5, 5
LINE = {"name": "walkway", "from": [0.5, 0.42], "to": [0.5, 0.9]}
ZONE = {"name": "gates", "polygon": [[0.6, 0.4], [0.95, 0.4], [0.95, 0.7], [0.6, 0.7]]}
VIEWS = {
    "Camera grid, to its first thumbnail": ("/", ".tile canvas:not([width='0'])"),
    "Camera, to its first annotated frame": ("/cameras/cam-1", ".annotation-label.frame-time"),
    "Settings": ("/cameras/cam-1/settings", ".field"),
    "Events": ("/events?type=all", ".timeline .event-row"),
    "Analytics": ("/analytics", ".chart"),
    "System": ("/system", "table"),
}

OPEN_VIEW_SCRIPT = """async ([path, selector]) => {
  const startTime = performance.now();
  location.hash = path;
  do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
  await new Promise(requestAnimationFrame);
  return performance.now() - startTime;
}"""
SCROLL_SCRIPT = """async () => {
  const times = [await new Promise(requestAnimationFrame)];
  while (scrollY + innerHeight < document.documentElement.scrollHeight - 1) {
    scrollBy(0, 60);
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, index) => time - times[index]);
}"""
THUMBNAIL_REQUESTS_SCRIPT = """async (seconds) => {
  performance.setResourceTimingBufferSize(10000);
  performance.clearResourceTimings();
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  return performance.getEntriesByType("resource").filter(({ name }) => /cameras.[^/]+.picture/.test(name))
    .map(({ name, startTime, responseEnd, transferSize }) => [name, startTime, responseEnd, transferSize]);
}"""


def time_views(page):
    for name, view in VIEWS.items():
        times = []
        for _ in range(REPETITION_COUNT):
            page.evaluate(OPEN_VIEW_SCRIPT, ["/nowhere", "main > .stack > .empty-state:only-child"])
            times.append(page.evaluate(OPEN_VIEW_SCRIPT, view))
        print(f"{name:40} first {times[0]:5.0f} ms, median {statistics.median(times):5.0f} ms")


def time_camera_grid(page):
    navigate(page, "/")
    page.wait_for_selector(VIEWS["Camera grid, to its first thumbnail"][1])
    if frame_times := sorted(page.evaluate(SCROLL_SCRIPT)):
        print(f"Scrolling the grid: median frame {statistics.median(frame_times):.1f} ms, max {frame_times[-1]:.0f} ms")
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def get_thread_seconds():
        return next(
            metric["value"]
            for metric in session.send("Performance.getMetrics")["metrics"]
            if metric["name"] == "ThreadTime"
        )

    start_thread_seconds, requests = get_thread_seconds(), page.evaluate(THUMBNAIL_REQUESTS_SCRIPT, IDLE_SECONDS)
    max_concurrency = max(
        sum(start <= sample_time < end for _, start, end, _ in requests) for _, sample_time, _, _ in requests
    )
    kib_per_second = sum(request[3] for request in requests) / IDLE_SECONDS / 1024
    core_percent = 100 * (get_thread_seconds() - start_thread_seconds) / IDLE_SECONDS
    print(
        f"Idle grid: {len({name for name, *_ in requests})} cameras fetched, {max_concurrency} at once, "
        f"{len(requests) / IDLE_SECONDS:.0f} thumbnails and {kib_per_second:.0f} KiB a second, "
        f"{core_percent:.1f}% of a core on the page's thread"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cameras", type=int, default=200)
    parser.add_argument("--fps", type=float, default=1)
    parser.add_argument("--size", default="320x240")
    parser.add_argument("--screenshot", type=Path, metavar="FILE", help="save a screenshot of the camera grid")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as directory,
        RedisServer(Path(directory)) as redis,
        ServiceStack(directory, redis.url) as stack,
    ):
        stack.start_all()
        urls = stack.start_simulator("--fps", args.fps, "--size", args.size, "--duration", 20, cameras=args.cameras)
        for number, url in enumerate(urls, 1):
            stack.add_camera(f"cam-{number}", url=url, lines=[LINE], zones=[ZONE])
        wait_until(
            lambda: all(status.state == "online" for status in stack.get_statuses().values()),
            description="the cameras to come online",
        )
        with chromium() as browser:
            page = open_page(browser, f"{stack.url}/#token={ADMIN_TOKEN}")
            page.wait_for_selector(".tile")
            print(f"{args.cameras} cameras of {args.size} at {args.fps:g} fps")
            print(f"{'Signing in, with an empty cache':40} first {page.evaluate('performance.now()'):5.0f} ms")
            time_views(page)
            time_camera_grid(page)
            if args.screenshot:
                page.screenshot(path=args.screenshot)


if __name__ == "__main__":
    main()
