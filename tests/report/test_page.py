"""index.html, in headless Chromium."""

import msgspec
import pytest
from browser import emulate, start_chromium
from reporting import HOSTILE, MARKUP, STORED, TRIPLE, cell, diverged, everywhere, report_of, run_of, written
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from lanes.config.options import Options
from lanes.core.observation import SanitizerReport
from lanes.report.folder import read_report
from lanes.report.model import Evidence, HostRecord, PackRecord, Report, TargetRecord, ToolRecord
from lanes.report.overview import Headline, Listing
from lanes.report.text import rerun_command


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


class Page:
    def __init__(self, browser, folder):
        self.browser = browser
        self._folder = folder

    def open(self, report, headline=None, **screen):
        emulate(self.browser, **screen)
        self.browser.get("about:blank")
        self.browser.get((written(self._folder, report, headline) / "index.html").as_uri())

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def until(self, condition):
        WebDriverWait(self.browser, 20, 0.02).until(lambda _: condition())

    def unfold(self):
        while self.texts("details:not([open])"):
            self.browser.execute_script(
                "document.querySelectorAll('details').forEach(one => one.open = true)"
            )
            self.until(lambda: not self.texts("details[open]:not(:has(> div))"))

    @property
    def rows(self):
        return self.texts(".body .case")


@pytest.fixture
def page(chromium, tmp_path):
    yield Page(chromium, tmp_path)
    assert chromium.get_log("browser") == []  # no script failed, and the policy blocked nothing


def test_it_opens_on_the_answer_and_the_first_failure(page):
    page.open(read_report(STORED))
    assert page.text("h1") == "Failed"
    assert page.rows[:5] == [f"corpus/{name}.sh" for name in ("binary", "crash", "long", "spaces", "known")]
    assert page.text("#detail .name") == "corpus/binary.sh"
    assert page.texts("#detail td.actual mark")[0] == "ff"  # binary, so in hex
    assert "The compiler prints b." in page.text("#excused")
    assert "corpus/bench.sh" in page.text(".speed")
    assert not page.texts("#unscripted")


def test_search_and_verdict_filters_narrow_every_section(page):
    page.open(read_report(STORED))
    page.click("button[value=diverged]")
    assert len(page.rows) == len(page.texts("#failures summary")) == 3
    page.press("/", "SPACES default")
    assert page.rows == ["corpus/spaces.sh"]
    assert len(page.texts("#failures summary")) == 1
    page.press(" absent")
    assert (page.rows, page.text("#shown")) == ([], "No cell matches.")


