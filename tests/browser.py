"""A headless browser for the tests of the report's page: Chromium, or Firefox with TEST_BROWSER=firefox."""

import os
import shutil

from selenium import webdriver
from workspace import need

_CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
# geckodriver's own preferences turn off updates and telemetry. These turn off the rest, and DNS.
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.update.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


def _programs(names, packages):
    """With its driver named, Selenium downloads none."""
    paths = [shutil.which(name) for name in names]
    need(all(paths), packages)
    return paths


class Chromium(webdriver.Chrome):
    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location, driver = _programs(
            ("chromium", "chromedriver"), "chromium and chromium-driver"
        )
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in (*_CHROMIUM_FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if as_root else [])):
            options.add_argument(flag)
        super().__init__(options, webdriver.ChromeService(driver))

    def emulate(self, width=1280, height=900, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def errors(self):
        """What scripts threw and what the page's policy blocked, since the last call."""
        return [entry["message"] for entry in self.get_log("browser")]


class Firefox(webdriver.Firefox):
    def __init__(self, profile):
        options = webdriver.FirefoxOptions()
        options.binary_location, driver = _programs(("firefox", "geckodriver"), "firefox and geckodriver")
        options.enable_bidi = True
        options.add_argument("--headless")
        for name, value in _FIREFOX_PREFERENCES.items():
            options.set_preference(name, value)
        os.makedirs(profile, exist_ok=True)
        # The colour scheme and the console are reached through the browser's own window.
        flags = ["--profile-root", str(profile), "--allow-system-access"]
        super().__init__(options, webdriver.FirefoxService(driver, service_args=flags))

    def emulate(self, width=1280, height=900, scheme="light"):
        viewport = {"width": width, "height": height}
        self.browsing_context.set_viewport(context=self.current_window_handle, viewport=viewport)
        with self.context(self.CONTEXT_CHROME):
            name = "layout.css.prefers-color-scheme.content-override"
            self.execute_script(
                "Services.prefs.setIntPref(...arguments)", name, ("dark", "light").index(scheme)
            )

    def errors(self):
        script = """const all = Services.console.getMessageArray();
            Services.console.reset();
            return all.filter(one => one instanceof Ci.nsIScriptError && one.sourceName.startsWith('file:'))
                .filter(one => !(one.flags & (one.warningFlag | one.infoFlag)))
                .map(one => one.errorMessage)"""
        with self.context(self.CONTEXT_CHROME):
            return self.execute_script(script)


def start_browser(profile):
    browsers = {"chromium": Chromium, "firefox": Firefox}
    name = os.environ.get("TEST_BROWSER", "chromium")
    if name not in browsers:
        raise ValueError(f"TEST_BROWSER is '{name}'. Set it to chromium or firefox.")
    return browsers[name](profile)
