"""Updates golden files from what the binaries of a run printed."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from lanes.config.options import Options
from lanes.config.project import Project
from lanes.discover.case import Case, Suite
from lanes.discover.suites import discover, load_suites
from lanes.errors import UsageError
from lanes.files import write_atomically
from lanes.judge.normalize import normalize
from lanes.observation import SUCCESS, Observation, Output
from lanes.printable import changed_lines, say
from lanes.report.model import Report, Result


class Golden(msgspec.Struct, frozen=True):
    case: Case
    path: Path
    content: bytes


def golden_updates(project: Project, report: Report, results: Sequence[Result], run: Path) -> list[Golden]:
    """Only where every cell of a case ended as declared and printed the same new bytes."""
    cells: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        cells[result.suite][result.case].append(result)
    options = report.runs[0].options if report.runs else Options("plain")
    updates = []
    for suite in load_suites(project):
        cases = {
            name: own
            for name, own in cells[suite.name].items()
            if all(one.verdict == "diverged" for one in own)
        }
        if cases and type(suite).golden is not Suite.golden:
            for case in discover(suite, options, cases.__contains__):
                printed = [_stdout(case, result, run) for result in cases[case.id]]
                alike = {seen and normalize(seen, suite.rules).stdout for seen in printed}
                if len(alike) == 1 and printed[0] and (path := suite.golden(case)):
                    updates.append(Golden(case, Path(path), printed[0].stdout.read()))
    return updates


def _stdout(case: Case, result: Result, run: Path) -> Observation | None:
    side = result.evidence.binary if result.evidence else None
    if not (side and side.stdout and result.symptom == "stdout"):  # a new golden mends nothing else
        return None
    folder = run if run.is_dir() else run.parent
    output = Output((folder / side.stdout.file).read_bytes() if side.stdout.file else side.stdout.head)
    if output.digest != side.stdout.sha256:
        raise UsageError(f"The output of {case.id} in {folder} is damaged.", "Run the lane again.")
    return Observation(output, Output(), SUCCESS)


def show_and_write(golden: Golden) -> None:
    before = golden.path.read_bytes() if golden.path.exists() else b""
    say(f"golden    {golden.path}")
    for line in changed_lines(before, golden.content):
        say(f"    {line}")
    write_atomically(golden.path, golden.content)
