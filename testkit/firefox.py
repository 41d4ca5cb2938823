"""Launches Firefox from PATH through WebDriver, since Playwright drives only its own build."""

import shutil

from selenium import webdriver

from testkit.browser import DESKTOP_VIEWPORT, TIMEOUT_MS

_PREFERENCES = {
    "network.dns.disabled": True,  # the tests use loopback addresses, so this stops only background requests
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


def is_firefox_installed():
    return bool(shutil.which("firefox") and shutil.which("geckodriver"))


def launch_firefox():
    """Return a headless WebDriver, which is a context manager and waits for each element that it looks up."""
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox")
    for argument in ("--headless", *(f"--{name}={pixels}" for name, pixels in DESKTOP_VIEWPORT.items())):
        options.add_argument(argument)
    for name, value in _PREFERENCES.items():
        options.set_preference(name, value)
    driver = webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))
    driver.implicitly_wait(TIMEOUT_MS / 1000)
    return driver
