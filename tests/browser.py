"""Headless Chromium, for the tests of the report's page."""

import os
import shutil

from selenium import webdriver
from workspace import need

_QUIET = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


def start_chromium(profile):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    need(chromium and driver, "chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*_QUIET, f"--user-data-dir={profile}", *["--no-sandbox"] * as_root):
        options.add_argument(flag)
    # With the driver named, Selenium downloads none.
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def emulate(browser, width=1280, height=900, scheme="light"):
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
