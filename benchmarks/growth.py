"""Ten times the expectations or the headers must cost about ten times as much."""

from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.trivial import cases_from_source, lane

Figures = dict[str, float]
_ENTRY = '[[skip]]\nreason = "r"\ncase = {}\n'
# Each way to skip every case, given their numbers.
_STYLES: dict[str, Callable[[range], str]] = {
    "globs": lambda numbers: "".join(_ENTRY.format(f'"corpus/{one:06}.*"') for one in numbers),
    "list": lambda numbers: _ENTRY.format([f"corpus/{one:06}.case" for one in numbers]),
    "unless": lambda numbers: (
        _ENTRY.format('"**"')
        + "".join(f'[[skip.unless]]\ncase = "corpus/{one:06}.case"\nmode = "other"\n' for one in numbers)
    ),
}
_READS_HEADERS = """
[compiler]
build = ["sh", "-c", 'cat $(cat headers.txt) >/dev/null && install -m755 /bin/true "$0"', "{output}"]
env = { CASE = "{source}" }
[oracle]
run = ["true", "{source}"]
[suites.corpus]
files = "corpus/*.case"
"""


def _seconds(root: Path) -> float:
    return median(lane(root, "plain").seconds for _ in range(3))


def many_expectations(root: Path) -> Figures:
    figures = {}
    for count in (400, 4000):
        cases_from_source(root / str(count), count)
    for style, entries in _STYLES.items():
        for count in (400, 4000):
            (root / f"{count}/expectations.toml").write_text(entries(range(count)))
        small, large = _seconds(root / "400"), _seconds(root / "4000")
        figures |= {f"{style}_small_seconds": small, f"{style}_times_longer": large / small}
    return figures


def many_headers(root: Path) -> Figures:
    seconds = []
    for count in (200, 2000):
        cases_from_source(folder := root / str(count), 10)
        headers = [f"include/{number // 5}/{number}.h" for number in range(count)]
        for name in headers:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(name)
        (folder / "headers.txt").write_text(" ".join(headers))
        (folder / "lanes.toml").write_text(_READS_HEADERS)
        lane(folder, "plain")
        seconds.append(_seconds(folder))
        assert '"hit"' in (folder / "out/report.json").read_text()
    return {"small_seconds": seconds[0], "large_seconds": seconds[1], "times_longer": seconds[1] / seconds[0]}
