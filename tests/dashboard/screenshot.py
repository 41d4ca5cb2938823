"""Regenerates docs/dashboard.png from the demo's synthetic scene: python -m tests.dashboard.screenshot"""

import io
import re
import subprocess
from pathlib import Path

from PIL import Image

from sammi_services.local.supervisor import build_sammi_command
from testkit.browser import chromium, navigate, open_page
from testkit.polling import wait_until

OUTPUT_PATH = Path(__file__).parents[2] / "docs" / "dashboard.png"


def save_screenshot(browser, url):
    page = open_page(browser, url, viewport={"width": 1360, "height": 880}, color_scheme="dark")
    page.wait_for_selector(".tile")
    navigate(page, "/cameras/main-concourse")
    selector = (
        ".split-layout:has(.box.reported):has(.box.track ~ .box.track):has(.thumbnail .loaded):not(:has(.lagging))"
    )
    selector = f"main:has(.page-header .success) {selector}"  # online and not throttled
    page.get_by_role("heading", level=1).click()  # allows sound, which removes the prompt for it
    wait_until(lambda: page.locator(selector).count() and not page.evaluate("document.getAnimations().length"), 300)
    image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    image.quantize(method=Image.Quantize.FASTOCTREE).save(OUTPUT_PATH, optimize=True)  # a palette reduces the file size


def main():
    command = build_sammi_command("demo", "--port", "0", "--no-browser")
    with chromium() as browser, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            save_screenshot(
                browser, next(match[1] for line in demo.stdout if (match := re.match(r"Dashboard: (\S+)", line)))
            )
        finally:
            demo.terminate()
    print(f"Wrote {OUTPUT_PATH}")


if __name__ == "__main__":
    main()
