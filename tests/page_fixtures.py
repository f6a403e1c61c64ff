"""The `page` fixture: a report's index.html, open in a browser."""

import pytest
from browser import start_browser
from reporting import written
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

# Elements with text that their own box, or a box around them, cuts off. The matrix says so when it scrolls.
_CUT_OFF = """
const cuts = node => getComputedStyle(node).overflowX !== 'visible' && node.id !== 'matrix';
const over = node => node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1;
return [...document.querySelectorAll('html, header *, main *')]
    .filter(node => node.checkVisibility({visibilityProperty: true}) && node.clientWidth && node.textContent)
    .filter(node => node.matches('html') ? node.scrollWidth > node.clientWidth : cuts(node) && over(node))
    .map(node => `${node.tagName}.${node.className}: ${node.textContent.slice(0, 60)}`)
"""


class Page:
    def __init__(self, browser, folder):
        self.browser = browser
        self._folder = folder

    def open(self, report, headline=None, address="", **screen):
        self.visit(written(self._folder, report, headline), address, **screen)

    def visit(self, folder, address="", **screen):
        self.browser.get("about:blank")
        self.browser.emulate(**screen)
        self.browser.get((folder / "index.html").as_uri() + address)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)", selector
        )

    def text(self, selector):
        return "".join(self.texts(selector))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def visible(self, selector):
        """The text that a reader sees without opening anything."""
        return self.find(selector).text

    def click(self, selector):
        self.find(selector).click()

    def search(self, query):
        self.run("search.value = arguments[0]; search.dispatchEvent(new Event('input'))", query)

    def in_sight(self, selector):
        """Whether the first such element lies wholly inside the window."""
        script = """const box = arguments[0].getBoundingClientRect();
            const fits = box.top > -1 && box.bottom < innerHeight + 1 && box.right < innerWidth + 1;
            return box.height > 0 && fits"""
        return self.run(script, self.find(selector))

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def until(self, condition):
        WebDriverWait(self.browser, 20, 0.02).until(lambda _: condition())

    def unfold(self):
        while self.texts("details:not([open])"):
            self.run("document.querySelectorAll('details').forEach(one => one.open = true)")
            self.until(lambda: not self.texts("details[open]:not(:has(> div))"))

    @property
    def rows(self):
        return self.texts(".body .case")

    @property
    def chosen(self):
        """The case and the place of the cell whose details show."""
        return tuple(self.texts("#detail:not([hidden]) h3 :is(.name, .quiet)"))

    @property
    def address(self):
        return self.run("return location.hash")

    @property
    def focus(self):
        return self.run("return document.activeElement.id")

    @property
    def cut_off(self):
        return self.run(_CUT_OFF)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with start_browser(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture
def page(browser, tmp_path):
    yield Page(browser, tmp_path / "page")
    assert browser.errors() == []  # no script failed, and the policy blocked nothing