def test_the_keyboard_reaches_every_cell(page):
    page.open(report_of(*(cell(case=case, mode=mode) for case in "ab" for mode in ("release", "dev"))))
    page.press(Keys.ESCAPE, Keys.DOWN, Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    assert page.text("#detail h3") == f"✓ passbplain · {TRIPLE} · dev"
    assert page.browser.switch_to.active_element.get_attribute("id") == "detail"


def test_failures_are_grouped_by_signature_and_link_to_their_cells(page):
    signatures = {"a.c": "crashed:1", "b.c": "crashed:2", "c.c": "crashed:2"}
    page.open(report_of(*(cell("crashed", case, signature=one) for case, one in signatures.items())))
    assert page.texts("#failures summary .quiet") == ["2 cells in 2 cases", "1 cell in a.c"]
    page.unfold()
    page.click("#failures li:last-child a")
    page.until(lambda: page.text("#detail .name") == "c.c")


@pytest.mark.parametrize(
    ("expected", "actual", "marks"),
    [
        (b"a\n", b"a  \n", ["··"]),
        (b"a\n", b"a\r\n", ["\\r"]),
        (b"a\n", b"a", ["↵"]),
        (b"a b", "a\u00a0b".encode(), ["·", "\\u{a0}"]),
        (b"a", "\ufeffa".encode(), ["\\u{feff}"]),
        (b"\xfe", b"\xff", ["\\xfe", "\\xff"]),
        (
            b"".join(b"%d\n" % n for n in range(900)),
            b"".join(b"%d\n" % n for n in range(900) if n != 5),
            ["5↵"],
        ),
    ],
    ids=["spaces", "crlf", "newline", "nbsp", "bom", "bytes", "a missing line in an excerpt"],
)
def test_a_diff_marks_just_what_differs_and_makes_it_visible(page, expected, actual, marks):
    page.open(report_of(diverged(expected, actual)))
    assert page.texts("#detail mark") == marks


def test_a_normalized_pass_shows_the_rule_and_the_raw_bytes(page):
    page.open(read_report(STORED))
    page.press("/", "process")
    assert "Process ids differ." in page.text("#detail")
    oracle, binary = page.texts("#detail .sides pre")
    assert oracle != binary
    assert oracle.startswith("pid=")


def test_it_shows_what_a_cell_and_its_run_hold(page):
    host = HostRecord("docker", emulation="qemu-user", stand_in="Alpine")
    tool = ToolRecord("oracle", ("node",), "v24", packs=(PackRecord("node", "24", "0f", "A third party's."),))
    evidence = Evidence(sanitizer=SanitizerReport("heap-use-after-free", ("free a.c:3",), "==1==ERROR"))
    result = cell("sanitizer", evidence=evidence, steps=("build", "probe"), recorded="v22", build_cache="hit")
    page.open(report_of(result, targets=(TargetRecord(TRIPLE, host, (tool,)),), notes=("Leaks are off.",)))
    assert "is emulated (qemu-user) and a stand-in for Alpine" in page.text("header")
    for words in (
        "heap-use-after-free",
        "free a.c:3",
        "==1==ERROR",
        "build → probe",
        "v22",
        "Build cachehit",
    ):
        assert words in page.text("#detail")
    for words in ("A third party's.", "Leaks are off.", "emulated: qemu-user"):
        assert words in page.text("#runs")


def test_an_unknown_verdict_is_a_failure_and_a_repeated_cell_hides_nothing(page):
    page.open(Report(results=[cell(), cell("constructor")]))
    assert page.text("h1") == "Failed"
    assert (page.texts(".cell.failed"), page.texts(".cell.fine")) == (["✕constructor"], ["✓pass"])


def test_a_scoreboard_opens_on_its_headline(page):
    outputs = {"oracle": "aa", "one": "bb", "two": "bb"}
    report = report_of(*(cell(mode=name, output=output) for name, output in outputs.items()), scoreboard=True)
    listing = Listing("Passes", ("engine", "cases"), (("one", "1 of 1"),))
    page.open(report, Headline("Scoreboard", "Outvoted once", True, listings=(listing,)))
    assert page.text("h1") == "Outvoted once"
    assert page.texts("#listings td") == ["one", "1 of 1"]
    assert page.texts(".cell b") == ["A", "B", "B"]
    assert page.text(".command code") == rerun_command(report.runs[0], report.results[0])


@pytest.mark.parametrize(("count", "shown", "button"), [(13, 13, ""), (14, 12, "Show more (2 left)")])
def test_a_long_table_is_paged_but_not_for_one_last_row(page, count, shown, button):
    names = [f"row {number}" for number in range(count)]
    listing = Listing("Rows", ("name",), tuple((name,) for name in names))
    page.open(report_of(cell()), Headline("Scoreboard", "Long", True, listings=(listing,)))
    assert (page.texts("#listings td"), page.text("#listings .more")) == (names[:shown], button)
    if button:
        page.click("#listings .more")
        assert (page.texts("#listings td"), page.text("#listings .more")) == (names, "")


def test_a_report_without_cells_opens(page):
    page.open(Report(results=[]), Headline("Qualification", "No", False, ("No lane ran.",)))
    assert (page.text("#objections"), page.texts("#unscripted")) == ("No lane ran.", [])


def test_the_rerun_command_is_the_terminals_for_the_cells_own_run(page):
    box = run_of(options=Options("linux", host="a box", repeat=3), targets=(TargetRecord(TRIPLE),))
    result = cell("crashed", f"é \U000e0001{HOSTILE}", lane="linux")
    page.open(Report(runs=[run_of(), run_of(options=Options("linux")), box], results=[result]))
    assert page.text(".command code") == rerun_command(box, result)


def test_users_text_stays_text(page):
    page.open(*everywhere(HOSTILE))
    page.unfold()
    assert page.rows[0] == MARKUP + r"\x00\x1b[2J\u{9b}\u{202e}\u{ffff}\r\n# e"
    assert not page.texts("img, a:not([href^='#'])")
    assert len(page.texts("script")) == 2
    assert page.text("header, main").replace("\n", "").isprintable()


def test_the_policy_stops_markup_that_got_in_anyway(chromium, tmp_path):
    file = written(tmp_path, report_of(cell())) / "index.html"
    file.write_text(file.read_text().replace("<h1>", "<script>document.title='run'</script><img src=x><h1>"))
    chromium.get(file.as_uri())
    assert chromium.title != "run"
    assert sum("Content Security Policy" in entry["message"] for entry in chromium.get_log("browser")) == 2


def test_it_follows_the_colour_scheme_and_fits_a_phone(page):
    colours = set()
    for scheme in ("light", "dark"):
        page.open(read_report(STORED), width=360, scheme=scheme)
        page.unfold()
        assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 360
        colours.add(page.browser.execute_script("return getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


def test_75000_cells_make_few_elements(page):
    results = [cell(case=f"{n}.c", mode=mode) for n in range(25_000) for mode in ("a", "b", "c")]
    results[60_001] = msgspec.structs.replace(results[60_001], verdict="timeout")
    page.open(report_of(*results))
    assert page.rows[:2] == ["20000.c", "0.c"]
    page.press(Keys.ESCAPE, Keys.END)
    assert page.rows[-1] == page.text("#detail .name") == "24999.c"
    page.browser.execute_script("document.getElementById('matrix').scrollTop /= 2")
    page.until(lambda: "12490.c" in page.rows)
    assert len(page.texts("*")) < 1500
